/* An epilogue as a list of cuDNN's pointwise operations. */
#ifndef CVK_CLI_PEERS_CUDNN_PATTERN_H
#define CVK_CLI_PEERS_CUDNN_PATTERN_H

#include "constants.h"

typedef enum {
    FORM_BARE, /* no epilogue */
    /* relu(alpha1 * sums + alpha2 * residual + bias): the precompiled engines match this order alone, and need every
     * term but the ReLU. */
    FORM_CLASSIC,
    FORM_CHAIN, /* only the terms that the problem has, for the engines that are compiled at run time */
    FORM_PASS   /* the chain without the convolution, on sums in memory */
} graph_form;

/* The tensors of a graph. x, w and y come first, under their PEER_ names. */
enum {
    NODE_RESIDUAL = PEER_TENSORS,
    NODE_CONSTANTS,
    NODE_SUMS = NODE_CONSTANTS + CONSTANTS,
    NODE_STEPS, /* each step's result, which is never in memory; but the last step writes y */
    MAX_STEPS = 10,
    NODES = NODE_STEPS + MAX_STEPS,
    NO_NODE = -1
};

typedef struct {
    cudnnPointwiseMode_t mode;
    int a, b;
    bool takes_alphas;
} step;

typedef struct {
    graph_form form;
    int count;
    step steps[MAX_STEPS];
} pattern;

/* CVK_UNSUPPORTED if the form cannot express the epilogue. */
cvk_status make_pattern(const peer_shape *shape, graph_form form, pattern *made);

/* The type and layout of a node. */
peer_tensor describe_node(const peer_shape *shape, graph_form form, int node);

#endif
