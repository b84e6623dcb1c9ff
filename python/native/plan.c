/* The type Plan. */
#include "native.h"

typedef struct {
    PyObject base;
    context_object *context; /* which has to outlive the plan */
    cvk_plan *plan;
    cvk_plan_info info;
} plan_object;

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"context", "problem", "flags", "workspace_limit", "algorithm", "kernel", "recipe", NULL};
    PyObject *context;
    cvk_problem problem;
    cvk_plan_options options = {.size = sizeof options};
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!O&|IKzzz:Plan", names, context_type, &context,
                                     read_problem, &problem, &options.flags, &options.workspace_limit,
                                     &options.algorithm, &options.kernel, &options.recipe))
        return NULL;
    plan_object *self = (plan_object *)PyType_GenericAlloc(type, 0);
    if (!self) return NULL;
    self->context = (context_object *)Py_NewRef(context);

    PyThreadState *thread = PyEval_SaveThread();
    const cvk_status status = cvk_plan_create(self->context->context, &problem, &options, &self->plan);
    PyEval_RestoreThread(thread);
    if (status != CVK_OK) {
        raise_status(status);
        Py_DECREF(self);
        return NULL;
    }
    self->info.size = sizeof self->info;
    cvk_plan_describe(self->plan, &self->info);
    return &self->base;
}

static void destroy(PyObject *object) {
    plan_object *self = (plan_object *)object;
    cvk_plan_destroy(self->plan);
    Py_DECREF(self->context);
    free_instance(object);
}

static PyObject *describe(PyObject *self, PyObject *Py_UNUSED(nothing)) {
    const cvk_plan_info *info = &((plan_object *)self)->info;
    return Py_BuildValue("{ss ss ss sI si sK sd sd}", "algorithm", info->algorithm, "kernel", info->kernel, "recipe",
                         info->recipe, "traits", info->traits, "origin", info->origin, "workspace_bytes",
                         info->workspace_bytes, "estimated_seconds", info->estimated_seconds, "measured_seconds",
                         info->measured_seconds);
}

static PyObject *workspace_bytes(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(((plan_object *)self)->info.workspace_bytes);
}

enum { STREAM, A, B, OUT, WORKSPACE, BIAS, RESIDUAL, BIAS_GRADIENT, ADDRESSES };

static PyObject *run(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
    const plan_object *self = (plan_object *)object;
    void *at[ADDRESSES] = {0};
    if (count <= OUT || count > ADDRESSES)
        return PyErr_Format(PyExc_TypeError, "run() takes %d to %d addresses (%zd given)", OUT + 1, ADDRESSES, count);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_address(arguments[i], &at[i])) return NULL;
    const cvk_args args = {.size = sizeof args,
                           .stream = at[STREAM],
                           .a = at[A],
                           .b = at[B],
                           .out = at[OUT],
                           .workspace = at[WORKSPACE],
                           .workspace_bytes = self->info.workspace_bytes,
                           .bias = at[BIAS],
                           .residual = at[RESIDUAL],
                           .bias_gradient = at[BIAS_GRADIENT],
                           .scale = 1,
                           .residual_scale = 1,
                           .output_scale = 1};

    /* A GPU run only queues its kernels, in less time than it may take to get the interpreter's lock back. */
    PyThreadState *thread = self->context->is_gpu ? NULL : PyEval_SaveThread();
    const cvk_status status = cvk_run(self->plan, &args);
    if (thread) PyEval_RestoreThread(thread);
    return none_or_raise(status);
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {"describe", describe, METH_NOARGS, NULL},
    {0},
};
static PyGetSetDef attributes[] = {{.name = "workspace_bytes", .get = workspace_bytes}, {0}};
static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {Py_tp_getset, attributes}, {0}};
PyType_Spec plan_spec = {"convkit._native.Plan", sizeof(plan_object), .flags = Py_TPFLAGS_DEFAULT, .slots = slots};
