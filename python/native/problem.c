/* From the named tuples of _problem.py, whose fields come in the order that is read here, to a cvk_problem. */
#include "native.h"

static bool read_tensor(PyObject *object, int64_t rank, cvk_tensor *tensor) {
    PyObject *strides;
    return PyArg_ParseTuple(object, "iiO:Tensor", &tensor->type, &tensor->layout, &strides) &&
           (tensor->layout != CVK_STRIDED || read_sizes(strides, "strides", rank + 2, tensor->strides));
}

int read_problem(PyObject *object, void *problem) {
    cvk_problem *p = problem;
    PyObject *input, *filter, *stride, *dilation, *pad_begin, *pad_end, *x, *w, *y;
    *p = (cvk_problem){.size = sizeof *p};
    if (!PyArg_ParseTuple(object, "iLLLLO!OOOOOOOOIii(dd):Problem", &p->operation, &p->n, &p->c, &p->k, &p->groups,
                          &PyTuple_Type, &input, &filter, &stride, &dilation, &pad_begin, &pad_end, &x, &w, &y,
                          &p->features, &p->bias_type, &p->activation, &p->clamp[0], &p->clamp[1]))
        return false;
    const int64_t rank = p->rank = PyTuple_Size(input);
    if (rank < 1 || rank > 3) {
        PyErr_Format(PyExc_ValueError, "input is %R, and 1 to 3 axes are supported", input);
        return false;
    }
    return read_sizes(input, "input", rank, p->input) && read_sizes(filter, "filter", rank, p->filter) &&
           read_sizes(stride, "stride", rank, p->stride) && read_sizes(dilation, "dilation", rank, p->dilation) &&
           read_sizes(pad_begin, "pad_begin", rank, p->pad_begin) && read_sizes(pad_end, "pad_end", rank, p->pad_end) &&
           read_tensor(x, rank, &p->x) && read_tensor(w, rank, &p->w) && read_tensor(y, rank, &p->y);
}

PyObject *output_shape(PyObject *Py_UNUSED(module), PyObject *given) {
    cvk_problem problem;
    int64_t output[3];
    if (!read_problem(given, &problem)) return NULL;
    const cvk_status status = cvk_output_shape(&problem, output);
    return status == CVK_OK ? tuple_of_sizes(output, problem.rank) : raise_status(status);
}
