/* oneDNN 3 through its C API: the offers are its implementations of a direct convolution, first on x and y as they are,
 * then on reordered copies. Backward-filter then offers them all again, writing dw as stated with no reorder. It shares
 * convkit's OpenMP threads. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "layouts.h"

/* The layouts of x and y that the convolution is given, in order of preference. */
enum { AS_STATED, ITS_CHOICE, CHANNELS_LAST, ROUTES };

/* A walk lists the implementations of one route. */
typedef struct {
    int route;
    int filter_layout; /* ITS_CHOICE or AS_STATED */
    bool admits_reference;
    int64_t offers; /* made so far */
} walk;

typedef struct {
    const library *library;
    peer_shape shape;
    dnnl_memory_desc_t stated[PEER_TENSORS], layouts[ROUTES][PEER_TENSORS];
    dnnl_primitive_attr_t attributes;
    epilogue epilogue;
    int walks; /* started so far */
    walk current;
    dnnl_primitive_desc_t cursor; /* the current walk's implementation; NULL between walks */
    dnnl_primitive_desc_t hint;   /* a backward cursor's forward pass, which must outlast it */
    int64_t offers[ROUTES];       /* made so far, by the filter's layout */
    bool passed_over_inexact;
} problem;

static const char *version(void) {
    static char text[64];
    const dnnl_version_t *number = dnnl_version();
    snprintf(text, sizeof text, "%d.%d.%d", number->major, number->minor, number->patch);
    return text;
}

/* oneDNN takes this limit once in a process, before its first kernel. */
static cvk_status hold_to_instruction_set(const char *device) {
#if defined(__x86_64__)
    static char held[32];
    if (held[0] && strcmp(held, device) != 0)
        return PEER_FAIL(CVK_UNSUPPORTED, "oneDNN already runs as %s in this process, and cannot change", held);
    const bool portable = strcmp(device, "cpu:portable") == 0;
    if (!held[0] && (portable || strcmp(device, "cpu:avx2") == 0))
        PEER_TRY(check_dnnl(dnnl_set_max_cpu_isa(portable ? dnnl_cpu_isa_sse41 : dnnl_cpu_isa_avx2),
                            "a limit on its instruction set"));
    snprintf(held, sizeof held, "%s", device);
#else
    (void)device;
#endif
    return CVK_OK;
}

static cvk_status open_library(cvk_context *context, const cvk_context_info *device, void **state) {
    (void)context;
    PEER_TRY(hold_to_instruction_set(device->device));
    library *l = *state = calloc(1, sizeof *l);
    if (!l) return PEER_OUT_OF_MEMORY();
    l->threads = device->threads;
    PEER_TRY(check_dnnl(dnnl_engine_create(&l->engine, dnnl_cpu, 0), "the CPU"));
    return check_dnnl(dnnl_stream_create(&l->stream, l->engine, dnnl_stream_default_flags), "a stream");
}

static void close_library(void *state) {
    library *l = state;
    DESTROY_IF_MADE(dnnl_stream_destroy, l->stream);
    DESTROY_IF_MADE(dnnl_engine_destroy, l->engine);
    free(l);
}

/* ---- Describing a problem ---- */

/* Where x or y is in GNHWC, NHWC is the nearest that a convolution takes. */
static cvk_status make_layouts(problem *p, int tensor, const peer_tensor *stated) {
    static const dnnl_format_tag_t channels_last[] = {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc};
    const int64_t rank = p->shape.rank, groups = tensor == PEER_W ? p->shape.groups : 1;
    PEER_TRY(make_stated_layout(stated, rank, groups, &p->stated[tensor]));
    PEER_TRY(make_tagged_layout(stated, rank, groups, dnnl_format_tag_any, &p->layouts[ITS_CHOICE][tensor]));
    if (tensor != PEER_W)
        PEER_TRY(make_tagged_layout(stated, rank, 1, channels_last[rank - 1], &p->layouts[CHANNELS_LAST][tensor]));
    const_dnnl_memory_desc_t nearest =
        stated->layout == CVK_GNHWC ? p->layouts[CHANNELS_LAST][tensor] : p->stated[tensor];
    return check_dnnl(dnnl_memory_desc_clone(&p->layouts[AS_STATED][tensor], nearest), "to copy a layout");
}

static cvk_status describe(void *state, const peer_shape *shape, void **described) {
    if (shape->x.type == CVK_F64) return PEER_FAIL(CVK_UNSUPPORTED, "oneDNN has no f64 convolution on a CPU");
    if (peer_is_integer(shape->x.type) && (shape->x.type == CVK_I32 || shape->w.type != CVK_I8))
        return PEER_FAIL(CVK_UNSUPPORTED, "oneDNN's integer convolutions take i8 or u8 inputs and i8 filters");
    problem *p = *described = calloc(1, sizeof *p);
    if (!p) return PEER_OUT_OF_MEMORY();
    p->library = state;
    p->shape = *shape;
    PEER_TRY(make_layouts(p, PEER_X, &shape->x));
    PEER_TRY(make_layouts(p, PEER_W, &shape->w));
    PEER_TRY(make_layouts(p, PEER_Y, &shape->y));
    PEER_TRY(check_dnnl(dnnl_primitive_attr_create(&p->attributes), "attributes"));
    PEER_TRY(check_dnnl(dnnl_primitive_attr_set_fpmath_mode(p->attributes, dnnl_fpmath_mode_strict), "strict math"));
    p->epilogue = (epilogue){.engine = p->library->engine, .shape = &p->shape};
    if (peer_has_epilogue(shape))
        PEER_TRY(describe_epilogue(&p->epilogue, p->layouts[ITS_CHOICE][PEER_Y], p->attributes));
    return check_dnnl(dnnl_primitive_attr_set_scratchpad_mode(p->attributes, dnnl_scratchpad_mode_user),
                      "the caller's scratchpad");
}

static void forget(void *described) {
    problem *p = described;
    DESTROY_IF_MADE(dnnl_primitive_desc_destroy, p->cursor);
    DESTROY_IF_MADE(dnnl_primitive_desc_destroy, p->hint);
    destroy_epilogue(&p->epilogue);
    DESTROY_IF_MADE(dnnl_primitive_attr_destroy, p->attributes);
    for (int tensor = 0; tensor < PEER_TENSORS; tensor++) {
        DESTROY_IF_MADE(dnnl_memory_desc_destroy, p->stated[tensor]);
        for (int route = 0; route < ROUTES; route++)
            DESTROY_IF_MADE(dnnl_memory_desc_destroy, p->layouts[route][tensor]);
    }
    free(p);
}

static cvk_status load_epilogue(void *described, const peer_epilogue *values) {
    return fill_epilogue(&((problem *)described)->epilogue, values);
}

/* ---- Offers ---- */

/* Describes a pass on the current walk's layouts, and leaves NULL if it has no implementation. */
static cvk_status describe_pass(const problem *p, int32_t operation, dnnl_primitive_desc_t *made) {
    const peer_shape *shape = &p->shape;
    dnnl_dims_t stride = {0}, gaps = {0}, pad_begin = {0}, pad_end = {0};
    for (int64_t axis = 0; axis < shape->rank; axis++) {
        stride[axis] = shape->stride[axis];
        gaps[axis] = shape->dilation[axis] - 1;
        pad_begin[axis] = shape->pad_begin[axis];
        pad_end[axis] = shape->pad_end[axis];
    }
    dnnl_engine_t engine = p->library->engine;
    const_dnnl_memory_desc_t x = p->layouts[p->current.route][PEER_X], y = p->layouts[p->current.route][PEER_Y],
                             w = p->layouts[p->current.filter_layout][PEER_W];
    const dnnl_prop_kind_t purpose = shape->operation == CVK_FORWARD ? dnnl_forward_inference : dnnl_forward_training;
    dnnl_status_t status;
    if (operation == CVK_FORWARD)
        status = dnnl_convolution_forward_primitive_desc_create(made, engine, purpose, dnnl_convolution_direct, x, w,
                                                                p->epilogue.bias_layout, y, stride, gaps, pad_begin,
                                                                pad_end, p->attributes);
    else if (operation == CVK_BACKWARD_DATA)
        status = dnnl_convolution_backward_data_primitive_desc_create(
            made, engine, dnnl_convolution_direct, x, w, y, stride, gaps, pad_begin, pad_end, p->hint, p->attributes);
    else
        status = dnnl_convolution_backward_weights_primitive_desc_create(made, engine, dnnl_convolution_direct, x, w,
                                                                         NULL, y, stride, gaps, pad_begin, pad_end,
                                                                         p->hint, p->attributes);
    if (status != dnnl_success) *made = NULL;
    return status == dnnl_unimplemented ? CVK_OK : check_dnnl(status, "the convolution");
}

static int64_t count_offers(const problem *p) { return p->offers[ITS_CHOICE] + p->offers[AS_STATED]; }

/* Reference code is a hundred times slower, so it gets a last walk only when the others offered nothing. */
static cvk_status start_walk(problem *p) {
    const int index = p->walks++, usual = p->shape.operation == CVK_BACKWARD_FILTER ? 2 * ROUTES : ROUTES;
    if (index >= usual && p->passed_over_inexact)
        return PEER_FAIL(CVK_UNSUPPORTED, "without VNNI its 8-bit sums are not exact");
    if (index >= usual + (count_offers(p) == 0))
        return PEER_FAIL(CVK_UNSUPPORTED, "none of its implementations takes these types and sizes on this CPU");
    p->current = (walk){.route = index % ROUTES,
                        .filter_layout = index >= ROUTES && index < usual ? AS_STATED : ITS_CHOICE,
                        .admits_reference = index == usual};
    DESTROY_IF_MADE(dnnl_primitive_desc_destroy, p->hint);
    p->hint = NULL;
    if (p->shape.operation != CVK_FORWARD) PEER_TRY(describe_pass(p, CVK_FORWARD, &p->hint));
    return describe_pass(p, p->shape.operation, &p->cursor);
}

static cvk_status next_implementation(problem *p) {
    const dnnl_status_t status = p->cursor ? dnnl_primitive_desc_next_impl(p->cursor) : dnnl_success;
    if (status == dnnl_last_impl_reached) {
        dnnl_primitive_desc_destroy(p->cursor);
        p->cursor = NULL;
    } else {
        PEER_TRY(check_dnnl(status, "to go on to its next implementation"));
    }
    while (!p->cursor) PEER_TRY(start_walk(p));
    return CVK_OK;
}

/* This implementation then writes past its scratchpad, and crashes or hangs:
 * https://github.com/uxlfoundation/oneDNN/issues/6035 */
static bool overruns_scratchpad(const problem *p, const char *name) {
    const peer_shape *shape = &p->shape;
    if (shape->operation != CVK_BACKWARD_FILTER || !strstr(name, "jit_1x1")) return false;
    bool is_strided = false;
    for (int64_t axis = 0; axis < shape->rank; axis++) is_strided |= shape->stride[axis] > 1;
    const int64_t vector_channels = strstr(name, "avx512") ? 16 : 8;
    return is_strided && shape->w.sizes[1] < vector_channels &&
           dnnl_memory_desc_equal(inner_layout(p->cursor, shape->operation, PEER_X), p->layouts[CHANNELS_LAST][PEER_X]);
}

/* Without VNNI, x86 adds pairs of 8-bit products in 16 bits, so oneDNN halves the filter for i8 and lets the
 * pairs saturate for u8. Its depthwise kernels have no pairs, but halve all the same. */
static bool sums_inexactly(const peer_shape *shape, const char *name) {
#if defined(__x86_64__)
    if (!peer_is_integer(shape->x.type) || strncmp(name, "ref", 3) == 0) return false;
    if (strstr(name, "vnni") || strstr(name, "amx") || strstr(name, "avx10")) return false;
    const bool is_depthwise = shape->groups > 1 && shape->w.sizes[0] == shape->groups && shape->w.sizes[1] == 1;
    return shape->x.type == CVK_I8 || !is_depthwise || strstr(name, "gemm") || strstr(name, "1x1");
#else
    (void)shape, (void)name;
    return false;
#endif
}

static bool is_fit(problem *p, const char *name) {
    const bool is_inexact = sums_inexactly(&p->shape, name);
    p->passed_over_inexact |= is_inexact;
    return !is_inexact && !overruns_scratchpad(p, name) &&
           (strncmp(name, "ref", 3) != 0 || p->current.admits_reference);
}

/* Names each reorder inside the call. */
static void write_recipe(const problem *p, const char *name, char recipe[PEER_RECIPE_BYTES]) {
    snprintf(recipe, PEER_RECIPE_BYTES, "%s", name);
    for (int tensor = 0; tensor < PEER_TENSORS; tensor++) {
        const_dnnl_memory_desc_t inner = inner_layout(p->cursor, p->shape.operation, tensor);
        if (is_packed(p->shape.operation, tensor) || dnnl_memory_desc_equal(inner, p->stated[tensor])) continue;
        const bool channels_last = tensor != PEER_W && dnnl_memory_desc_equal(inner, p->layouts[CHANNELS_LAST][tensor]);
        const size_t used = strlen(recipe);
        snprintf(recipe + used, PEER_RECIPE_BYTES - used, " %c:%s", "xwy"[tensor], channels_last ? "nhwc" : "own");
    }
}

static cvk_status next_offer(void *described, peer_offer *offer) {
    problem *p = described;
    omp_set_num_threads(p->library->threads); /* an implementation plans for the threads that it sees */
    const char *name;
    do {
        PEER_TRY(next_implementation(p));
        PEER_TRY(check_dnnl(dnnl_primitive_desc_query(p->cursor, dnnl_query_impl_info_str, 0, (void *)&name),
                            "to name an implementation"));
    } while (!is_fit(p, name));

    dnnl_primitive_desc_t description;
    PEER_TRY(check_dnnl(dnnl_primitive_desc_clone(&description, p->cursor), "to copy an implementation"));
    candidate *c = offer->state = malloc(sizeof *c);
    if (!c) {
        dnnl_primitive_desc_destroy(description);
        return PEER_OUT_OF_MEMORY();
    }
    *c = (candidate){.library = p->library,
                     .operation = p->shape.operation,
                     .epilogue = &p->epilogue,
                     .stated = p->stated,
                     .description = description};
    offer->engine = count_offers(p);
    const bool leads_its_layout = p->offers[p->current.filter_layout]++ == 0;
    const bool leads_its_walk = p->current.offers++ == 0;
    /* On planes, a user of oneDNN chooses between its plain kernels and reordering. */
    const bool has_planes = p->shape.x.layout == CVK_NCHW || p->shape.y.layout == CVK_NCHW;
    offer->is_favourite = has_planes ? leads_its_walk : leads_its_layout && p->shape.operation == CVK_BACKWARD_FILTER;
    write_recipe(p, name, offer->recipe);
    return CVK_OK;
}

const peer_module convkit_peer_module = {.version = version,
                                         .last_error = peer_last_error,
                                         .open = open_library,
                                         .close = close_library,
                                         .describe = describe,
                                         .forget = forget,
                                         .load_epilogue = load_epilogue,
                                         .next_offer = next_offer,
                                         .discard = discard,
                                         .build = build,
                                         .try_out = try_out,
                                         .pack_filter = pack_filter,
                                         .launch = launch};
