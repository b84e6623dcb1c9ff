/* A peer with namesakes for machines without cuDNN; faults.c loads it in place of the real module. It runs convkit's
 * own families, but has no gemm, refuses direct, and has a size for fft_tiling and then cannot run it. Of an
 * epilogue it knows the activation, and with under 8 channels it calls that a separate pass. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "module.h"

typedef struct {
    cvk_context *context;
    cvk_problem problem;
    bool has_offered;
} description;

static const char *version(void) { return "0.0"; }

static cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **library) {
    (void)device;
    *library = context;
    return CVK_OK;
}

static void close_library(void *library) { (void)library; }

static cvk_status describe(void *library, const peer_shape *shape, void **result) {
    description *found = *result = calloc(1, sizeof *found);
    if (!found) return PEER_OUT_OF_MEMORY();
    found->context = library;
    cvk_problem *problem = &found->problem;
    *problem = (cvk_problem){.size = sizeof *problem,
                             .operation = shape->operation,
                             .rank = shape->rank,
                             .n = shape->x.sizes[0],
                             .c = shape->x.sizes[1],
                             .k = shape->y.sizes[1],
                             .activation = shape->activation,
                             .x = {.type = shape->x.type, .layout = shape->x.layout}};
    for (int axis = 0; axis < shape->rank; axis++) {
        problem->input[axis] = shape->x.sizes[2 + axis];
        problem->filter[axis] = shape->w.sizes[2 + axis];
        problem->stride[axis] = shape->stride[axis];
        problem->pad_begin[axis] = problem->pad_end[axis] = shape->pad_begin[axis];
    }
    return CVK_OK;
}

static bool has_namesake(int32_t operation, const char *family) {
    (void)operation;
    return strcmp(family, "gemm") != 0;
}

static cvk_status namesake(void *problem, const char *family, peer_offer *offer) {
    const description *wanted = problem;
    if (strcmp(family, "direct") == 0) return PEER_FAIL(CVK_UNSUPPORTED, "direct is only a name");
    const cvk_plan_options request = {.size = sizeof request, .algorithm = family};
    cvk_plan *plan;
    const cvk_status status = cvk_plan_create(wanted->context, &wanted->problem, &request, &plan);
    if (status != CVK_OK) return PEER_FAIL(status, "the stand-in says: %s", cvk_last_error());
    offer->state = plan;
    const bool is_separate = wanted->problem.activation && wanted->problem.c < 8;
    snprintf(offer->recipe, sizeof offer->recipe, "%sstand-in %s", is_separate ? "separate " : "", family);
    return CVK_OK;
}

static cvk_status next_offer(void *problem, peer_offer *offer) {
    description *wanted = problem;
    if (wanted->has_offered) return PEER_FAIL(CVK_UNSUPPORTED, "no more offers");
    wanted->has_offered = true;
    return namesake(problem, "implicit_gemm", offer);
}

static void discard(void *offer) { cvk_plan_destroy(offer); }

static cvk_plan_info info_of(const void *offer) {
    cvk_plan_info info = {.size = sizeof info};
    cvk_plan_describe(offer, &info);
    return info;
}

static cvk_status build(void *offer, peer_plan *plan) {
    plan->workspace_bytes = info_of(offer).workspace_bytes + 1; /* tells its tables from convkit's */
    return CVK_OK;
}

static cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    (void)buffers;
    if (rough) rough->seconds = 1e-6;
    return strcmp(info_of(offer).algorithm, "fft_tiling") != 0 ? CVK_OK : PEER_FAIL(CVK_UNSUPPORTED, "it does not run");
}

static cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    const cvk_args args = {.size = sizeof args,
                           .stream = stream,
                           .a = buffers->a,
                           .b = buffers->b,
                           .out = buffers->out,
                           .workspace = buffers->workspace,
                           .workspace_bytes = info_of(offer).workspace_bytes};
    return cvk_run(offer, &args);
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .close = close_library,
                                         .describe = describe,
                                         .forget = free,
                                         .next_offer = next_offer,
                                         .discard = discard,
                                         .has_namesake = has_namesake,
                                         .namesake = namesake,
                                         .build = build,
                                         .try_out = try_out,
                                         .launch = launch};
