/* The type Context. */
#include "native.h"

static cvk_context_info info_of(PyObject *self) {
    cvk_context_info info = {.size = sizeof info};
    cvk_context_describe(((context_object *)self)->context, &info);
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
    cvk_context_destroy(((context_object *)self)->context);
    free_instance(self);
}

static PyObject *describe(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const cvk_context_info info = info_of(self);
    return Py_BuildValue("{ss ss ss ss sN sN si si sK sK sN}", "device", info.device, "model", info.model, "driver",
                         info.driver, "note", info.note, "cache_dir", PyUnicode_DecodeFSDefault(info.cache_dir),
                         "tuning_file", PyUnicode_DecodeFSDefault(info.tuning_file), "threads", info.threads, "ordinal",
                         info.ordinal, "memory_bytes", info.memory_bytes, "l2_bytes", info.l2_bytes, "is_gpu",
                         PyBool_FromLong(info.is_gpu));
}

static PyMethodDef methods[] = {{"describe", describe, METH_NOARGS, NULL}, {0}};
static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
PyType_Spec context_spec = {"convkit._native.Context", sizeof(context_object), .flags = Py_TPFLAGS_DEFAULT,
                            .slots = slots};
