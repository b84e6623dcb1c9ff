/* One convolution and its epilogue in cuDNN's graph API, and the plans for it. */
#ifndef CVK_CLI_PEERS_CUDNN_GRAPH_H
#define CVK_CLI_PEERS_CUDNN_GRAPH_H

#include "descriptors.h"
#include "pattern.h"

/* Starts as zeros but for the first three fields, which must outlast it. The shape is an adapted one. */
typedef struct {
    const library *library;
    const peer_shape *shape;
    const constants *constants;
    pattern pattern;
    double alphas[2]; /* as they were when the graph was made: a step that takes them keeps them */
    descriptor nodes[NODES], geometry, modes[MAX_STEPS];
    descriptor operations[1 + MAX_STEPS]; /* the convolution, then the steps */
    descriptor whole;
} graph;

/* Needs destroy_graph even on failure. */
cvk_status make_graph(graph *g, graph_form form);
void destroy_graph(graph *g);

/* Whether the graph holds other alphas than those now loaded. */
bool is_stale(const graph *g);

/* The handle has to outlast the plan. The library's own needs use_stream first. */
cvk_status make_plan(cudnnHandle_t handle, descriptor config, descriptor *plan, uint64_t *workspace_bytes);

/* FORM_PASS reads its sums from `a`. */
cvk_status run_plan(const graph *g, descriptor plan, const peer_buffers *buffers, cudaStream_t stream);

#endif
