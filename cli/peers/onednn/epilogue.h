/* An epilogue as oneDNN's bias, scales, zero points and post-ops. Every value is an argument of the call. */
#ifndef CVK_CLI_PEERS_ONEDNN_EPILOGUE_H
#define CVK_CLI_PEERS_ONEDNN_EPILOGUE_H

#include <oneapi/dnnl/dnnl.h>

#include "module.h"

enum { MAX_EPILOGUE_ARGUMENTS = 6 };

/* Starts as zeros but for the first two fields, and may not move. */
typedef struct {
    dnnl_engine_t engine;
    const peer_shape *shape;
    dnnl_post_ops_t post_ops;
    const_dnnl_memory_desc_t bias_layout; /* NULL unless the convolution itself takes the bias */
    int residual_argument;                /* 0 without a residual, which the caller binds */
    int count;
    dnnl_exec_arg_t arguments[MAX_EPILOGUE_ARGUMENTS]; /* they point at the fields below */
    float *scales, *bias, residual_scale, output_scale;
    int32_t x_zero_point, y_zero_point;
} epilogue;

/* `any_y` is y with its layout left open. Needs destroy_epilogue even on failure. */
cvk_status describe_epilogue(epilogue *e, const_dnnl_memory_desc_t any_y, dnnl_primitive_attr_t attributes);
cvk_status fill_epilogue(epilogue *e, const peer_epilogue *values);
void destroy_epilogue(epilogue *e);

#endif
