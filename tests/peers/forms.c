/* Puts the peer named PEER through the checker and the clock in each type and layout: its first pick, its fastest plan
 * and every namesake. It prints what ran, as that differs between processors and releases. An argument keeps
 * only the forms whose names hold it. */
#include "check/check.h"
#include "opening.h"
#include "run/buffers.h"

enum { ON_CPU = 1, ON_GPU = 2, ON_BOTH = 3, SEED = 1 };

/* The checker's bound is for sums in full f32. A peer's Winograd or FFT is within this many of it, and TF32 is not. */
static const double FULL_F32_ERROR = 25;

static const cvk_problem square = {
    .rank = 2, .n = 4, .c = 32, .k = 64, .input = {9, 10}, .filter = {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}};
static const cvk_problem grouped = {
    .rank = 2, .n = 2, .c = 64, .k = 128, .groups = 2, .input = {7, 6}, .filter = {3, 2}, .stride = {2, 1}};
static const cvk_problem depthwise = {
    .rank = 2, .n = 2, .c = 32, .k = 32, .groups = 32, .input = {7, 6}, .filter = {3, 3}};
static const cvk_problem line = {
    .rank = 1, .n = 2, .c = 32, .k = 32, .input = {20}, .filter = {5}, .pad_begin = {2}, .pad_end = {2}};
static const cvk_problem cube = {
    .rank = 3, .n = 2, .c = 8, .k = 12, .groups = 2, .input = {4, 5, 6}, .filter = {2, 3, 3}};
static const cvk_problem idle_pad = {
    .rank = 2, .n = 2, .c = 4, .k = 8, .input = {7, 7}, .filter = {3, 3}, .stride = {2, 2}, .pad_end = {1, 0}};
static const cvk_problem uneven = {
    .rank = 2, .n = 2, .c = 4, .k = 8, .input = {7, 7}, .filter = {3, 3}, .pad_end = {1, 0}};

typedef struct {
    const char *name;
    const cvk_problem *problem;
    int32_t types[3], layouts[3]; /* of x, w and y; 0 is the default */
    int runs_on;                  /* where it must have a plan */
    uint32_t features;
    const char *refusal; /* part of the reason that the other devices must give; NULL if they may run it */
} form;

static const form forms[] = {
    {"f32 nchw", &square, {CVK_F32}, {CVK_NCHW}, ON_BOTH, 0, NULL},
    {"f32 nhwc", &square, {CVK_F32}, {CVK_NHWC}, ON_BOTH, 0, NULL},
    {"f32 mixed", &square, {CVK_F32}, {CVK_NHWC, CVK_NCHW, CVK_NCHW}, ON_CPU, 0, NULL},
    {"f32 1D", &line, {CVK_F32}, {CVK_NCHW}, ON_BOTH, 0, NULL},
    {"f32 3D", &cube, {CVK_F32}, {CVK_NCHW}, ON_BOTH, 0, NULL},
    {"f32 groups", &grouped, {CVK_F32}, {CVK_NCHW}, ON_BOTH, 0, NULL},
    {"f32 idle pad", &idle_pad, {CVK_F32}, {CVK_NCHW}, ON_BOTH, 0, NULL},
    {"f32 uneven pad", &uneven, {CVK_F32}, {CVK_NCHW}, ON_CPU, 0, NULL},
    {"f32 gnhwc", &square, {CVK_F32}, {CVK_GNHWC}, ON_BOTH, 0, NULL},
    {"f32 gnhwc groups", &grouped, {CVK_F32}, {CVK_GNHWC}, ON_CPU, 0, "GNHWC"},
    {"f32 gnhwc 3D", &cube, {CVK_F32}, {CVK_GNHWC}, ON_CPU, 0, "GNHWC"},
    {"f32 by 4", &grouped, {CVK_F32}, {CVK_NCHW_VECT_C4}, ON_CPU, 0, "NCHW_VECT_C"},
    {"f32 by 32", &line, {CVK_F32}, {CVK_NCHW_VECT_C32}, ON_CPU, 0, "NCHW_VECT_C"},
    {"tf32", &square, {CVK_TF32}, {CVK_NHWC}, ON_BOTH, 0, NULL},
    {"f64", &square, {CVK_F64}, {CVK_NCHW}, ON_GPU, 0, "f64"},
    {"f16", &square, {CVK_F16}, {CVK_NHWC}, ON_GPU, 0, NULL},
    {"bf16", &square, {CVK_BF16}, {CVK_NCHW}, 0, 0, NULL},
    {"i8", &square, {CVK_I8}, {CVK_NHWC}, ON_GPU, 0, NULL},
    {"i8 scaled", &square, {CVK_I8}, {CVK_NHWC}, ON_GPU, CVK_SCALE, NULL},
    {"i8 to i32", &square, {CVK_I8, CVK_I8, CVK_I32}, {CVK_NHWC}, 0, 0, NULL},
    {"i8 to f32", &square, {CVK_I8, CVK_I8, CVK_F32}, {CVK_NHWC}, ON_GPU, CVK_SCALE, NULL},
    {"u8 to i8", &square, {CVK_U8, 0, CVK_I8}, {CVK_NHWC}, 0, CVK_SCALE, NULL},
    {"i8 gnhwc", &grouped, {CVK_I8}, {CVK_GNHWC}, 0, CVK_SCALE, NULL},
    {"i8 by 4", &square, {CVK_I8}, {CVK_NCHW_VECT_C4}, 0, 0, NULL},
    {"i8 by 4 scaled", &square, {CVK_I8}, {CVK_NCHW_VECT_C4}, ON_GPU, CVK_SCALE, NULL},
    {"i8 by 32", &square, {CVK_I8}, {CVK_NCHW_VECT_C32}, 0, 0, NULL},
    {"i8 by 32 scaled", &square, {CVK_I8}, {CVK_NCHW_VECT_C32}, ON_GPU, CVK_SCALE, NULL},
    /* On a CPU the 8-bit forms above need VNNI, and these do not. */
    {"u8 depthwise to i32", &depthwise, {CVK_U8, CVK_I8, CVK_I32}, {CVK_NHWC}, ON_CPU, 0, "i32 results"},
    {"u8 depthwise by 32",
     &depthwise,
     {CVK_U8, 0, CVK_I8},
     {CVK_NCHW_VECT_C32, CVK_NHWC},
     ON_CPU,
     CVK_SCALE,
     "NCHW_VECT_C"},
    {"u8 depthwise", &depthwise, {CVK_U8, 0, CVK_F32}, {CVK_GNHWC}, ON_CPU, CVK_SCALE, "GNHWC"},
    {"i8 part of a block", &idle_pad, {CVK_I8}, {CVK_NCHW_VECT_C32}, 0, 0, "multiple of 32"},
    {"i32", &square, {CVK_I32}, {CVK_NHWC}, 0, 0, "i8 filters"},
};

enum {
    ADDS = CVK_BIAS | CVK_RESIDUAL,
    QUANTISED = CVK_SCALE | CVK_BIAS,
    SCALED_ADDS = ADDS | CVK_SCALE | CVK_RESIDUAL_SCALE | CVK_OUTPUT_SCALE,
    EVERY_TERM = SCALED_ADDS | CVK_CHANNEL_SCALES,
    ZERO_POINTS = CVK_X_ZERO_POINT | CVK_Y_ZERO_POINT
};

static const struct {
    form form;
    int32_t activation;
    const char *manner; /* how cuDNN's recipe must start; NULL if either may */
} fused_forms[] = {
    {{"fused f32 nchw", &square, {CVK_F32}, {CVK_NCHW}, ON_BOTH, ADDS, NULL}, CVK_RELU, "fused"},
    {{"fused f32 scales", &line, {CVK_F32}, {CVK_NHWC}, ON_BOTH, SCALED_ADDS, NULL}, CVK_RELU, "fused"},
    {{"fused f32 bias", &cube, {CVK_F32}, {CVK_NCHW}, ON_BOTH, CVK_BIAS, NULL}, CVK_IDENTITY, "fused"},
    {{"fused f32 clamp", &grouped, {CVK_F32}, {CVK_NHWC}, ON_BOTH, CVK_CHANNEL_SCALES, NULL}, CVK_CLAMP, NULL},
    {{"fused f32 hswish", &square, {CVK_F32}, {CVK_NCHW}, ON_BOTH, EVERY_TERM, NULL}, CVK_HSWISH, "separate"},
    {{"fused f32 silu", &depthwise, {CVK_F32}, {CVK_NHWC}, ON_BOTH, ADDS, NULL}, CVK_SILU, NULL},
    {{"fused f32 gelu", &grouped, {CVK_F32}, {CVK_GNHWC}, ON_CPU, ADDS, "GNHWC"}, CVK_GELU, NULL},
    {{"fused f32 per sample", &square, {CVK_F32}, {CVK_NCHW}, ON_BOTH, CVK_FILTER_PER_SAMPLE, NULL}, CVK_RELU, "fused"},
    {{"fused f64", &square, {CVK_F64}, {CVK_NCHW}, ON_GPU, SCALED_ADDS, "f64"}, CVK_RELU, "fused"},
    {{"fused f16", &square, {CVK_F16}, {CVK_NHWC}, ON_GPU, ADDS, NULL}, CVK_RELU, "fused"},
    {{"fused bf16 gelu", &square, {CVK_BF16}, {CVK_NHWC}, 0, EVERY_TERM, NULL}, CVK_GELU, "fused"},
    {{"fused i8", &square, {CVK_I8}, {CVK_NHWC}, ON_GPU, QUANTISED, NULL}, CVK_RELU, "fused"},
    {{"fused i8 channels", &square, {CVK_I8}, {CVK_NHWC}, ON_GPU, EVERY_TERM, NULL}, CVK_RELU, "fused"},
    {{"fused i8 hswish", &square, {CVK_I8}, {CVK_NHWC}, ON_GPU, SCALED_ADDS, NULL}, CVK_HSWISH, "fused"},
    {{"fused i8 by 4", &square, {CVK_I8}, {CVK_NCHW_VECT_C4}, ON_GPU, QUANTISED | CVK_FILTER_PER_SAMPLE, NULL},
     CVK_RELU,
     "fused"},
    {{"fused i8 by 32", &square, {CVK_I8}, {CVK_NCHW_VECT_C32}, ON_GPU, SCALED_ADDS, NULL}, CVK_RELU, "fused"},
    {{"fused u8 depthwise", &depthwise, {CVK_U8}, {CVK_NHWC}, ON_CPU, EVERY_TERM | ZERO_POINTS, "zero points"},
     CVK_SILU,
     NULL},
    {{"fused u8 zero points", &square, {CVK_U8}, {CVK_NHWC}, 0, QUANTISED | ZERO_POINTS, NULL}, CVK_RELU, NULL},
};

typedef struct {
    cvk_context *context;
    peer_library *peer;
    int device;
    const form *form;
    int32_t activation;
    const char *manner;
    cvk_problem problem;
    peer_buffers buffers;
    checker *checker;
    const peer_plan *plan;
    peer_buffers timed; /* the buffers, with the plan's workspace and filter */
} fixture;

static const char *launch_for_checker(void *user, const check_buffers *given) {
    const peer_plan *plan = ((fixture *)user)->plan;
    const peer_buffers buffers = peer_buffers_of(given);
    return peer_load_epilogue(plan, &buffers) == CVK_OK && peer_launch(plan, &buffers, NULL) == CVK_OK
               ? NULL
               : peer_last_error();
}

static const char *pack(void *user, const void *filter, void *packed) {
    return !packed || peer_pack_filter(((fixture *)user)->plan, filter, packed) == CVK_OK ? NULL : peer_last_error();
}

static cvk_status launch_for_clock(void *user, int32_t set, void *stream) {
    (void)set;
    const fixture *f = user;
    return peer_launch(f->plan, &f->timed, stream);
}

static void *allocate(const fixture *f, uint64_t bytes) {
    void *memory;
    REQUIRE_OK(cvk_alloc(f->context, bytes, &memory));
    return memory;
}

/* A GPU's clock captures the calls in a graph. */
static void expect_timeable(fixture *f) {
    void *packed = allocate(f, f->plan->packed_filter_bytes);
    EXPECT(!pack(f, f->buffers.b, packed), "%s", peer_last_error());
    f->timed = f->buffers;
    f->timed.scale *= 2; /* a plan outlasts a change of scale */
    EXPECT(peer_load_epilogue(f->plan, &f->timed) == CVK_OK, "%s", peer_last_error());
    if (packed) f->timed.b = packed;
    f->timed.workspace = allocate(f, f->plan->workspace_bytes);
    cvk_timing job = {.size = sizeof job, .launch = launch_for_clock, .user = f};
    EXPECT(cvk_time(f->context, 1, &(cvk_timing *){&job}, 1) == CVK_OK && job.seconds > 0, "%s by %s: %s; %s",
           f->form->name, f->plan->recipe, cvk_last_error(), peer_last_error());
    cvk_free(f->context, f->timed.workspace);
    cvk_free(f->context, packed);
}

static void expect_right(fixture *f) {
    const check_subject subject = {.launch = launch_for_checker,
                                   .prepare_filter = pack,
                                   .user = f,
                                   .workspace_bytes = f->plan->workspace_bytes,
                                   .packed_filter_bytes = f->plan->packed_filter_bytes,
                                   .is_peer = true};
    const bool per_sample = f->problem.features & CVK_FILTER_PER_SAMPLE;
    EXPECT(f->plan->output == (per_sample ? PEER_SHARED_FILTER_RESULT : PEER_RESULT), "%s", f->form->name);
    const check_result result = check_run(f->checker, &subject);
    EXPECT(result.status == CHECK_OK, "%s by %s: %s", f->form->name, f->plan->recipe, result.note);
    if (f->problem.x.type == CVK_F32)
        EXPECT(result.error < FULL_F32_ERROR, "%s by %s errs by %g", f->form->name, f->plan->recipe, result.error);
    if (f->device == ON_GPU) expect_timeable(f);
}

static void test_namesake(fixture *f, peer_search *search, const char *family) {
    uint64_t bytes = 0;
    const cvk_status sized = peer_namesake_workspace(f->peer, &f->problem, family, &bytes);
    const cvk_status status = peer_choose_namesake(search, family, &f->plan);
    if (status == CVK_OK) {
        printf(" %s", family);
        EXPECT(sized == CVK_OK && bytes == f->plan->workspace_bytes, "%s: %s has two sizes", f->form->name, family);
        expect_right(f);
        return;
    }
    const bool exists = peer_has_namesake(f->peer, f->problem.operation, family);
    const bool must_run = exists && !f->form->features && f->form->runs_on & f->device &&
                          f->problem.x.type == CVK_F32 && f->problem.x.layout == CVK_NCHW &&
                          strcmp(family, "implicit_gemm") == 0;
    EXPECT(status == CVK_UNSUPPORTED && !must_run, "%s by %s: %s", f->form->name, family, peer_last_error());
    if (exists && (sized == CVK_OK || f->form == forms)) printf(" [%.160s]", peer_last_error());
}

static void test_search(fixture *f) {
    const peer_request request = {.problem = &f->problem, .buffer_sets = 1, .buffers = &f->buffers};
    peer_search *search;
    cvk_status status = peer_search_create(f->peer, &request, &search);
    /* A search takes seconds, so it is spent where the candidates differ most. */
    const bool searches = f->form == forms || (f->problem.operation == CVK_FORWARD && f->problem.x.type != CVK_F32);
    const peer_choice last = searches ? PEER_FASTEST : PEER_FIRST_PICK;
    for (peer_choice pick = PEER_FIRST_PICK; status == CVK_OK && pick <= last; pick++) {
        status = peer_choose(search, pick, &f->plan);
        if (status != CVK_OK) break;
        printf(" %.48s,", f->plan->recipe);
        if (f->manner && f->device == ON_GPU)
            EXPECT(strstr(f->plan->recipe, f->manner) == f->plan->recipe, "%s", f->plan->recipe);
        expect_right(f);
    }
    if (status != CVK_OK) printf(" [%.160s]", peer_last_error());
    const form *stated = f->form;
    if (stated->runs_on & f->device)
        EXPECT(status == CVK_OK, "%s: %s", stated->name, peer_last_error());
    else if (stated->refusal)
        EXPECT(status == CVK_UNSUPPORTED && strstr(peer_last_error(), stated->refusal), "%s", stated->name);
    else
        EXPECT(status == CVK_OK || status == CVK_UNSUPPORTED, "%s: %s", stated->name, peer_last_error());
    const char *family;
    for (int i = 0; search && (family = cvk_algorithm_name(f->problem.operation, i)); i++)
        test_namesake(f, search, family);
    peer_search_destroy(search);
}

static void *make_tensor(const fixture *f, check_role role) {
    const check_tensor tensor = check_tensor_of(f->problem.operation, role);
    void *memory = allocate(f, check_tensor_bytes(&f->problem, tensor));
    if (!memory) return NULL;
    const check_result filled = check_fill_random(f->context, &f->problem, tensor, SEED, memory);
    EXPECT(filled.status == CHECK_OK, "%s", filled.note);
    return memory;
}

static void test_form(fixture *f, const form *stated, int32_t operation) {
    f->form = stated;
    cvk_problem *p = &f->problem;
    *p = *stated->problem;
    p->size = sizeof *p;
    p->operation = operation;
    p->features = stated->features;
    p->activation = f->activation;
    if (p->activation == CVK_CLAMP) p->clamp[0] = -0.25, p->clamp[1] = 0.5;
    cvk_tensor *const tensors[] = {&p->x, &p->w, &p->y};
    for (int i = 0; i < 3; i++) *tensors[i] = (cvk_tensor){.type = stated->types[i], .layout = stated->layouts[i]};
    check_result failure;
    cvk_problem shared = *p; /* which is what a peer runs */
    shared.features &= ~(uint32_t)CVK_FILTER_PER_SAMPLE;
    f->checker = check_create(f->context, &shared, SEED, &failure);
    if (!EXPECT(f->checker, "%s: %s", stated->name, failure.note)) return;
    check_buffers data = check_scalars(p, SEED);
    data.a = make_tensor(f, CHECK_A);
    data.b = make_tensor(f, CHECK_B);
    data.out = make_tensor(f, CHECK_OUT);
    data.bias = make_tensor(f, CHECK_BIAS);
    data.channel_scales = make_tensor(f, CHECK_CHANNEL_SCALES);
    data.residual = make_tensor(f, CHECK_RESIDUAL);
    f->buffers = peer_buffers_of(&data);
    printf("%s, %s:", stated->name, (const char *[]){"y", "dx", "dw"}[operation]);
    test_search(f);
    printf("\n");
    fflush(stdout);
    const void *const made[] = {data.a, data.b, data.out, data.bias, data.channel_scales, data.residual};
    for (size_t i = 0; i < sizeof made / sizeof *made; i++) cvk_free(f->context, (void *)made[i]);
    check_destroy(f->checker);
}

int main(int argc, char **argv) {
    const char *wanted = argc > 1 ? argv[1] : "";
    fixture f = {.device = peer_kind_named(PEER)->is_gpu ? ON_GPU : ON_CPU};
    f.peer = open_or_skip(peer_kind_named(PEER), &f.context);
    for (const form *next = forms; next < forms + sizeof forms / sizeof *forms; next++) {
        if (!strstr(next->name, wanted)) continue;
        const int32_t type = next->types[0];
        const int32_t last = type == CVK_I8 || type == CVK_U8 || type == CVK_I32 ? CVK_FORWARD : CVK_BACKWARD_FILTER;
        for (int32_t operation = CVK_FORWARD; operation <= last; operation++) test_form(&f, next, operation);
    }
    for (size_t i = 0; i < sizeof fused_forms / sizeof *fused_forms; i++) {
        f.activation = fused_forms[i].activation;
        f.manner = fused_forms[i].manner;
        if (strstr(fused_forms[i].form.name, wanted)) test_form(&f, &fused_forms[i].form, CVK_FORWARD);
    }
    peer_close(f.peer);
    cvk_context_destroy(f.context);
    return test_result();
}
