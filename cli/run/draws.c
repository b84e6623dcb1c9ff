#include "run/draws.h"

#include "run/recipes.h"

#include <inttypes.h>
#include <string.h>

enum {
    ATTEMPTS = 200,      /* at an operation, a family and a kernel that the options allow */
    SHAPE_ATTEMPTS = 16, /* at a problem that those take */
    SIZE_ATTEMPTS = 24,  /* at other sizes that a recipe fits */
    LARGER = 8           /* one draw in so many may be so many times as large */
};

typedef struct {
    int64_t most_products;
    int neighbours;
    int rivals; /* problems that compete for a draw, so that kinds of kernel which take few problems come up too */
} effort;

/* A CPU's time goes into the reference, and a GPU's into compiling. */
static effort effort_of(const session *run) {
    return run->device.info.is_gpu ? (effort){8 << 20, GPU_NEIGHBOURS, 64} : (effort){1 << 19, 1, 4};
}

/* The two families that have most kinds of kernel. */
static const char main_families[] = "implicit_gemm,direct";

/* ---- The problem ---- */

static choice pick_listed(const options *settings, aspect which, check_dice *dice) {
    const choice_list *listed = &settings->aspects[which];
    return listed->count ? listed->items[check_roll(dice, 0, listed->count - 1)] : (choice){0};
}

static check_draw_limits draw_limits(const session *run, check_dice *dice) {
    static const int32_t operations[] = {
        CVK_FORWARD,         CVK_FORWARD,         CVK_FORWARD,         CVK_FORWARD,
        CVK_FORWARD,         CVK_FORWARD,         CVK_BACKWARD_DATA,   CVK_BACKWARD_DATA,
        CVK_BACKWARD_DATA,   CVK_BACKWARD_DATA,   CVK_BACKWARD_FILTER, CVK_BACKWARD_FILTER,
        CVK_BACKWARD_FILTER, CVK_BACKWARD_FILTER, CVK_IM2COL,          CVK_COL2IM};
    const options *settings = run->settings;
    check_draw_limits limits = {.operation = operations[check_roll(dice, 0, COUNT_OF(operations) - 1)],
                                .most_products = effort_of(run).most_products,
                                .favours_16_bits = run->device.info.is_gpu,
                                .batch = (int64_t)settings->batch};
    if (check_one_in(dice, LARGER)) limits.most_products *= LARGER;
    conv_case named = {0};
    for (aspect which = 0; which < ASPECT_COUNT; which++) named.aspects[which] = pick_listed(settings, which, dice);
    if (named.aspects[ASPECT_OP].given || settings->fused) limits.operation = named.aspects[ASPECT_OP].values[0];
    named.aspects[ASPECT_OP] = uniform_choice(limits.operation);
    settle_matrix_layout(&named);
    memcpy(limits.types, named.aspects[ASPECT_TYPE].values, sizeof limits.types);
    memcpy(limits.layouts, named.aspects[ASPECT_LAYOUT].values, sizeof limits.layouts);
    while (settings->ranks && !(settings->ranks >> limits.rank & 1)) limits.rank = check_roll(dice, 1, 3);
    return limits;
}

static uint64_t roll_seed(check_dice *dice) { return check_hash(dice->key, dice->used++); }

static sketch draw_sketch(const session *run, const check_draw_limits *limits, check_dice *dice) {
    const options *settings = run->settings;
    sketch made = {.limits = *limits};
    made.problem = check_draw_problem(&made.limits, roll_seed(dice));
    if (made.problem.operation == CVK_FORWARD && !settings->names_epilogue && check_one_in(dice, 2))
        check_draw_epilogue(roll_seed(dice), &made.problem);
    /* Strides that were drawn for one filter have no room for more. */
    if (fusion_features(settings->fused) & CVK_FILTER_PER_SAMPLE && made.problem.w.layout == CVK_STRIDED)
        made.problem.w.layout = CVK_NHWC;
    if (made.problem.operation <= CVK_BACKWARD_DATA && check_one_in(dice, 3)) made.flags |= CVK_PACKED_FILTER;
    if (run->device.info.is_gpu && check_one_in(dice, 12)) made.flags |= CVK_UNALIGNED;
    return made;
}

/* Puts the sketch in the command's terms, so that a command can repeat whatever runs. */
static void describe(const options *settings, const sketch *from, draw *to) {
    const cvk_problem *problem = &from->problem;
    const cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    const check_shape shape = check_shape_of(problem);
    conv_case *item = &to->item;
    *item = (conv_case){.shape = {.size = sizeof item->shape, .rank = problem->rank}};
    cvk_problem sizes = *problem;
    for (column which = COLUMN_N; which < COLUMN_ASPECTS; which++)
        memcpy(shape_values(&item->shape, which), shape_values(&sizes, which),
               (size_t)(which < COLUMN_INPUT ? 1 : problem->rank) * sizeof(int64_t));
    for (aspect which = 0; which < ASPECT_COUNT; which++) item->aspects[which] = uniform_choice(problem->operation);
    for (int i = 0; i < CHECK_TENSORS; i++) {
        const int32_t layout = tensors[i]->layout ? tensors[i]->layout : problem->x.layout;
        item->aspects[ASPECT_TYPE].values[i] = shape.views[i].type ? shape.views[i].type : problem->x.type;
        item->aspects[ASPECT_LAYOUT].values[i] = layout == CVK_STRIDED ? CVK_NHWC : layout;
    }
    const bool is_forward = problem->operation == CVK_FORWARD;
    if (is_forward && !settings->names_epilogue) item->fused = fusion_of(problem);
    cvk_problem plain = case_problem(item);
    if (settings->names_epilogue && is_forward) plain.features = problem->features; /* nothing to drop */
    if (is_forward) item->fused |= settings->fused;
    to->terms.with = settings->with;
    add_extras_between(&to->terms.with, &plain, problem, from->flags);
}

/* ---- The plan ---- */

static const char *pick_word(const word_list *words, check_dice *dice) {
    return words->count ? words->items[check_roll(dice, 0, words->count - 1)] : NULL;
}

/* The options' own choice; else the default, the main families, or any one family. */
static const char *draw_algorithm(const options *settings, int32_t operation, check_dice *dice) {
    if (!settings->names_algorithms && !check_one_in(dice, 4)) return check_one_in(dice, 5) ? "default" : main_families;
    options widened = *settings;
    if (!settings->names_algorithms || (settings->excluded.count && has_word(&settings->algorithms, "default")))
        widened.algorithms = (word_list){1, {"all"}};
    const word_list algorithms = algorithms_for(&widened, operation);
    return pick_word(&algorithms, dice);
}

/* What is asked of each problem that competes for a draw. */
typedef struct {
    const char *algorithm, *kernel;
    plan_lottery rules;
} wish;

static wish draw_wish(const options *settings, int32_t operation, check_dice *dice) {
    wish made = {.algorithm = draw_algorithm(settings, operation, dice)};
    made.kernel = pick_word(&settings->kernels, dice);
    if (made.kernel && !strcmp(made.kernel, "all")) made.kernel = NULL;
    made.rules = (plan_lottery){roll_seed(dice), .takes_best = made.algorithm && !strcmp(made.algorithm, "default")};
    return made;
}

/* Gives the draw its recipe. */
static bool draw_plan(const session *run, const wish *wanted, draw *made, picked_plan *picked) {
    const trial work = trial_outline(run, made->item, &made->terms);
    cvk_plan_options request = plan_request(run, &work, wanted->algorithm);
    request.kernel = wanted->kernel;
    if (!pick_plan(run->device.context, &work.problem, &request, &wanted->rules, picked)) return false;
    memcpy(made->terms.recipe, picked->recipe, sizeof picked->recipe);
    return true;
}

/* A limit of half its workspace makes a plan run in rounds, or give way to another plan. */
static void draw_limit(const session *run, const wish *wanted, uint64_t workspace_bytes, check_dice *dice, draw *made) {
    if (made->terms.has_workspace_limit || !workspace_bytes || !check_one_in(dice, 6)) return;
    draw limited = *made;
    limited.terms.has_workspace_limit = true;
    limited.terms.workspace_limit = check_one_in(dice, 3) ? 0 : workspace_bytes / 2;
    if (draw_plan(run, wanted, &limited, &(picked_plan){0})) *made = limited;
}

static bool has_plan(const session *run, const draw *made, const char *algorithm) {
    const trial work = trial_outline(run, made->item, &made->terms);
    const cvk_plan_options request = plan_request(run, &work, algorithm);
    return probe_plan(run->device.context, &work.problem, &request, &(uint64_t){0}) == CVK_OK;
}

/* Unless an option stands in the way, the library must have a plan for every problem that is drawn. */
static bool must_have_plan(const options *settings) {
    return !settings->aspects[ASPECT_TYPE].count && !settings->aspects[ASPECT_LAYOUT].count && !settings->fused &&
           !settings->has_workspace_limit && !settings->excluded.count && !settings->batch &&
           !*extras_text(&settings->with).text;
}

/* ---- Draws ---- */

/* The wish comes before the problem, so that a family which takes few shapes is drawn as often as the others. */
static void attempt_first(const session *run, check_dice *dice, first_draw *first) {
    const options *settings = run->settings;
    const check_draw_limits limits = draw_limits(run, dice);
    const wish wanted = draw_wish(settings, limits.operation, dice);
    if (!wanted.algorithm) return;
    const int rivals = wanted.algorithm == main_families ? effort_of(run).rivals : 1;
    picked_plan best = {0}, picked;
    for (int i = 0; i < rivals || (!first->made.is_found && i < SHAPE_ATTEMPTS); i++) {
        const sketch outline = draw_sketch(run, &limits, dice);
        draw made = {.is_found = true, .terms = terms_of(settings)};
        describe(settings, &outline, &made);
        if (!draw_plan(run, &wanted, &made, &picked)) {
            if (!must_have_plan(settings) || has_plan(run, &made, "default")) continue;
            strcpy(made.terms.recipe, "default"); /* which wins, and then fails with the library's reason */
        }
        if (first->made.is_found && picked.kind_rank >= best.kind_rank) continue;
        best = picked;
        first->outline = outline;
        first->made = made;
    }
    draw_limit(run, &wanted, best.workspace_bytes, dice, &first->made);
}

static void draw_first(const session *run, uint64_t number, first_draw *first) {
    if (first->is_set && first->number == number) return;
    *first = (first_draw){.is_set = true, .number = number};
    check_dice dice = {.key = check_hash(check_key(run->settings->seed, 0), number)};
    for (int attempt = 0; attempt < ATTEMPTS && !first->made.is_found; attempt++) attempt_first(run, &dice, first);
}

/* If no other sizes suit the recipe, the first ones run on new data. */
static void draw_neighbour(const session *run, check_dice *dice, const sketch *first, draw *made) {
    for (int attempt = 0; attempt < SIZE_ATTEMPTS; attempt++) {
        sketch resized = *first;
        draw other = *made;
        if (!check_draw_sizes(&resized.limits, roll_seed(dice), &resized.problem)) continue;
        describe(run->settings, &resized, &other);
        if (!has_plan(run, &other, other.terms.recipe)) continue;
        *made = other;
        return;
    }
}

/* The dear ones come up less often. */
static uint32_t draw_guards(check_dice *dice) {
    uint32_t guards = check_one_in(dice, 2) ? CHECK_GUARD_NANS : 0;
    if (check_one_in(dice, 2)) guards |= CHECK_GUARD_PAGES;
    if (check_one_in(dice, 8)) guards |= CHECK_GUARD_OFFSETS;
    if (check_one_in(dice, 8)) guards |= CHECK_GUARD_REPEATS;
    return guards;
}

/* As a tuned plan may be: with its kernels compiled for these sizes alone. */
static void fix_sizes(const session *run, draw *made) {
    char *recipe = made->terms.recipe;
    const size_t length = strlen(recipe);
    snprintf(recipe + length, sizeof made->terms.recipe - length, "/fixed");
    if (!has_plan(run, made, recipe)) recipe[length] = '\0';
}

draw draw_at(const session *run, uint64_t number, first_draw *first) {
    const options *settings = run->settings;
    const uint64_t place = number % (uint64_t)effort_of(run).neighbours;
    draw_first(run, number - place, first);
    draw made = first->made;
    if (!made.is_found) return made;
    check_dice own = {.key = check_hash(check_key(settings->seed, 1), number)};
    if (place) draw_neighbour(run, &own, &first->outline, &made);
    if (run->device.info.is_gpu && check_one_in(&own, 64)) fix_sizes(run, &made);
    if (!settings->names_guards) made.terms.guards = draw_guards(&own);
    made.terms.seed = roll_seed(&own) >> 32;
    snprintf(made.item.name, sizeof made.item.name, "draw%" PRIu64, number + 1);
    return made;
}
