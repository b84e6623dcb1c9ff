/* One oneDNN implementation, with the reorders that lead to and from the caller's layouts. */
#ifndef CVK_CLI_PEERS_ONEDNN_PLAN_H
#define CVK_CLI_PEERS_ONEDNN_PLAN_H

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include "epilogue.h"

/* The caller lays the residual out as y. */
enum { RESIDUAL = PEER_TENSORS, OPERANDS };

typedef struct {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    int threads;
} library;

typedef struct {
    dnnl_memory_t stated;     /* as the caller holds it */
    dnnl_memory_t inner;      /* as the convolution wants it */
    dnnl_memory_t view;       /* the same on the axes of `stated`, for the reorder */
    dnnl_primitive_t reorder; /* NULL if it needs none */
    uint64_t offset;          /* of a reordered tensor in the workspace, where the scratchpad comes first */
} operand;

typedef struct {
    const library *library;
    int32_t operation;
    const epilogue *epilogue;
    const dnnl_memory_desc_t *stated; /* one for each tensor; they belong to the problem */
    dnnl_primitive_desc_t description;
    dnnl_primitive_t convolution;
    dnnl_memory_t scratchpad; /* may be NULL */
    operand operands[OPERANDS];
} candidate;

/* `what` completes "oneDNN refused ...". */
cvk_status check_dnnl(dnnl_status_t status, const char *what);

/* oneDNN does not promise that its destroy functions take NULL. */
#define DESTROY_IF_MADE(destroy, object) ((object) ? (void)destroy(object) : (void)0)

/* The layout that an implementation chose for a tensor. */
const_dnnl_memory_desc_t inner_layout(const_dnnl_primitive_desc_t description, int32_t operation, int tensor);

/* Whether the tensor is reordered once beforehand, and not in each call. */
bool is_packed(int32_t operation, int tensor);

/* The module's entries of the same names. */
cvk_status build(void *offer, peer_plan *plan);
cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough);
cvk_status pack_filter(void *offer, const void *filter, void *packed);
cvk_status launch(void *offer, const peer_buffers *buffers, void *stream);
void discard(void *offer);

#endif
