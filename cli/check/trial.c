#include "check/trial.h"

int32_t check_choose_trials(const check_shape *shape, uint64_t seed, check_trial trials[CHECK_MOST_TRIALS]) {
    bool is_small = check_is_small(shape);
    int32_t count = 0;
    if (!is_small)
        trials[count++] = (check_trial){.kind = CHECK_PROJECTION, .data = check_integer_data(shape, seed, true)};
    if (is_small || check_projection_hides_terms(shape))
        trials[count++] = (check_trial){.kind = CHECK_EXACT, .data = check_integer_data(shape, seed, false)};
    trials[count++] = (check_trial){.kind = CHECK_REAL, .data = check_real_data(shape, seed)};
    return count;
}

check_trial check_bias_trial(const check_shape *bias, const check_trial *trial) {
    return (check_trial){.kind = trial->kind == CHECK_REAL ? CHECK_REAL : CHECK_EXACT,
                         .data = check_bias_data(bias, &trial->data)};
}

bool check_prepare_trial(const check_shape *shape, uint64_t seed, check_trial *trial, check_result *result) {
    return trial->kind == CHECK_PROJECTION
               ? check_make_projection(shape, &trial->data, seed, &trial->projection, result)
               : check_make_probes(shape, &trial->data, seed, &trial->probes, result);
}
