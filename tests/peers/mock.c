/* A peer whose offers are scripted, to test the search. It counts its calls in the caller's out: see mock.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "mock.h"
#include "module.h"

typedef struct {
    const char *recipe;
    int64_t engine;
    uint64_t workspace_bytes;
    double rough_seconds;
    long milliseconds; /* what a launch really takes */
    enum { NEVER, TO_BUILD, TO_RUN, TO_LAUNCH } fails;
} script;

static const script scripts[MOCK_OFFERS] = {
    [MOCK_UNBUILDABLE] = {"unbuildable", 1, 0, 0, 0, TO_BUILD},
    [MOCK_UNRUNNABLE] = {"unrunnable", 1, 0, 0, 0, TO_RUN},
    [MOCK_FIRST] = {"first", 1, 64, 2e-3, 2, NEVER},
    [MOCK_DUPLICATE] = {"first", 1, 64, 1e-6, 0, NEVER},
    [MOCK_SLOW] = {"slow", 2, 32, 1.5, 0, NEVER},
    [MOCK_SLOW_TWIN] = {"slow_twin", 2, 32, 1e-6, 0, NEVER},
    [MOCK_HUGE] = {"huge", 3, UINT64_C(9) << 30, 1e-6, 0, NEVER},
    [MOCK_FLATTERED] = {"flattered", 4, 128, 1e-3, 3, NEVER},
    [MOCK_UNTIMEABLE] = {"untimeable", 5, 1024, 1e-3, 0, TO_LAUNCH},
    [MOCK_FASTEST] = {"fastest", 6, 512, 1.2e-3, 0, NEVER},
    [MOCK_CLOSE_SECOND] = {"close_second", 7, 256, 1.1e-3, 1, NEVER},
};

typedef struct {
    bool has_favourites;
    int taken;
} listing;

static const char *version(void) { return "1.2.3"; }

static cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **library) {
    (void)context, (void)device;
    *library = NULL;
    return CVK_OK;
}

static cvk_status describe(void *library, const peer_shape *shape, void **problem) {
    (void)library;
    listing *list = *problem = malloc(sizeof *list);
    if (!list) return PEER_OUT_OF_MEMORY();
    *list = (listing){.has_favourites = shape->operation == CVK_BACKWARD_FILTER};
    return CVK_OK;
}

static cvk_status next_offer(void *problem, peer_offer *offer) {
    listing *list = problem;
    if (list->taken == MOCK_OFFERS) return PEER_FAIL(CVK_UNSUPPORTED, "no more");
    const int index = list->taken++;
    const script *s = &scripts[index];
    const bool is_favourite = index == MOCK_UNBUILDABLE || index == MOCK_SLOW || index == MOCK_CLOSE_SECOND;
    *offer =
        (peer_offer){.state = (void *)s, .engine = s->engine, .is_favourite = is_favourite && list->has_favourites};
    snprintf(offer->recipe, sizeof offer->recipe, "%s", s->recipe);
    return CVK_OK;
}

static const script *script_named(const char *recipe) {
    for (const script *s = scripts; s < scripts + MOCK_OFFERS; s++)
        if (strcmp(s->recipe, recipe) == 0) return s;
    return NULL;
}

static bool has_namesake(int32_t operation, const char *family) {
    return operation == CVK_FORWARD && script_named(family);
}

static cvk_status namesake(void *problem, const char *family, peer_offer *offer) {
    (void)problem;
    offer->state = (void *)script_named(family);
    snprintf(offer->recipe, sizeof offer->recipe, "%s", family);
    return CVK_OK;
}

static void discard(void *offer) { (void)offer; }

static cvk_status build(void *offer, peer_plan *plan) {
    const script *s = offer;
    plan->workspace_bytes = s->workspace_bytes;
    return s->fails == TO_BUILD ? PEER_FAIL(CVK_UNSUPPORTED, "cannot\nbuild") : CVK_OK;
}

static cvk_status try_out(void *offer, const peer_buffers *buffers, peer_rough_time *rough) {
    const script *s = offer;
    mock_tally *tally = buffers->out;
    tally->tries[s - scripts]++;
    if (rough) {
        tally->limits[s - scripts] = rough->limit;
        rough->seconds = s->rough_seconds;
    }
    return s->fails == TO_RUN ? PEER_FAIL(CVK_UNSUPPORTED, "cannot run") : CVK_OK;
}

static cvk_status launch(void *offer, const peer_buffers *buffers, void *stream) {
    (void)stream;
    const script *s = offer;
    ((mock_tally *)buffers->out)->launches[s - scripts]++;
    if (s->fails == TO_LAUNCH) return PEER_FAIL(CVK_UNSUPPORTED, "cannot launch");
    if (s->milliseconds) nanosleep(&(struct timespec){.tv_nsec = s->milliseconds * 1000000}, NULL);
    return CVK_OK;
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .describe = describe,
                                         .forget = free,
                                         .next_offer = next_offer,
                                         .discard = discard,
                                         .has_namesake = has_namesake,
                                         .namesake = namesake,
                                         .build = build,
                                         .try_out = try_out,
                                         .launch = launch};
