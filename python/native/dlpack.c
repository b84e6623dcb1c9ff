/* Reading and making DLPack capsules. The structs restate the format's binary layout, which major version 1 fixes. */
#include "native.h"

enum { DLPACK_MAJOR = 1, MOST_AXES = 5 };

static const char legacy_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

typedef struct {
    void *data;
    int32_t device_type, device_id, axes;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* strides may be NULL for row-major */
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *owner;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

static const dl_tensor *tensor_in(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, legacy_name)) return PyCapsule_GetPointer(capsule, legacy_name);
    if (!PyCapsule_IsValid(capsule, versioned_name)) {
        PyErr_Format(PyExc_BufferError, "%R is not an unused DLPack capsule", capsule);
        return NULL;
    }
    const dl_versioned *versioned = PyCapsule_GetPointer(capsule, versioned_name);
    if (versioned->major == DLPACK_MAJOR) return &versioned->tensor;
    PyErr_Format(PyExc_BufferError, "DLPack %u.%u is not supported", versioned->major, versioned->minor);
    return NULL;
}

PyObject *read_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const dl_tensor *tensor = tensor_in(capsule);
    if (!tensor) return NULL;
    return Py_BuildValue("K(iii)NN", (uintptr_t)tensor->data + tensor->byte_offset, tensor->code, tensor->bits,
                         tensor->lanes, tuple_of_sizes(tensor->shape, tensor->axes),
                         tensor->strides ? tuple_of_sizes(tensor->strides, tensor->axes) : Py_NewRef(Py_None));
}

typedef struct {
    dl_legacy managed;
    int64_t shape[MOST_AXES], strides[MOST_AXES];
} exported;

/* A consumer may call this from any thread, and after Python has shut down. */
static void release(dl_legacy *managed) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        Py_DecRef(managed->owner);
        PyGILState_Release(state);
    }
    free(managed);
}

/* A consumer renames the capsule when it takes the tensor over. */
static void release_if_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, legacy_name)) release(PyCapsule_GetPointer(capsule, legacy_name));
}

PyObject *make_capsule(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *owner, *shape, *strides, *capsule = NULL;
    dl_tensor tensor = {0};
    if (!PyArg_ParseTuple(arguments, "OO&(ii)(bbH)O!O:make_capsule", &owner, read_address, &tensor.data,
                          &tensor.device_type, &tensor.device_id, &tensor.code, &tensor.bits, &tensor.lanes,
                          &PyTuple_Type, &shape, &strides))
        return NULL;
    if (PyTuple_Size(shape) > MOST_AXES) return PyErr_Format(PyExc_ValueError, "shape %R has too many axes", shape);
    exported *made = malloc(sizeof *made);
    if (!made) return PyErr_NoMemory();
    tensor.axes = (int32_t)PyTuple_Size(shape);
    tensor.shape = made->shape;
    tensor.strides = made->strides;
    made->managed = (dl_legacy){tensor, owner, release};
    if (read_sizes(shape, "shape", tensor.axes, made->shape) &&
        read_sizes(strides, "strides", tensor.axes, made->strides))
        capsule = PyCapsule_New(made, legacy_name, release_if_unused);
    if (capsule)
        Py_INCREF(owner);
    else
        free(made);
    return capsule;
}
