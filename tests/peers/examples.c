/* Runs the peer named PEER on examples that can be worked by hand, in every pass, type and layout. */
#include <math.h>

#include "opening.h"

enum { MOST = 16, X = 0, W, Y };

typedef struct {
    const char *name;
    cvk_problem problem;
    int values[3][MOST]; /* x, w and y, or their gradients, in NCHW order */
} example;

static const example examples[] = {
    {"1D with uneven padding",
     {.rank = 1, .n = 1, .c = 1, .k = 1, .input = {4}, .filter = {3}, .pad_begin = {2}, .pad_end = {1}},
     {{1, 2, 3, 4}, {1, 2, 10}, {10, 22, 35, 48, 11}}},
    {"1D with a batch, a stride and two channels",
     {.rank = 1, .n = 2, .c = 2, .k = 2, .input = {4}, .filter = {2}, .stride = {2}},
     {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
      {1, 0, 0, 10, 0, 2, 1, 0},
      {61, 83, 9, 15, 149, 171, 33, 39}}},
    {"2D with dilation on one axis",
     {.rank = 2, .n = 1, .c = 1, .k = 1, .input = {3, 3}, .filter = {2, 2}, .dilation = {2, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 2, 3, 10}, {106, 122}}},
    {"2D with groups",
     {.rank = 2, .n = 1, .c = 4, .k = 4, .groups = 2, .input = {1, 2}, .filter = {1, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8}, {1, 10, 2, 0, 10, 1, 0, 3}, {31, 42, 2, 4, 57, 68, 21, 24}}},
    {"2D depthwise with padding above and to the right",
     {.rank = 2,
      .n = 1,
      .c = 2,
      .k = 2,
      .groups = 2,
      .input = {2, 2},
      .filter = {2, 2},
      .pad_begin = {1, 0},
      .pad_end = {0, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8}, {1, 0, 0, 10, 0, 1, 10, 0}, {20, 0, 41, 2, 50, 60, 76, 80}}},
    {"3D",
     {.rank = 3, .n = 1, .c = 2, .k = 1, .input = {2, 2, 2}, .filter = {2, 1, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, {1, 2, 0, 10}, {141, 154, 167, 180}}},

    {"dx in 1D with uneven padding",
     {.operation = CVK_BACKWARD_DATA,
      .rank = 1,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {4},
      .filter = {3},
      .pad_begin = {2},
      .pad_end = {1}},
     {{17, 30, 43, 50}, {1, 2, 10}, {1, 2, 3, 4, 5}}},
    {"dx with a batch, and zeros where the stride skips",
     {.operation = CVK_BACKWARD_DATA, .rank = 1, .n = 2, .c = 1, .k = 1, .input = {7}, .filter = {2}, .stride = {3}},
     {{3, 10, 0, 6, 20, 0, 0, 9, 30, 0, 12, 40, 0, 0}, {3, 10}, {1, 2, 3, 4}}},
    {"dx with dilation on one axis",
     {.operation = CVK_BACKWARD_DATA,
      .rank = 2,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {3, 3},
      .filter = {2, 2},
      .dilation = {2, 1}},
     {{1, 4, 4, 0, 0, 0, 3, 16, 20}, {1, 2, 3, 10}, {1, 2}}},
    {"dx with groups",
     {.operation = CVK_BACKWARD_DATA,
      .rank = 2,
      .n = 1,
      .c = 4,
      .k = 4,
      .groups = 2,
      .input = {1, 2},
      .filter = {1, 1}},
     {{7, 10, 10, 20, 50, 60, 26, 30}, {1, 10, 2, 0, 10, 1, 0, 3}, {1, 2, 3, 4, 5, 6, 7, 8}}},
    {"dx in 3D",
     {.operation = CVK_BACKWARD_DATA, .rank = 3, .n = 1, .c = 2, .k = 1, .input = {2, 2, 2}, .filter = {2, 1, 1}},
     {{1, 2, 3, 4, 2, 4, 6, 8, 0, 0, 0, 0, 10, 20, 30, 40}, {1, 2, 0, 10}, {1, 2, 3, 4}}},

    {"dw in 1D with uneven padding",
     {.operation = CVK_BACKWARD_FILTER,
      .rank = 1,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {4},
      .filter = {3},
      .pad_begin = {2},
      .pad_end = {1}},
     {{1, 2, 3, 4}, {32, 44, 7}, {1, 0, 2, 0, 10}}},
    {"dw with a batch, a stride and two channels",
     {.operation = CVK_BACKWARD_FILTER, .rank = 1, .n = 2, .c = 2, .k = 2, .input = {4}, .filter = {2}, .stride = {2}},
     {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16},
      {23, 26, 35, 38, 93, 104, 137, 148},
      {1, 0, 0, 1, 0, 2, 10, 0}}},
    {"dw with dilation on one axis",
     {.operation = CVK_BACKWARD_FILTER,
      .rank = 2,
      .n = 1,
      .c = 1,
      .k = 1,
      .input = {3, 3},
      .filter = {2, 2},
      .dilation = {2, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8, 9}, {21, 32, 87, 98}, {1, 10}}},
    {"dw with groups",
     {.operation = CVK_BACKWARD_FILTER,
      .rank = 2,
      .n = 1,
      .c = 4,
      .k = 4,
      .groups = 2,
      .input = {1, 2},
      .filter = {1, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8}, {1, 3, 2, 4, 65, 87, 10, 14}, {1, 0, 0, 1, 1, 10, 2, 0}}},
    {"dw in 3D",
     {.operation = CVK_BACKWARD_FILTER, .rank = 3, .n = 1, .c = 2, .k = 1, .input = {2, 2, 2}, .filter = {2, 1, 1}},
     {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, {41, 85, 129, 173}, {1, 0, 0, 10}}},
};

static const struct {
    int a, b, out;
} roles[] = {[CVK_FORWARD] = {X, W, Y}, [CVK_BACKWARD_DATA] = {Y, W, X}, [CVK_BACKWARD_FILTER] = {X, Y, W}};

typedef struct {
    cvk_context *context;
    peer_library *peer;
    bool is_gpu;
    int ran, unsupported;
} fixture;

typedef union {
    uint32_t wide[MOST];
    uint16_t narrow[MOST];
} tensor_bits;

typedef union {
    float number;
    uint32_t bits;
} float_bits;

/* Every value here is a whole number that each type holds exactly. */
static void store(tensor_bits *bits, int64_t index, int32_t type, int value) {
    const float_bits f32 = {(float)value};
    if (type == CVK_F32) bits->wide[index] = f32.bits;
    if (type == CVK_BF16) bits->narrow[index] = (uint16_t)(f32.bits >> 16);
    if (type == CVK_F16) bits->narrow[index] = value ? (uint16_t)((f32.bits >> 13) - ((127 - 15) << 10)) : 0;
}

/* One of an example's tensors as it lies in memory, followed by 0xFF bytes. */
static tensor_bits laid_out(const example *e, const cvk_problem *p, int tensor) {
    int64_t output[3];
    REQUIRE_OK(cvk_output_shape(p, output));
    const int64_t *spatial[] = {p->input, p->filter, output};
    const int64_t outer[] = {p->n, p->k, p->n}, channel_counts[] = {p->c, p->c / (p->groups ? p->groups : 1), p->k};
    const int32_t layouts[] = {p->x.layout, p->w.layout, p->y.layout};
    int64_t pixels = 1;
    for (int64_t axis = 0; axis < p->rank; axis++) pixels *= spatial[tensor][axis];

    tensor_bits bits;
    memset(&bits, 0xFF, sizeof bits);
    const int64_t channels = channel_counts[tensor], image = channels * pixels;
    for (int64_t i = 0; i < outer[tensor] * image; i++) {
        const int64_t channels_last = i - i % image + i % pixels * channels + i / pixels % channels;
        store(&bits, layouts[tensor] == CVK_NHWC ? channels_last : i, p->x.type, e->values[tensor][i]);
    }
    return bits;
}

static void *allocate(const fixture *f, uint64_t bytes) {
    void *memory;
    REQUIRE_OK(cvk_alloc(f->context, bytes, &memory));
    return memory;
}

static void *upload(const fixture *f, tensor_bits bits) {
    void *memory = allocate(f, sizeof bits);
    REQUIRE_OK(cvk_copy(f->context, memory, &bits, sizeof bits, NULL));
    REQUIRE_OK(cvk_wait(f->context, NULL));
    return memory;
}

static tensor_bits run(const fixture *f, const peer_plan *plan, peer_buffers buffers) {
    void *packed = allocate(f, plan->packed_filter_bytes);
    if (packed) {
        EXPECT(peer_pack_filter(plan, buffers.b, packed) == CVK_OK, "%s", peer_last_error());
        buffers.b = packed;
    }
    buffers.workspace = allocate(f, plan->workspace_bytes);
    tensor_bits out;
    REQUIRE_OK(cvk_fill(f->context, buffers.out, 0xFF, sizeof out, NULL));
    EXPECT(peer_launch(plan, &buffers, NULL) == CVK_OK, "%s", peer_last_error());
    REQUIRE_OK(cvk_copy(f->context, &out, buffers.out, sizeof out, NULL));
    REQUIRE_OK(cvk_wait(f->context, NULL));
    cvk_free(f->context, buffers.workspace);
    cvk_free(f->context, packed);
    return out;
}

static float load(const tensor_bits *bits, int index, int32_t type) {
    const uint32_t narrow = bits->narrow[index], exponent = narrow >> 10 & 31;
    if (type == CVK_F16) /* values under 2^-14 come out a little high */
        return exponent == 31 ? NAN
                              : ldexpf((float)(1024 + narrow % 1024), (int)exponent - 25) * (narrow >> 15 ? -1.F : 1.F);
    const float_bits f32 = {.bits = type == CVK_F32 ? bits->wide[index] : narrow << 16};
    return f32.number;
}

/* A plan by FFT is not exact, so the whole numbers need only be near. What follows the output must still be NaNs. */
static bool agree(const tensor_bits *got, const tensor_bits *expected, int32_t type) {
    for (int i = 0; i < MOST; i++) {
        const float a = load(got, i, type), b = load(expected, i, type);
        if (isnan(b) ? !isnan(a) : !(fabsf(a - b) < 0.01F)) return false;
    }
    return true;
}

static void test_example(fixture *f, const example *e, const cvk_problem *p, peer_choice choice) {
    const peer_buffers buffers = {.a = upload(f, laid_out(e, p, roles[p->operation].a)),
                                  .b = upload(f, laid_out(e, p, roles[p->operation].b)),
                                  .out = allocate(f, sizeof(tensor_bits))};
    peer_search *search;
    const peer_plan *plan = NULL;
    cvk_status status =
        peer_search_create(f->peer, &(peer_request){.problem = p, .buffer_sets = 1, .buffers = &buffers}, &search);
    if (status == CVK_OK) status = peer_choose(search, choice, &plan);

    char label[128];
    snprintf(label, sizeof label, "%s, type %d, layouts %d/%d/%d, choice %d", e->name, p->x.type, p->x.layout,
             p->w.layout, p->y.layout, choice);
    if (plan) {
        const tensor_bits got = run(f, plan, buffers), expected = laid_out(e, p, roles[p->operation].out);
        EXPECT(agree(&got, &expected, p->x.type), "%s, by %s", label, plan->recipe);
        EXPECT(plan->recipe[0] && !strpbrk(plan->recipe, ",\"\n"), "the recipe is \"%s\"", plan->recipe);
        f->ran++;
    } else { /* a CPU may lack a 16-bit type, and cuDNN has gaps in every type */
        const bool optional = p->x.type != CVK_F32 || f->is_gpu;
        EXPECT(status == CVK_UNSUPPORTED && optional, "%s: %s", label, peer_last_error());
        f->unsupported++;
    }
    peer_search_destroy(search);
    cvk_free(f->context, buffers.out);
    cvk_free(f->context, (void *)buffers.b);
    cvk_free(f->context, (void *)buffers.a);
}

static void test_every_storage(fixture *f, const example *e) {
    const int ran_before = f->ran;
    cvk_problem problem = e->problem;
    problem.size = sizeof problem;
    for (int32_t type = CVK_F32; type <= CVK_BF16; type++) {
        for (int32_t in_layout = CVK_NHWC; in_layout <= CVK_NCHW; in_layout++) {
            problem.x = problem.w = (cvk_tensor){.type = type, .layout = in_layout};
            for (problem.y.layout = CVK_NHWC; problem.y.layout <= CVK_NCHW; problem.y.layout++) {
                test_example(f, e, &problem, PEER_FIRST_PICK);
                if (type != CVK_BF16 && problem.y.layout == in_layout) test_example(f, e, &problem, PEER_FASTEST);
            }
        }
    }
    EXPECT(f->ran > ran_before, "%s ran in no type or layout: %s", e->name, peer_last_error());
}

int main(void) {
    const peer_kind *kind = peer_kind_named(PEER);
    fixture f = {.is_gpu = kind->is_gpu};
    f.peer = open_or_skip(kind, &f.context);
    for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) test_every_storage(&f, &examples[i]);
    printf("ran %d examples and does not support %d\n", f.ran, f.unsupported);
    peer_close(f.peer);
    cvk_context_destroy(f.context);
    return test_result();
}
