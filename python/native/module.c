/* The module itself, and the conversions that its files share. */
#include "native.h"

PyObject *context_type;

PyObject *raise_status(cvk_status status) {
    PyObject *kind = status == CVK_INVALID       ? PyExc_ValueError
                     : status == CVK_UNSUPPORTED ? PyExc_NotImplementedError
                     : status == CVK_NO_MEMORY   ? PyExc_MemoryError
                                                 : PyExc_RuntimeError;
    return PyErr_Format(kind, "%s", cvk_last_error());
}

PyObject *none_or_raise(cvk_status status) { return status == CVK_OK ? Py_NewRef(Py_None) : raise_status(status); }

void free_instance(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

int read_address(PyObject *object, void *address) {
    return (*(void **)address = PyLong_AsVoidPtr(object)) || !PyErr_Occurred();
}

bool read_sizes(PyObject *tuple, const char *name, int64_t count, int64_t *sizes) {
    if (!PyTuple_Check(tuple) || PyTuple_Size(tuple) != count) {
        PyErr_Format(PyExc_ValueError, "%s is %R and has to be a tuple of %d numbers", name, tuple, (int)count);
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        int overflow;
        sizes[i] = PyLong_AsLongLongAndOverflow(PyTuple_GetItem(tuple, i), &overflow);
        if (overflow) PyErr_Format(PyExc_ValueError, "%s is %R, which is too large", name, tuple);
        if (PyErr_Occurred()) return false;
    }
    return true;
}

PyObject *tuple_of_sizes(const int64_t *sizes, int64_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (int64_t i = 0; tuple && i < count; i++) {
        PyObject *size = PyLong_FromLongLong(sizes[i]);
        if (!size || PyTuple_SetItem(tuple, i, size)) Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    const uint32_t number = cvk_version();
    return PyUnicode_FromFormat("%u.%u.%u", number / 10000, number / 100 % 100, number % 100);
}

static PyMethodDef functions[] = {
    {"version", version, METH_NOARGS, NULL},
    {"output_shape", output_shape, METH_O, NULL},
    {"read_capsule", read_capsule, METH_O, NULL},
    {"make_capsule", make_capsule, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "convkit._native", .m_size = -1,
                                 .m_methods = functions};

/* Returns a reference that the module owns. */
static PyObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromSpec(spec);
    const bool added = type && !PyModule_AddType(module, (PyTypeObject *)type);
    Py_XDECREF(type);
    return added ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && !((context_type = add_type(module, &context_spec)) && add_type(module, &plan_spec))) Py_CLEAR(module);
    return module;
}
