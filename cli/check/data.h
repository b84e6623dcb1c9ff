/* Test data. Each value is a hash of the seed, the tensor and a 64-bit logical index, so any part of a tensor can be
 * made at any time, and no period can hide an offset that wraps. */
#ifndef CVK_CHECK_DATA_H
#define CVK_CHECK_DATA_H

#include "check/shape.h"

/* Of a real-mode value, whose magnitude is uniform in [0.5, 1). */
#define CHECK_MEAN_SQUARE (7.0 / 12)

/* Independent random sequences. The first two sets have a member for each tensor, and the last one for each axis. */
enum {
    STREAM_REALS = 0,
    STREAM_INTEGERS = STREAM_REALS + CHECK_TENSORS,
    STREAM_SAMPLES = STREAM_INTEGERS + CHECK_TENSORS,
    STREAM_WEIGHTS
};

/* SplitMix64, entered at any index. */
static inline uint64_t check_hash(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static inline uint64_t check_key(uint64_t seed, int32_t stream) { return check_hash(check_hash(seed, 0), stream); }

typedef struct {
    uint64_t key;
    int32_t amplitude;                /* integers from 1 to this, of either sign; 0 for reals */
    uint32_t zero_below;              /* integers: the share that is zeroed, times 2^32 */
    uint32_t fixed_bits, random_bits; /* reals: of a float */
    double mean_square;               /* reals */
} check_source;

typedef struct {
    check_source of[CHECK_ROLES]; /* for CHECK_OUT, what a result that accumulates holds beforehand; else zeros */
} check_data;

check_source check_real_source(const check_shape *shape, check_tensor tensor, uint64_t seed);

/* As check_real_source, but `b` is scaled down by a power of two where a result could overflow. */
check_data check_real_data(const check_shape *shape, uint64_t seed);

/* The root mean square of a real-mode output with this many products. */
double check_typical_sum(const check_data *data, int64_t products);

/* Integers whose partial sums f32 holds exactly, in any order. For a projection, the result's type holds the whole sums
 * too. */
check_data check_integer_data(const check_shape *shape, uint64_t seed, bool for_projection);

/* Whether a projection's data has so many more zeros that a term, such as one pixel, could be zero in every output. */
bool check_projection_hides_terms(const check_shape *shape);

/* For check_bias_shape, with the same dy. */
check_data check_bias_data(const check_shape *bias, const check_data *data);

/* The values at index, index + step, and so on. */
void check_generate(const check_source *source, int64_t index, int64_t step, int64_t count, float *values);

#endif
