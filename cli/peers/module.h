/* What a peer's module gives the loader. A module lists, builds and runs plans; race.c chooses among them. */
#ifndef CVK_CLI_PEERS_MODULE_H
#define CVK_CLI_PEERS_MODULE_H

#include <stddef.h>

#include "peers.h"

enum { PEER_ALIGNMENT = 256, PEER_RECIPE_BYTES = 256, PEER_MESSAGE_BYTES = 1024 };

/* The loader and each module, and each thread there, have a message of their own. The arguments may include
 * peer_last_error(). */
void peer_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define PEER_FAIL(status, ...) (peer_set_error(__VA_ARGS__), (status))
#define PEER_OUT_OF_MEMORY() PEER_FAIL(CVK_NO_MEMORY, "out of host memory")

#define PEER_TRY(call)                                                                                                 \
    do {                                                                                                               \
        const cvk_status tried = (call);                                                                               \
        if (tried != CVK_OK) return tried;                                                                             \
    } while (0)

static inline uint64_t peer_align(uint64_t bytes) {
    return (bytes + PEER_ALIGNMENT - 1) / PEER_ALIGNMENT * PEER_ALIGNMENT;
}

typedef struct {
    int32_t type, layout;
    int64_t sizes[5], strides[5]; /* N, C and then each spatial axis; in elements */
    /* In NCHW_VECT_C and GNHWC, this many channels lie side by side, and strides[1] leads to the next such run. Else 1.
     * A GNHWC that is the same as NHWC goes by that name. */
    int64_t lanes;
} peer_tensor;

/* A valid problem with every default filled in. For im2col and col2im it has no k, layouts or type but x's. */
typedef struct {
    int32_t operation;
    /* An output scale that can pass through the activation is folded into the other scales, so `features` has those in
     * its place. With a filter per sample, w is the first sample's. */
    uint32_t features, stated_features;
    int32_t activation, bias_type;
    double clamp[2];
    int32_t buffer_sets; /* that its calls rotate through */
    int64_t rank, groups;
    int64_t stride[3], dilation[3], pad_begin[3], pad_end[3];
    peer_tensor x, w, y;
} peer_shape;

cvk_status peer_shape_of(const cvk_problem *problem, peer_shape *shape);

static inline bool peer_is_convolution(int32_t operation) { return operation != CVK_IM2COL && operation != CVK_COL2IM; }

static inline bool peer_is_integer(int32_t type) { return type == CVK_I8 || type == CVK_U8 || type == CVK_I32; }

static inline bool peer_has_epilogue(const peer_shape *shape) {
    return shape->features & ~(uint32_t)CVK_FILTER_PER_SAMPLE || shape->activation != CVK_IDENTITY;
}

/* The type that an epilogue is computed in. */
static inline int32_t peer_real_type(const peer_shape *shape) { return shape->x.type == CVK_F64 ? CVK_F64 : CVK_F32; }

/* An epilogue's values, on the host. A term that the shape lacks has the value that leaves it out:
 *
 *     v = sum * scales[k] + bias[k] + (residual - y_zero_point) * residual_scale
 *     y = activation(v) * output_scale + y_zero_point */
typedef struct {
    double *scales, *bias;
    double residual_scale, output_scale;
    int32_t x_zero_point, y_zero_point;
} peer_epilogue;

/* The peers read and write a whole block of channels, so they cannot leave the spare lanes of the last one alone. */
static inline cvk_status peer_require_whole_blocks(const peer_tensor *tensor) {
    if (tensor->sizes[1] % tensor->lanes == 0) return CVK_OK;
    return PEER_FAIL(CVK_UNSUPPORTED, "its NCHW_VECT_C needs a multiple of %d channels, not %lld", (int)tensor->lanes,
                     (long long)tensor->sizes[1]);
}

/* A gradient goes by the name of its tensor. */
enum { PEER_X, PEER_W, PEER_Y, PEER_TENSORS };

static inline int peer_written_tensor(int32_t operation) {
    return operation == CVK_FORWARD ? PEER_Y : operation == CVK_BACKWARD_DATA ? PEER_X : PEER_W;
}

static inline const void *peer_tensor_memory(int32_t operation, const peer_buffers *buffers, int tensor) {
    if (tensor == peer_written_tensor(operation)) return buffers->out;
    return tensor == (operation == CVK_BACKWARD_DATA ? PEER_Y : PEER_X) ? buffers->a : buffers->b;
}

/* One way to run a problem. */
typedef struct {
    void *state;                    /* the module's own */
    int64_t engine;                 /* offers that share it differ only in their settings */
    char recipe[PEER_RECIPE_BYTES]; /* offers that share it are duplicates */
    /* The peer leaves the choice among its favourites to the caller, so the first pick is the fastest of them. If any
     * offer is one, the first is. */
    bool is_favourite;
} peer_offer;

/* The time of a call that is not a plan's first. */
typedef struct {
    double limit;   /* past this, a lower bound will do */
    double seconds; /* the result */
} peer_rough_time;

/* CVK_UNSUPPORTED from `build` or `try_out` drops the offer; any other failure ends the search. */
typedef struct {
    const char *(*version)(void);
    const char *(*last_error)(void);

    /* `close` and `forget` also take what a failed `open` or `describe` left, unless that is NULL. */
    cvk_status (*open)(cvk_context *context, const cvk_context_info *device, void **library);
    void (*close)(void *library);
    cvk_status (*describe)(void *library, const peer_shape *shape, void **problem);
    void (*forget)(void *problem);
    /* Optional. For a problem that has an epilogue, it comes before any launch, and holds for all the offers. */
    cvk_status (*load_epilogue)(void *problem, const peer_epilogue *epilogue);

    /* The next offer in the peer's order of preference, or CVK_UNSUPPORTED and the reason after the last. */
    cvk_status (*next_offer)(void *problem, peer_offer *offer);
    void (*discard)(void *offer);

    /* Optional, both or neither. `namesake` is called only where has_namesake holds, and its offer is quick to build.
     */
    bool (*has_namesake)(int32_t operation, const char *family);
    cvk_status (*namesake)(void *problem, const char *family, peer_offer *offer);

    /* Does the slow part of planning, and fills in the plan's sizes. */
    cvk_status (*build)(void *offer, peer_plan *plan);
    /* Proves that cvk_time can run the plan. Times it too, unless `rough` is NULL. */
    cvk_status (*try_out)(void *offer, const peer_buffers *buffers, peer_rough_time *rough);

    cvk_status (*pack_filter)(void *offer, const void *filter, void *packed); /* optional */
    cvk_status (*launch)(void *offer, const peer_buffers *buffers, void *stream);
} peer_module;

/* The one symbol that a module exports. */
extern __attribute__((visibility("default"))) const peer_module convkit_peer_module;

#endif
