/* Each line of the input is a problem, as words such as n=2 or input[1]=7, for which every plan is listed. An absent
 * size is 1, and any other field 0. c and k are those of one group, so that most changes leave a problem valid. */
#include <inttypes.h>
#include <math.h>

#include "api/request.h"
#include "core/arithmetic.h"
#include "cuda/described.h"
#include "harness.h"
#include "planner.h"

typedef struct {
    cvk_problem problem;
    cvk_plan_options options;
    int32_t device; /* 0 is the CPU, and the rest are cards */
} trial;

/* A size, or a choice among `values` numbers. */
typedef struct {
    const char *name;
    size_t offset;
    int64_t values;
} field;

#define FIELD(name, values)                                                                                            \
    { #name, offsetof(trial, problem.name), values }
#define SIZE(name) FIELD(name, 0)
#define AXES(name) SIZE(name[0]), SIZE(name[1]), SIZE(name[2])
#define TENSOR(name)                                                                                                   \
    FIELD(name.type, CVK_I32 + 1), FIELD(name.layout, CVK_GNHWC + 1), AXES(name.strides), SIZE(name.strides[3]),       \
        SIZE(name.strides[4])

static const cvk_gpu *const cards[] = {NULL, &described_h100, &described_h100, &described_rtx3090};

static const field fields[] = {
    {"device", offsetof(trial, device), CVK_COUNT(cards)},
    FIELD(operation, CVK_COL2IM + 1),
    FIELD(rank, 4),
    SIZE(n),
    SIZE(c),
    SIZE(k),
    SIZE(groups),
    AXES(input),
    AXES(filter),
    AXES(stride),
    AXES(dilation),
    AXES(pad_begin),
    AXES(pad_end),
    TENSOR(x),
    TENSOR(w),
    TENSOR(y),
    FIELD(features, 2L * CVK_FILTER_PER_SAMPLE),
    FIELD(bias_type, CVK_I32 + 1),
    FIELD(activation, CVK_GELU + 1),
    {"flags", offsetof(trial, options.flags), CVK_IGNORE_STORED},
    {"workspace_limit", offsetof(trial, options.workspace_limit), 0},
};

static const trial plain = {
    {sizeof(cvk_problem), .rank = 2, .n = 1, .c = 1, .k = 1, .groups = 1, .input = {1, 1, 1}, .filter = {1, 1, 1}},
    {.size = sizeof(cvk_plan_options)}};

/* A choice is kept in a field's first four bytes, which are its lowest. */
static size_t field_bytes(const field *which) { return which->values ? sizeof(int32_t) : sizeof(int64_t); }

static void set(trial *to, const field *which, int64_t value) {
    memcpy((char *)to + which->offset, &value, field_bytes(which));
}

static int64_t get(const trial *from, const field *which) {
    int64_t value = 0;
    memcpy(&value, (const char *)from + which->offset, field_bytes(which));
    return value;
}

static trial parse(char *line) {
    trial made = plain;
    for (char *value; (value = strsep(&line, " "));) {
        const char *name = strsep(&value, "=");
        for (const field *which = fields; value && which < fields + CVK_COUNT(fields); which++)
            if (!strcmp(name, which->name)) set(&made, which, strtoll(value, NULL, 10));
    }
    return made;
}

static void check_plan(const cvk_gpu *gpu, const cvk_plan *plan) {
    INSIST(plan->workspace_bytes >= 0 && plan->packed_bytes >= 0 && plan->seconds >= 0 && isfinite(plan->seconds), "%s",
           plan->recipe);
    for (const cvk_step *step = plan->steps; gpu && step < plan->steps + plan->step_count; step++) {
        static cvk_program program;
        cvk_launch launch;
        cvk_gpu_configure(gpu, step, &program, &launch);
        INSIST(described_launch_fits(gpu, &launch), "%s.cu in %s", program.name, plan->recipe);
    }
}

static void list_plans(trial given) {
    static cvk_context *contexts[CVK_COUNT(cards)];
    const size_t device = (size_t)given.device % CVK_COUNT(cards);
    const cvk_context_options cpu = {sizeof cpu, .threads = 64, .device = "cpu", .cache_dir = ""};
    if (!contexts[device] && cards[device]) contexts[device] = planner_open(cards[device], "");
    if (!contexts[device]) REQUIRE_OK(cvk_context_create(&cpu, &contexts[device]));

    cvk_problem *problem = &given.problem;
    if (__builtin_mul_overflow(problem->c, problem->groups, &problem->c) ||
        __builtin_mul_overflow(problem->k, problem->groups, &problem->k))
        return;
    cvk_request request;
    cvk_search search;
    if (cvk_read_request(contexts[device], problem, &given.options, &request) != CVK_OK) return;
    const cvk_status status = cvk_find_every_plan(&request, &search);
    INSIST(status == CVK_OK || status == CVK_UNSUPPORTED, "%s", cvk_last_error());
    for (int64_t i = 0; i < search.plan_count; i++) check_plan(cards[device], search.plans[i]);
    cvk_search_release(&search);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    char *text = fuzz_text(data, bytes), *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (*line && *line != '#') list_plans(parse(line));
    free(text);
    return 0;
}

/* Small, or near a small multiple of a power of two. */
static int64_t draw_size(uint64_t *seed) {
    if (!test_draw(seed, 0, 2)) return test_draw(seed, 0, 9);
    const int64_t bits = test_draw(seed, 0, 1) ? test_draw(seed, 3, 32) : test_draw(seed, 3, 60);
    const int64_t round = (test_draw(seed, 0, 3) ? 1 : test_draw(seed, 3, 7)) << bits;
    return test_draw(seed, 0, 1) ? round : round + test_draw(seed, -2, 1);
}

/* Takes one of the lines, and changes whole fields. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned first_seed) {
    uint64_t seed = first_seed;
    char *text = fuzz_text(data, bytes), *line = memrchr(text, '\n', test_draw(&seed, 0, (int64_t)bytes));
    line = line ? line + 1 : text;
    trial made = parse(strsep(&line, "\n"));
    free(text);
    for (int64_t changes = test_draw(&seed, 1, 4); changes; changes--) {
        const field *which = &fields[test_draw(&seed, 0, CVK_COUNT(fields) - 1)];
        const int64_t value = which->values ? test_draw(&seed, 0, which->values - 1) : draw_size(&seed);
        set(&made, which, test_draw(&seed, 0, 4) ? value : get(&plain, which));
    }
    cvk_text words = {""};
    for (const field *which = fields; which < fields + CVK_COUNT(fields); which++)
        if (get(&made, which) != get(&plain, which))
            cvk_append(&words, "%s%s=%" PRId64, *words.text ? " " : "", which->name, get(&made, which));
    bytes = strnlen(words.text, room);
    memcpy(data, words.text, bytes);
    return bytes;
}
