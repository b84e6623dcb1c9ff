#include "check/trial.h"

#include "check/bounds.h"
#include "check/integers.h"
#include "check/random.h"

enum { MOST_WEAKENINGS = 24 };

/* Rounding to a 16-bit type can double an output's distance from its integer, and that must stay under a half. */
static const double roundable_bound = 0.25;

static check_trial trial_of(uint32_t kind, check_data data) {
    return (check_trial){.kind = kind, .data = data, .poison = CHECK_POISON};
}

static check_trial for_peers(check_trial trial) {
    trial.is_for_peers = true;
    return trial;
}

static int32_t add_float_trials(const check_shape *shape, uint64_t seed, bool projects, check_trial *trials) {
    bool only_copies = check_only_copies(shape);
    int32_t count = 0;
    if (projects) trials[count++] = trial_of(CHECK_PROJECTION, check_integer_data(shape, seed, true));
    if (projects ? check_projection_hides_terms(shape) : !only_copies)
        trials[count++] = trial_of(CHECK_EXACT, check_integer_data(shape, seed, false));
    trials[count++] = for_peers(trial_of(only_copies ? CHECK_EXACT : CHECK_REAL, check_random_data(shape, seed)));
    return count;
}

static int32_t add_integer_trials(const check_shape *shape, uint64_t seed, bool projects, check_trial *trials) {
    check_data whole_range = check_random_data(shape, seed);
    int32_t count = 0;
    if (projects)
        trials[count++] =
            trial_of(CHECK_PROJECTION, check_result_wraps(shape) ? whole_range : check_integer_data(shape, seed, true));
    trials[count++] = for_peers(trial_of(CHECK_EXACT, whole_range));
    trials[count] = trial_of(CHECK_EXACT, check_integer_data(shape, seed, false));
    trials[count++].poison = CHECK_OTHER_POISON;
    for (int32_t greatest = 0; shape->has_filter && greatest < 2; greatest++)
        trials[count++] = trial_of(CHECK_EXACT, check_extreme_data(shape, seed, greatest));
    return count;
}

int32_t check_choose_trials(const check_shape *shape, uint64_t seed, check_trial trials[CHECK_MOST_TRIALS]) {
    bool projects = shape->has_filter && !check_is_small(shape);
    return (check_has_integers(shape) ? add_integer_trials : add_float_trials)(shape, seed, projects, trials);
}

check_trial check_bias_trial(const check_shape *bias, const check_trial *trial) {
    return trial_of(trial->kind == CHECK_REAL ? CHECK_REAL : CHECK_EXACT, check_bias_data(bias, &trial->data));
}

int32_t check_fit_projection(const check_shape *shape, const check_subject *subject, check_trial *trial) {
    if (trial->kind != CHECK_PROJECTION || check_sums_exactly(shape, subject)) return 0;
    int32_t steps = 0;
    for (; steps < MOST_WEAKENINGS && check_bound(shape, &trial->data, subject, 0) >= roundable_bound; steps++)
        check_weaken(shape, &trial->data);
    return steps;
}

bool check_prepare_trial(const check_shape *shape, uint64_t seed, check_trial *trial, check_result *result) {
    if (!shape->has_filter) return true; /* as cheap to work out for each run as to keep */
    return trial->kind == CHECK_PROJECTION
               ? check_make_projection(shape, &trial->data, seed, &trial->projection, result)
               : check_make_probes(shape, &trial->data, seed, &trial->probes, result);
}
