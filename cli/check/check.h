/* Checks any implementation of a convolution against a reference, on any device. docs/verification.md has the method.
 */
#ifndef CVK_CHECK_CHECK_H
#define CVK_CHECK_CHECK_H

#include <stdbool.h>
#include <stdint.h>

#include "convkit.h"

enum { CHECK_NOTE_BYTES = 384 };

typedef enum {
    CHECK_OK,
    CHECK_WRONG, /* the subject ran, and a check failed */
    CHECK_FAILED /* no verdict: the launch, the device or an allocation failed */
} check_status;

enum { CHECK_EXACT = 1, CHECK_REAL = 2, CHECK_PROJECTION = 4, CHECK_GUARDS = 8, CHECK_REPEATS = 16 };

typedef struct {
    check_status status;
    uint32_t caught_by; /* every check that found it wrong */
    /* The worst real-mode error over its bound: at most 1 if ok, but for a peer. Infinite for a NaN in the output, and
     * NaN if there is no verdict. */
    double error;
    /* Empty if ok. If wrong, it names the first check to fail: such as "exact:" or "guards:". */
    char note[CHECK_NOTE_BYTES];
} check_result;

/* ---- What is checked ---- */

typedef enum {
    CHECK_X, /* each of these three stands for its gradient too */
    CHECK_W, /* with CVK_FILTER_PER_SAMPLE, the filters of all samples */
    CHECK_Y,
    CHECK_TENSORS,
    CHECK_BIAS = CHECK_TENSORS, /* the epilogue's, each of no bytes without its feature */
    CHECK_CHANNEL_SCALES,
    CHECK_RESIDUAL,
    CHECK_ALL_TENSORS
} check_tensor;

/* One of these, or a tensor of the epilogue, which is its own role. */
typedef int32_t check_role;
enum { CHECK_A, CHECK_B, CHECK_OUT };

/* The tensor that has a role in an operation. The matrix of im2col and col2im is CHECK_Y. Their CHECK_B is CHECK_W, of
 * no bytes. */
check_tensor check_tensor_of(int32_t operation, check_role role);

typedef struct { /* as in cvk_args: device memory, aligned to 256 bytes unless a further guard moves it */
    const void *a;
    const void *b; /* the packed filter, if the subject has packed_filter_bytes; NULL in im2col and col2im */
    void *out;
    void *bias_gradient; /* NULL without CVK_BIAS_GRADIENT */
    void *workspace;     /* NULL if the subject asks for none */
    /* Without its feature a scale is 1, a zero point 0 and a pointer NULL. The scalars vary between launches, but a
     * peer always gets those of check_scalars. */
    double scale, residual_scale, output_scale;
    int32_t x_zero_point, y_zero_point;
    const void *bias, *channel_scales;
    const void *residual; /* `out` itself in some launches, but never for a peer */
} check_buffers;

/* Guards that take runs of their own. */
enum {
    CHECK_GUARD_NANS = 1,    /* a NaN, and then an infinity, in `a` reaches just the outputs that read it */
    CHECK_GUARD_OFFSETS = 2, /* each pointer in turn moves by an element, which a launch may refuse, and by 16 bytes */
    CHECK_GUARD_PAGES = 4,   /* on a CPU, each buffer lies against a protected page; a stray read ends the process */
    CHECK_GUARD_REPEATS = 8, /* a deterministic subject gives the same bits 20 times */
    CHECK_GUARD_ALL = 15
};

/* The callbacks queue their work on the default stream. They return NULL, or a message that says why they failed. */
typedef struct {
    const char *(*launch)(void *user, const check_buffers *buffers);
    /* Optional: called before a launch whenever w, which is b, has changed. `packed` is NULL without
     * packed_filter_bytes. */
    const char *(*prepare_filter)(void *user, const void *w, void *packed);
    void *user;
    uint64_t workspace_bytes;
    uint64_t packed_filter_bytes; /* 0 if launches take w itself */
    /* These three select the error bound. The last two are as in cvk_plan_info. */
    bool uses_matrix_units;
    uint32_t transform; /* CVK_USES_WINOGRAD, CVK_USES_FFT or 0 */
    int64_t transform_length[3];
    bool is_peer; /* check_fill_random's data only, and loosely: enough to catch a wrong call */
    bool is_deterministic;
    uint32_t further_guards;
} check_subject;

/* Runs the plan, packing the filter first if it was made with CVK_PACKED_FILTER. The plan must outlive the subject. */
check_subject check_plan_subject(const cvk_plan *plan);

/* ---- Checking ---- */

/* One problem's data, references and device buffers, which all its subjects share. For one thread at a time. */
typedef struct checker checker;

/* NULL if the problem is invalid or does not fit in memory: `failure` then says why, with the bytes needed. */
checker *check_create(cvk_context *context, const cvk_problem *problem, uint64_t seed, check_result *failure);
check_result check_run(checker *check, const check_subject *subject);
void check_destroy(checker *check); /* takes NULL too */

/* ---- Data for benchmarks: the problem must have passed cvk_output_shape ---- */

/* From the tensor's first element to the end of its last, or of its last block of channels, gaps included. */
uint64_t check_tensor_bytes(const cvk_problem *problem, check_tensor tensor);
uint64_t check_bias_gradient_bytes(const cvk_problem *problem); /* 0 without CVK_BIAS_GRADIENT */

/* The scales, which are values of f32, and the zero points for check_fill_random's data. They spread the outputs over
 * the range of an integer result or the bend of an activation, and clamp a few. The pointers are NULL. */
check_buffers check_scalars(const cvk_problem *problem, uint64_t seed);

/* Fills device memory of check_tensor_bytes with random reals, or integers from the type's whole range, and waits. A
 * bias and a residual are sized to match the sums. To fill further buffers, cvk_copy from this one is quicker. */
check_result check_fill_random(cvk_context *context, const cvk_problem *problem, check_tensor tensor, uint64_t seed,
                               void *memory);

#endif
