#include "check/trial.h"

#include "check/bounds.h"
#include "check/integers.h"
#include "check/random.h"
#include "check/units.h"

enum { MOST_WEAKENINGS = 24 };

static check_trial trial_of(uint32_t kind, check_data data) {
    return (check_trial){.kind = kind, .data = data, .poison = CHECK_POISON};
}

static check_trial for_peers(check_trial trial) {
    trial.is_for_peers = true;
    return trial;
}

static check_trial also_in_place(const check_shape *shape, check_trial trial) {
    trial.repeats_in_place = check_has(shape, CVK_RESIDUAL);
    return trial;
}

/* Beside a projection, which sees every sum and runs in place, one plain trial is enough. */
static int32_t add_small_trials(const check_shape *shape, uint64_t seed, bool projects, check_trial *trials) {
    check_trial small = trial_of(CHECK_EXACT, check_integer_data(shape, seed, false));
    if (check_has_integers(shape)) small.poison = CHECK_OTHER_POISON;
    trials[0] = trials[1] = projects ? small : also_in_place(shape, small);
    if (projects || !shape->has_filter || !check_hides_negatives(shape)) return 1;
    trials[1].data = check_turn_signs(shape, small.data);
    return 2;
}

static int32_t add_float_trials(const check_shape *shape, uint64_t seed, bool projects, check_trial *trials) {
    bool only_copies = check_only_copies(shape);
    int32_t count = 0;
    if (projects)
        trials[count++] = also_in_place(shape, trial_of(CHECK_PROJECTION, check_integer_data(shape, seed, true)));
    if (projects ? check_projection_hides_terms(shape) : !only_copies)
        count += add_small_trials(shape, seed, projects, trials + count);
    trials[count++] = for_peers(trial_of(only_copies ? CHECK_EXACT : CHECK_REAL, check_random_data(shape, seed)));
    return count;
}

static int32_t add_integer_trials(const check_shape *shape, uint64_t seed, bool projects, check_trial *trials) {
    check_data whole_range = check_random_data(shape, seed);
    int32_t count = 0;
    if (projects)
        trials[count++] = also_in_place(shape, trial_of(CHECK_PROJECTION, check_result_wraps(shape)
                                                                              ? whole_range
                                                                              : check_integer_data(shape, seed, true)));
    trials[count++] = for_peers(trial_of(CHECK_EXACT, whole_range));
    count += add_small_trials(shape, seed, projects, trials + count);
    for (int32_t greatest = 0; shape->has_filter && greatest < 2; greatest++)
        trials[count++] = trial_of(CHECK_EXACT, check_extreme_data(shape, seed, greatest));
    return count;
}

int32_t check_choose_trials(const check_shape *shape, uint64_t seed, check_trial trials[CHECK_MOST_TRIALS]) {
    bool projects = shape->has_filter && !check_is_small(shape) && check_can_project(shape);
    return (check_has_integers(shape) ? add_integer_trials : add_float_trials)(shape, seed, projects, trials);
}

check_trial check_bias_trial(const check_shape *bias, const check_trial *trial) {
    return trial_of(trial->kind == CHECK_REAL ? CHECK_REAL : CHECK_EXACT, check_bias_data(bias, &trial->data));
}

int32_t check_fit_projection(const check_shape *shape, const check_subject *subject, check_trial *trial) {
    if (trial->kind != CHECK_PROJECTION || check_sums_exactly(shape, subject)) return 0;
    int32_t steps = 0;
    for (; steps < MOST_WEAKENINGS && check_projection_slack(shape, &trial->data, subject) >= 0.5; steps++)
        check_weaken(shape, &trial->data);
    return steps;
}

bool check_prepare_trial(const check_shape *shape, uint64_t seed, check_trial *trial, check_result *result) {
    if (!shape->has_filter) return true; /* as cheap to work out for each run as to keep */
    return trial->kind == CHECK_PROJECTION
               ? check_make_projection(shape, &trial->data, seed, &trial->projection, result)
               : check_make_probes(shape, &trial->data, seed, &trial->probes, result);
}
