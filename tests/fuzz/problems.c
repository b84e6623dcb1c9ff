/* Each line of the input is a problem, as words such as n=2 or input[1]=7, for which every plan is listed. So that most
 * changes leave it valid, c and k are those of one group, and pad_end grows until the filter fits. */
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
    uint32_t device; /* 0 is the CPU, and the rest are cards */
} trial;

/* A size, or a choice among `values` numbers. */
typedef struct {
    const char *name;
    size_t offset;
    int64_t values;
} field;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments name members
#define FIELD(name, values)                                                                                            \
    { #name, offsetof(trial, problem.name), values }
#define SIZE(name) FIELD(name, 0)
#define AXES(name) SIZE(name[0]), SIZE(name[1]), SIZE(name[2])
#define TENSOR(name)                                                                                                   \
    FIELD(name.type, CVK_I32 + 1), FIELD(name.layout, CVK_GNHWC + 1), AXES(name.strides), SIZE(name.strides[3]),       \
        SIZE(name.strides[4])
// NOLINTEND(bugprone-macro-parentheses)

enum { DEVICES = 4 };
static const cvk_gpu *const cards[DEVICES] = {NULL, &described_h100, &described_h100, &described_rtx3090};

static const field fields[] = {
    {"device", offsetof(trial, device), DEVICES},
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

static const trial plain = {.problem = {sizeof(cvk_problem), .rank = 2, .n = 1, .c = 1, .k = 1, .groups = 1,
                                        .input = {1, 1, 1}, .filter = {1, 1, 1}, .dilation = {1, 1, 1}},
                            .options.size = sizeof(cvk_plan_options)};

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

static cvk_context *context_for(size_t device) {
    static cvk_context *contexts[DEVICES];
    const cvk_context_options cpu = {sizeof cpu, .threads = 64, .device = "cpu", .cache_dir = ""};
    if (!contexts[device] && cards[device]) contexts[device] = planner_open(cards[device], "");
    if (!contexts[device]) REQUIRE_OK(cvk_context_create(&cpu, &contexts[device]));
    return contexts[device];
}

static bool read_request(trial given, cvk_request *request) {
    cvk_problem *p = &given.problem;
    for (int axis = 0; axis < 3; axis++) {
        const __int128 one = 1,
                       lacking = (p->filter[axis] - one) * p->dilation[axis] + 1 - p->input[axis] - p->pad_begin[axis];
        if (lacking > p->pad_end[axis] && lacking <= INT64_MAX) p->pad_end[axis] = (int64_t)lacking;
    }
    return given.device < DEVICES && !__builtin_mul_overflow(p->c, p->groups, &p->c) &&
           !__builtin_mul_overflow(p->k, p->groups, &p->k) &&
           cvk_read_request(context_for(given.device), p, &given.options, request) == CVK_OK;
}

static void list_plans(trial given) {
    cvk_request request;
    cvk_search search;
    if (!read_request(given, &request)) return;
    const cvk_status status = cvk_find_every_plan(&request, &search);
    INSIST(status == CVK_OK || status == CVK_UNSUPPORTED, "%s", cvk_last_error());
    for (int64_t i = 0; i < search.plan_count; i++) check_plan(cards[given.device], search.plans[i]);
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

/* Empty if the trial is refused before planning. */
static cvk_text identity(const trial *which) {
    cvk_request request;
    if (!read_request(*which, &request)) return (cvk_text){""};
    cvk_text key = cvk_request_key(&request);
    cvk_append(&key, " %u %u", which->device, which->options.flags);
    return key;
}

/* Planning is slow, so changes that are refused or have no effect are drawn again. */
static void change_a_field(trial *made, uint64_t *seed) {
    const cvk_text before = identity(made);
    for (int tries = 0; tries < 100; tries++) {
        const field *which = &fields[test_draw(seed, 0, CVK_COUNT(fields) - 1)];
        const int64_t value = which->values ? test_draw(seed, 0, which->values - 1) : draw_size(seed);
        trial changed = *made;
        set(&changed, which, test_draw(seed, 0, 4) ? value : get(&plain, which));
        const cvk_text after = identity(&changed);
        if (!*after.text || !strcmp(after.text, before.text)) continue;
        *made = changed;
        return;
    }
}

/* Takes one of the lines, and changes whole fields. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t room, unsigned first_seed) {
    uint64_t seed = first_seed;
    char *text = fuzz_text(data, bytes), *line = memrchr(text, '\n', test_draw(&seed, 0, (int64_t)bytes));
    line = line ? line + 1 : text;
    trial made = parse(strsep(&line, "\n"));
    free(text);
    for (int64_t changes = test_draw(&seed, 1, 4); changes; changes--) change_a_field(&made, &seed);
    cvk_text words = {""};
    for (const field *which = fields; which < fields + CVK_COUNT(fields); which++)
        if (get(&made, which) != get(&plain, which))
            cvk_append(&words, "%s%s=%" PRId64, *words.text ? " " : "", which->name, get(&made, which));
    bytes = strnlen(words.text, room);
    memcpy(data, words.text, bytes);
    return bytes;
}
