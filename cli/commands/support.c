/* Asks the planner for every family on every kind of layer, type and layout, and prints the answers in short. */
#include "commands/commands.h"

#include "run/trial.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    int64_t rank, filter, stride, dilation;
    bool is_depthwise;
} layer;

static const layer layers[] = {
    {"3x3", 2, 3, 1, 1, false},     {"1x1", 2, 1, 1, 1, false}, {"strided", 2, 3, 2, 1, false},
    {"dilated", 2, 3, 1, 2, false}, {"5x5", 2, 5, 1, 1, false}, {"depthwise", 2, 3, 1, 1, true},
    {"1D", 1, 3, 1, 1, false},      {"3D", 3, 3, 1, 1, false},
};

enum { BATCH = 2, CHANNELS = 32, SIDE = 12 };

/* The answers for one family form a cube, and each cell of its row speaks for a slice. */
enum { LAYER, TYPE, LAYOUT, AXES };

typedef struct {
    int at[AXES];
    int reason; /* from 1; 0 if it runs */
} answer;

typedef struct {
    cvk_context *context;
    answer *answers;
    size_t answer_count;
    bool ever_runs[AXES][MAX_LIST];
    struct {
        char *text;
        int footnote; /* from 1; 0 until it is cited */
    } * reasons;
    size_t reason_count;
    int footnote_count;
} survey;

static cvk_problem problem_at(int32_t operation, const int at[AXES]) {
    const layer *kind = &layers[at[LAYER]];
    conv_case item = {
        .shape = {.size = sizeof item.shape, .rank = kind->rank, .n = BATCH, .c = CHANNELS, .k = CHANNELS},
        .aspects = {uniform_choice(operation), choice_at(ASPECT_TYPE, at[TYPE]), choice_at(ASPECT_LAYOUT, at[LAYOUT])}};
    cvk_problem *shape = &item.shape;
    shape->groups = kind->is_depthwise ? CHANNELS : 1;
    for (int axis = 0; axis < kind->rank; axis++) {
        shape->input[axis] = SIDE;
        shape->filter[axis] = kind->filter;
        shape->stride[axis] = kind->stride;
        shape->dilation[axis] = kind->dilation;
        shape->pad_begin[axis] = shape->pad_end[axis] = kind->filter / 2 * kind->dilation;
    }
    settle_matrix_layout(&item);
    return case_problem(&item);
}

static int find_reason(survey *found, const char *text) {
    for (size_t i = 0; i < found->reason_count; i++)
        if (strcmp(found->reasons[i].text, text) == 0) return (int)i + 1;
    found->reasons = grow(found->reasons, found->reason_count, sizeof *found->reasons);
    found->reasons[found->reason_count].text = must(strdup(text));
    found->reasons[found->reason_count].footnote = 0;
    return (int)++found->reason_count;
}

static bool ask(survey *found, int32_t operation, const char *family, answer point) {
    const cvk_problem problem = problem_at(operation, point.at);
    const cvk_plan_options request = {.size = sizeof request, .algorithm = family};
    const cvk_status status = probe_plan(found->context, &problem, &request, &(uint64_t){0});
    if (status != CVK_OK && status != CVK_UNSUPPORTED) {
        complain("cannot list the plans of %s: %s", family, cvk_last_error());
        return false;
    }
    if (status != CVK_OK) point.reason = find_reason(found, cvk_last_error());
    for (int axis = 0; axis < AXES; axis++) found->ever_runs[axis][point.at[axis]] |= !point.reason;
    found->answers = grow(found->answers, found->answer_count, sizeof point);
    found->answers[found->answer_count++] = point;
    return true;
}

static bool ask_everything(survey *found, int32_t operation, const char *family) {
    found->answer_count = 0;
    memset(found->ever_runs, 0, sizeof found->ever_runs);
    for (int kind = 0; kind < COUNT_OF(layers); kind++)
        for (int type = 0; choice_at(ASPECT_TYPE, type).given; type++)
            for (int layout = 0; choice_at(ASPECT_LAYOUT, layout).given; layout++)
                if (!ask(found, operation, family, (answer){.at = {kind, type, layout}})) return false;
    return true;
}

static void cite(survey *found, int reason, message *marks) {
    int *footnote = &found->reasons[reason - 1].footnote;
    if (!*footnote) *footnote = ++found->footnote_count;
    message mark = {""};
    append(&mark, "[^%d]", *footnote);
    if (!strstr(marks->text, mark.text)) append(marks, "%s", mark.text);
}

/* Adds the slice's reasons, but not those that another cell explains: a type that never runs, say. */
static void cite_slice(survey *found, int axis, int index, message *marks) {
    for (const answer *point = found->answers; point < found->answers + found->answer_count; point++) {
        bool is_own = point->reason && point->at[axis] == index;
        for (int other = 0; other < AXES; other++) is_own &= other == axis || found->ever_runs[other][point->at[other]];
        if (is_own) cite(found, point->reason, marks);
    }
}

static void print_layer_cell(survey *found, int kind) {
    message marks = {""};
    cite_slice(found, LAYER, kind, &marks);
    const bool runs = found->ever_runs[LAYER][kind];
    if (!runs && !*marks.text) cite(found, found->answers[0].reason, &marks); /* the family runs nothing */
    printf(" %s%s |", !runs ? "no" : *marks.text ? "some" : "yes", marks.text);
}

static void print_aspect_cell(survey *found, int axis, aspect which) {
    message missing = {""}, marks = {""};
    bool any_runs = false;
    choice value;
    for (int i = 0; (value = choice_at(which, i)).given; i++) {
        any_runs |= found->ever_runs[axis][i];
        if (found->ever_runs[axis][i]) continue;
        append(&missing, "%s%s", *missing.text ? ", " : " but ", choice_text(which, value).text);
        cite_slice(found, axis, i, &marks);
    }
    printf(" %s%s%s |", any_runs ? "all" : "none", any_runs ? missing.text : "", marks.text);
}

static bool print_operation(survey *found, int32_t operation) {
    printf("\n### %s\n\n| Family |", choice_text(ASPECT_OP, uniform_choice(operation)).text);
    for (int kind = 0; kind < COUNT_OF(layers); kind++) printf(" %s |", layers[kind].name);
    fputs(" Types | Layouts |\n|", stdout);
    for (int cell = 0; cell < COUNT_OF(layers) + 3; cell++) fputs(" --- |", stdout);
    putchar('\n');
    const word_list families = families_of(operation);
    for (int i = 0; i < families.count; i++) {
        if (!ask_everything(found, operation, families.items[i])) return false;
        printf("| `%s` |", families.items[i]);
        for (int kind = 0; kind < COUNT_OF(layers); kind++) print_layer_cell(found, kind);
        print_aspect_cell(found, TYPE, ASPECT_TYPE);
        print_aspect_cell(found, LAYOUT, ASPECT_LAYOUT);
        putchar('\n');
    }
    return true;
}

static void print_footnotes(const survey *found) {
    if (found->footnote_count) putchar('\n');
    for (int footnote = 1; footnote <= found->footnote_count; footnote++)
        for (size_t i = 0; i < found->reason_count; i++)
            if (found->reasons[i].footnote == footnote) printf("[^%d]: %s\n", footnote, found->reasons[i].text);
}

int support_command(const options *settings) {
    device target;
    const int status = open_chosen_device(settings, &target);
    if (status != EXIT_SUCCESS) return status;
    survey found = {.context = target.context};
    printf("## What runs on `%s`\n", target.info.device);
    bool listed = true;
    for (int32_t operation = CVK_FORWARD; listed && operation <= CVK_COL2IM; operation++)
        listed = print_operation(&found, operation);
    print_footnotes(&found);
    for (size_t i = 0; i < found.reason_count; i++) free(found.reasons[i].text);
    free(found.reasons);
    free(found.answers);
    cvk_context_destroy(target.context);
    return listed ? EXIT_SUCCESS : EXIT_FAILURE;
}
