/* The checker's state, and one pass of a subject through a trial. For the files of this folder. */
#ifndef CVK_CHECK_CHECKER_H
#define CVK_CHECK_CHECKER_H

#include "check/scratch.h"
#include "check/trial.h"

enum { MAIN, BIAS, OUTPUTS };

/* The place of a trial that stands in for the projection where a subject's rounding errors need weaker data. */
enum { WEAKENED = CHECK_MOST_TRIALS };

typedef struct {
    uint8_t *memory[CHECK_ROLES];
    uint64_t checksum[CHECK_ROLES];
    const check_trial *holds; /* NULL before the first upload, and after a subject has damaged them */
} input_set;

/* Something that a subject writes. */
typedef struct {
    check_shape shape;
    check_trial trials[WEAKENED + 1];
    uint8_t *memory;
} output;

struct checker {
    check_device device;
    uint64_t seed;
    uint64_t spare_bytes; /* what is left for scratch */
    int32_t output_count, trial_count, input_sets;
    output outputs[OUTPUTS];
    input_set inputs[CHECK_MOST_TRIALS];
    int32_t weakenings; /* of the trial at WEAKENED; 0 while there is none */
    check_scratch workspace, packed;
};

static inline const check_shape *shape_of(const checker *check) { return &check->outputs[MAIN].shape; }
static inline const check_view *view_of(const output *written) { return check_view_of(&written->shape, CHECK_OUT); }

/* One pass of a subject through a trial's rounds. */
typedef struct {
    const check_subject *subject;
    int32_t trial;
    input_set *inputs;
    bool in_place; /* the residual is in the output's buffer */
} pass;

/* These return false if the pass has no verdict. */
bool check_load_inputs(checker *check, const pass *run);
bool check_launch_pass(checker *check, const pass *run); /* loads the inputs, resets the outputs, runs each round */
bool check_run_pass(checker *check, const pass *run);    /* and then judges */

check_buffers check_buffers_for(const checker *check, const pass *run, int64_t round);
bool check_callback_succeeded(const checker *check, const char *message);

/* The subject's further guards, on the trial that peers run too; and two of them. */
bool check_guard_further(checker *check, const check_subject *subject);
bool check_guard_nans(checker *check, const pass *run);
bool check_guard_pages(checker *check, const pass *run);

#endif
