#include "plan.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum { ROUGH_CALLS = 4 };
static const double ROUGH_SECONDS = 0.05;

cvk_status check_dnnl(dnnl_status_t status, const char *what) {
    if (status == dnnl_success) return CVK_OK;
    const bool refusal = status == dnnl_unimplemented || status == dnnl_invalid_arguments;
    return PEER_FAIL(refusal ? CVK_UNSUPPORTED : CVK_FAILED, "oneDNN refused %s: %s", what, dnnl_status2str(status));
}

/* What each pass calls x, w and y. */
static const int argument_names[][PEER_TENSORS] = {
    [CVK_FORWARD] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
    [CVK_BACKWARD_DATA] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
    [CVK_BACKWARD_FILTER] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST}};

const_dnnl_memory_desc_t inner_layout(const_dnnl_primitive_desc_t description, int32_t operation, int tensor) {
    return dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, argument_names[operation][tensor]);
}

bool is_packed(int32_t operation, int tensor) { return tensor == PEER_W && operation != CVK_BACKWARD_FILTER; }

static bool is_written(const candidate *c, int tensor) { return tensor == peer_written_tensor(c->operation); }

static int count_operands(const candidate *c) { return c->epilogue->residual_argument ? OPERANDS : PEER_TENSORS; }

static int laid_out_as(int tensor) { return tensor == RESIDUAL ? PEER_Y : tensor; }

static int argument_name(const candidate *c, int tensor) {
    return tensor == RESIDUAL ? c->epilogue->residual_argument : argument_names[c->operation][tensor];
}

static cvk_status make_memory(const library *l, const_dnnl_memory_desc_t layout, dnnl_memory_t *memory) {
    return check_dnnl(dnnl_memory_create(memory, layout, l->engine, DNNL_MEMORY_NONE), "a tensor");
}

static cvk_status make_reorder(const library *l, const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to,
                               dnnl_primitive_t *reorder) {
    dnnl_primitive_desc_t description;
    PEER_TRY(check_dnnl(dnnl_reorder_primitive_desc_create(&description, from, l->engine, to, l->engine, NULL),
                        "a reorder"));
    const cvk_status status = check_dnnl(dnnl_primitive_create(reorder, description), "a reorder");
    dnnl_primitive_desc_destroy(description);
    return status;
}

/* Reshaping changes nothing but for GNHWC, and would refuse the extra sums that a packed integer filter carries. */
static cvk_status make_view(const_dnnl_memory_desc_t inner, const_dnnl_memory_desc_t stated, dnnl_memory_desc_t *view) {
    int inner_axes = 0, axes = 0;
    const dnnl_dims_t *sizes = NULL;
    PEER_TRY(check_dnnl(dnnl_memory_desc_query(inner, dnnl_query_ndims_s32, &inner_axes), "to describe a layout"));
    PEER_TRY(check_dnnl(dnnl_memory_desc_query(stated, dnnl_query_ndims_s32, &axes), "to describe a layout"));
    PEER_TRY(check_dnnl(dnnl_memory_desc_query(stated, dnnl_query_dims, (void *)&sizes), "to describe a layout"));
    return check_dnnl(axes == inner_axes ? dnnl_memory_desc_clone(view, inner)
                                         : dnnl_memory_desc_reshape(view, inner, axes, *sizes),
                      "to split a layout into groups");
}

static cvk_status build_reorder(candidate *c, int tensor, const_dnnl_memory_desc_t inner) {
    operand *o = &c->operands[tensor];
    const_dnnl_memory_desc_t stated = c->stated[laid_out_as(tensor)];
    dnnl_memory_desc_t view = NULL;
    PEER_TRY(make_view(inner, stated, &view));
    cvk_status status = make_memory(c->library, view, &o->view);
    if (status == CVK_OK)
        status = is_written(c, tensor) ? make_reorder(c->library, view, stated, &o->reorder)
                                       : make_reorder(c->library, stated, view, &o->reorder);
    dnnl_memory_desc_destroy(view);
    return status;
}

static cvk_status build_operand(candidate *c, int tensor, peer_plan *plan) {
    operand *o = &c->operands[tensor];
    const_dnnl_memory_desc_t stated = c->stated[laid_out_as(tensor)];
    const_dnnl_memory_desc_t inner =
        dnnl_primitive_desc_query_md(c->description, dnnl_query_exec_arg_md, argument_name(c, tensor));
    PEER_TRY(make_memory(c->library, stated, &o->stated));
    PEER_TRY(make_memory(c->library, inner, &o->inner));
    if (is_packed(c->operation, tensor)) {
        plan->packed_filter_bytes = dnnl_memory_desc_get_size(inner);
    } else {
        if (dnnl_memory_desc_equal(stated, inner)) return CVK_OK;
        o->offset = peer_align(plan->workspace_bytes);
        plan->workspace_bytes = o->offset + dnnl_memory_desc_get_size(inner);
    }
    return build_reorder(c, tensor, inner);
}

cvk_status build(void *offer, peer_plan *plan) {
    candidate *c = offer;
    omp_set_num_threads(c->library->threads);
    PEER_TRY(check_dnnl(dnnl_primitive_create(&c->convolution, c->description), "to build the convolution"));
    const_dnnl_memory_desc_t scratchpad = dnnl_primitive_desc_query_md(c->description, dnnl_query_scratchpad_md, 0);
    plan->workspace_bytes = dnnl_memory_desc_get_size(scratchpad);
    if (plan->workspace_bytes) PEER_TRY(make_memory(c->library, scratchpad, &c->scratchpad));
    for (int tensor = 0; tensor < count_operands(c); tensor++) PEER_TRY(build_operand(c, tensor, plan));
    return CVK_OK;
}

void discard(void *offer) {
    candidate *c = offer;
    for (int tensor = 0; tensor < OPERANDS; tensor++) {
        DESTROY_IF_MADE(dnnl_primitive_destroy, c->operands[tensor].reorder);
        DESTROY_IF_MADE(dnnl_memory_destroy, c->operands[tensor].view);
        DESTROY_IF_MADE(dnnl_memory_destroy, c->operands[tensor].inner);
        DESTROY_IF_MADE(dnnl_memory_destroy, c->operands[tensor].stated);
    }
    DESTROY_IF_MADE(dnnl_memory_destroy, c->scratchpad);
    DESTROY_IF_MADE(dnnl_primitive_destroy, c->convolution);
    dnnl_primitive_desc_destroy(c->description);
    free(c);
}

static cvk_status point(dnnl_memory_t memory, const void *data) {
    return check_dnnl(dnnl_memory_set_data_handle(memory, (void *)data), "a buffer");
}

static cvk_status execute(const library *l, dnnl_primitive_t primitive, int count, const dnnl_exec_arg_t *arguments) {
    omp_set_num_threads(l->threads);
    PEER_TRY(check_dnnl(dnnl_primitive_execute(primitive, l->stream, count, arguments), "to run"));
    return check_dnnl(dnnl_stream_wait(l->stream), "to finish");
}

static cvk_status reorder(const candidate *c, int tensor) {
    const operand *o = &c->operands[tensor];
    if (!o->reorder) return CVK_OK;
    const dnnl_exec_arg_t arguments[] = {{is_written(c, tensor) ? DNNL_ARG_TO : DNNL_ARG_FROM, o->stated},
                                         {is_written(c, tensor) ? DNNL_ARG_FROM : DNNL_ARG_TO, o->view}};
    return execute(c->library, o->reorder, 2, arguments);
}

cvk_status pack_filter(void *offer, const void *filter, void *packed) {
    const candidate *c = offer;
    PEER_TRY(point(c->operands[PEER_W].stated, filter));
    PEER_TRY(point(c->operands[PEER_W].view, packed));
    return reorder(c, PEER_W);
}

/* Gives the convolution its memory for the tensor, and reorders an input into it. */
static cvk_status bind_operand(const candidate *c, int tensor, const peer_buffers *buffers) {
    const operand *o = &c->operands[tensor];
    const void *data = tensor == RESIDUAL ? buffers->residual : peer_tensor_memory(c->operation, buffers, tensor);
    if (!o->reorder || is_packed(c->operation, tensor)) return point(o->inner, data);
    PEER_TRY(point(o->stated, data));
    PEER_TRY(point(o->view, (char *)buffers->workspace + o->offset));
    PEER_TRY(point(o->inner, (char *)buffers->workspace + o->offset));
    return is_written(c, tensor) ? CVK_OK : reorder(c, tensor);
}

cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    (void)stream;
    const candidate *c = offer;
    dnnl_exec_arg_t arguments[OPERANDS + 1 + MAX_EPILOGUE_ARGUMENTS];
    int count = count_operands(c);
    for (int tensor = 0; tensor < count; tensor++) {
        PEER_TRY(bind_operand(c, tensor, buffers));
        arguments[tensor] = (dnnl_exec_arg_t){argument_name(c, tensor), c->operands[tensor].inner};
    }
    if (c->scratchpad) {
        PEER_TRY(point(c->scratchpad, buffers->workspace));
        arguments[count++] = (dnnl_exec_arg_t){DNNL_ARG_SCRATCHPAD, c->scratchpad};
    }
    for (int i = 0; i < c->epilogue->count; i++) arguments[count++] = c->epilogue->arguments[i];
    PEER_TRY(execute(c->library, c->convolution, count, arguments));
    return reorder(c, peer_written_tensor(c->operation));
}

/* What oneDNN builds, it runs, so only a timing needs calls. The quickest is the one least disturbed. */
cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    if (!rough) return CVK_OK;
    PEER_TRY(launch(offer, buffers, NULL));
    rough->seconds = INFINITY;
    double spent = 0;
    for (int call = 0; call < ROUGH_CALLS && spent < ROUGH_SECONDS; call++) {
        const double start = omp_get_wtime();
        PEER_TRY(launch(offer, buffers, NULL));
        const double took = omp_get_wtime() - start;
        rough->seconds = fmin(rough->seconds, took);
        spent += took;
    }
    return CVK_OK;
}
