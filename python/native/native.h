/* What the files of the module convkit._native share. _native.pyi describes the module. */
#ifndef CONVKIT_PYTHON_NATIVE_H
#define CONVKIT_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <convkit.h>
#include <stdbool.h>

typedef struct {
    PyObject base;
    cvk_context *context;
    bool is_gpu;
} context_object;

extern PyType_Spec context_spec, plan_spec;
extern PyObject *context_type;

/* Raises the exception for `status`, with the library's message, and returns NULL. */
PyObject *raise_status(cvk_status status);

/* None for CVK_OK, else as above. */
PyObject *none_or_raise(cvk_status status);

/* The last step of a type's tp_dealloc. */
void free_instance(PyObject *self);

/* Converters for the format "O&": an int to a void *, and a Problem to a cvk_problem. */
int read_address(PyObject *object, void *address);
int read_problem(PyObject *object, void *problem);

bool read_sizes(PyObject *tuple, const char *name, int64_t count, int64_t *sizes);
PyObject *tuple_of_sizes(const int64_t *sizes, int64_t count);

/* The module's functions. */
PyObject *output_shape(PyObject *module, PyObject *given);
PyObject *read_capsule(PyObject *module, PyObject *capsule);
PyObject *make_capsule(PyObject *module, PyObject *arguments);

#endif
