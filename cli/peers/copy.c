/* The peer of im2col and col2im: a plain copy between the caller's matrix and spare ones of the same size, in the
 * direction in which the operation moves it. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

enum { PARALLEL_BYTES = 64 << 10 }; /* under this, waking the threads costs more than they save */

typedef struct {
    cvk_context *context;
    int threads; /* 0 on a GPU */
} library;

/* A problem, and its one offer. */
typedef struct {
    const library *library;
    bool writes_matrix, is_offered;
    uint64_t bytes;
    int32_t spare_count, next_spare;
    char *spares;
} copier;

static const char *version(void) { return "built-in"; }

static cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **state) {
    library *l = *state = malloc(sizeof *l);
    if (!l) return PEER_OUT_OF_MEMORY();
    *l = (library){.context = context, .threads = device->is_gpu ? 0 : device->threads};
    return CVK_OK;
}

static uint64_t element_bytes(int32_t type) {
    switch (type) {
    case CVK_I8:
    case CVK_U8: return 1;
    case CVK_F16:
    case CVK_BF16: return 2;
    case CVK_F64: return 8;
    default: return 4;
    }
}

static cvk_status describe(void *state, const peer_shape *shape, void **described) {
    uint64_t bytes = element_bytes(shape->x.type) * shape->x.sizes[0] * shape->x.sizes[1];
    for (int64_t axis = 2; axis < 2 + shape->rank; axis++) bytes *= shape->w.sizes[axis] * shape->y.sizes[axis];
    copier *c = *described = malloc(sizeof *c);
    if (!c) return PEER_OUT_OF_MEMORY();
    *c = (copier){.library = state,
                  .writes_matrix = shape->operation == CVK_IM2COL,
                  .bytes = bytes,
                  .spare_count = shape->buffer_sets};
    return CVK_OK;
}

static void forget(void *described) {
    copier *c = described;
    cvk_free(c->library->context, c->spares);
    free(c);
}

static cvk_status next_offer(void *described, peer_offer *offer) {
    copier *c = offer->state = described;
    if (c->is_offered) return PEER_FAIL(CVK_UNSUPPORTED, "there is one way to copy");
    c->is_offered = true;
    snprintf(offer->recipe, sizeof offer->recipe, "memcpy");
    return CVK_OK;
}

static void discard(void *offer) { (void)offer; }

/* The spares are filled because a CPU reads untouched memory from one shared page of zeros, at cache speed. */
static cvk_status build(void *offer, peer_plan *plan) {
    copier *c = offer;
    cvk_context *context = c->library->context;
    uint64_t bytes;
    if (__builtin_mul_overflow(peer_align(c->bytes), c->spare_count, &bytes))
        return PEER_FAIL(CVK_UNSUPPORTED, "the spare matrices exceed any memory");
    void *spares;
    PEER_TRY(peer_allocate(context, bytes, &spares));
    c->spares = spares;
    plan->output = PEER_NO_RESULT;
    plan->moved_bytes = 2 * c->bytes;
    PEER_TRY(peer_relay_convkit(cvk_fill(context, spares, 1, bytes, NULL)));
    return peer_relay_convkit(cvk_wait(context, NULL));
}

/* An only offer is never timed against another. */
static cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    (void)offer, (void)buffers, (void)rough;
    return CVK_OK;
}

static void copy_on_threads(char *to, const char *from, uint64_t bytes, int threads) {
#pragma omp parallel num_threads(threads) if (bytes >= PARALLEL_BYTES)
    {
        const uint64_t share = peer_align(bytes / omp_get_num_threads() + 1), start = share * omp_get_thread_num();
        if (start < bytes) memcpy(to + start, from + start, share < bytes - start ? share : bytes - start);
    }
}

static cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    copier *c = offer;
    char *spare = c->spares + peer_align(c->bytes) * c->next_spare;
    c->next_spare = (c->next_spare + 1) % c->spare_count;
    void *to = c->writes_matrix ? buffers->out : spare;
    const void *from = c->writes_matrix ? spare : buffers->a;
    if (!c->library->threads) return peer_relay_convkit(cvk_copy(c->library->context, to, from, c->bytes, stream));
    copy_on_threads(to, from, c->bytes, c->library->threads);
    return CVK_OK;
}

const peer_module peer_copy_module = {.version = version,
                                      .last_error = peer_last_error,
                                      .open = open_library,
                                      .close = free,
                                      .describe = describe,
                                      .forget = forget,
                                      .next_offer = next_offer,
                                      .discard = discard,
                                      .build = build,
                                      .try_out = try_out,
                                      .launch = launch};
