/* The type Context. */
#include "native.h"

static cvk_context *context_of(PyObject *self) { return ((context_object *)self)->context; }

static cvk_context_info info_of(PyObject *self) {
    cvk_context_info info = {.size = sizeof info};
    cvk_context_describe(context_of(self), &info);
    return info;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"device", "threads", "cache_dir", NULL};
    cvk_context_options options = {.size = sizeof options};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|ziz:Context", names, &options.device, &options.threads,
                                     &options.cache_dir))
        return NULL;
    context_object *self = (context_object *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;

    PyThreadState *thread = PyEval_SaveThread();
    const cvk_status status = cvk_context_create(&options, &self->context);
    PyEval_RestoreThread(thread);
    if (status != CVK_OK) {
        Py_DECREF(self);
        return raise_status(status);
    }
    self->is_gpu = info_of(&self->base).is_gpu;
    return &self->base;
}

static void destroy(PyObject *self) {
    cvk_context_destroy(context_of(self));
    free_instance(self);
}

static PyObject *describe(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const cvk_context_info info = info_of(self);
    return Py_BuildValue("{ss ss ss ss sN sN sN si si sK sK sN}", "device", info.device, "model", info.model, "driver",
                         info.driver, "note", info.note, "cache_dir", PyUnicode_DecodeFSDefault(info.cache_dir),
                         "tuning_file", PyUnicode_DecodeFSDefault(info.tuning_file), "cache_note",
                         PyUnicode_DecodeFSDefault(info.cache_note), "threads", info.threads, "ordinal", info.ordinal,
                         "memory_bytes", info.memory_bytes, "l2_bytes", info.l2_bytes, "is_gpu",
                         PyBool_FromLong(info.is_gpu));
}

static PyObject *allocate(PyObject *self, PyObject *arguments) {
    unsigned long long bytes;
    void *memory;
    if (!PyArg_ParseTuple(arguments, "K:alloc", &bytes)) return NULL;
    const cvk_status status = cvk_alloc(context_of(self), bytes, &memory);
    return status == CVK_OK ? PyLong_FromVoidPtr(memory) : raise_status(status);
}

static PyObject *release(PyObject *self, PyObject *address) {
    void *memory;
    if (!read_address(address, &memory)) return NULL;
    cvk_free(context_of(self), memory);
    return Py_NewRef(Py_None);
}

static PyObject *copy(PyObject *self, PyObject *arguments) {
    void *stream, *to, *from;
    unsigned long long bytes;
    if (!PyArg_ParseTuple(arguments, "O&O&O&K:copy", read_address, &stream, read_address, &to, read_address, &from,
                          &bytes))
        return NULL;
    return none_or_raise(cvk_copy(context_of(self), to, from, bytes, stream));
}

static PyObject *clear(PyObject *self, PyObject *arguments) {
    void *stream, *memory;
    unsigned long long bytes;
    if (!PyArg_ParseTuple(arguments, "O&O&K:clear", read_address, &stream, read_address, &memory, &bytes)) return NULL;
    return none_or_raise(cvk_fill(context_of(self), memory, 0, bytes, stream));
}

static PyObject *wait_for(PyObject *self, PyObject *address) {
    void *stream;
    if (!read_address(address, &stream)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const cvk_status status = cvk_wait(context_of(self), stream);
    PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

static PyMethodDef methods[] = {
    {"describe", describe, METH_NOARGS, NULL},
    {"alloc", allocate, METH_VARARGS, NULL},
    {"free", release, METH_O, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {"clear", clear, METH_VARARGS, NULL},
    {"wait", wait_for, METH_O, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
PyType_Spec context_spec = {"convkit._native.Context", sizeof(context_object), .flags = Py_TPFLAGS_DEFAULT,
                            .slots = slots};
