/* One convolution in cuDNN's graph API, and the plans for it. */
#ifndef CVK_CLI_PEERS_CUDNN_GRAPH_H
#define CVK_CLI_PEERS_CUDNN_GRAPH_H

#include "descriptors.h"

/* Each part comes after those that it refers to, and the two operations are neighbours. */
enum {
    GRAPH_X = PEER_X,
    GRAPH_W = PEER_W,
    GRAPH_Y = PEER_Y,
    GRAPH_SCALE,
    GRAPH_SUMS, /* before they are scaled; never in memory */
    GRAPH_GEOMETRY,
    GRAPH_PRODUCT,
    GRAPH_CONVOLUTION,
    GRAPH_SCALING,
    GRAPH_WHOLE,
    GRAPH_PARTS
};

typedef struct {
    const library *library;
    const peer_shape *shape;
    descriptor parts[GRAPH_PARTS];
    void *device_scale;
    float scale; /* what device_scale holds */
} graph;

/* `g` starts as zeros, and needs destroy_graph even on failure. The shape is an adapted one, and must outlast it. */
cvk_status make_graph(const library *l, const peer_shape *shape, graph *g);
void destroy_graph(graph *g);

cvk_status make_plan(const graph *g, descriptor config, descriptor *plan, uint64_t *workspace_bytes);
cvk_status run_plan(graph *g, descriptor plan, const peer_buffers *buffers, cudaStream_t stream);

#endif
