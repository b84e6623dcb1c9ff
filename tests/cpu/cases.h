/* Convolutions with their tensors, drawn at random or from a table. */
#ifndef CVK_TESTS_CPU_CASES_H
#define CVK_TESTS_CPU_CASES_H

#include "epilogues.h"

/* A view's axes, in the order of its strides. */
enum { GROUP, OUTER, CHANNEL, SPACE, RANK = SPACE + CVK_AXES };

typedef struct {
    cvk_conv conv;
    bool correlates; /* the result is `filter`, not `out` */
    test_epilogue fused;
    tensor in, filter, out, expected;
    char name[48];
} test_case;

typedef enum { CHANNELS_LAST, CHANNELS_FIRST, GROUPS_FIRST } layout;

/* Two axes alike. */
typedef struct {
    const char *name;
    int64_t groups, n, c, k, input, output, taps, pad, stride, dilation, upsample;
    layout order;
} table_row;

/* The drawn ones come with operands whose sums are exact, and at times a NaN. */
test_case draw_case(uint64_t seed, bool correlates, int32_t sum_type);
/* A depthwise layer, at times with a multiplier, or thin groups with as many channels in as out, in any of the types of
 * f32. */
test_case draw_thin_case(uint64_t seed, bool correlates);
test_case table_case(const table_row *row, bool correlates, int32_t type);
/* Gives a forward case a random epilogue, and at times its integers a zero point. */
void fuse_case(test_case *test, uint64_t seed);
/* Replaces `in` and `filter` with filled tensors of other types. Bit 2 of the seed picks the protected end of `in`. */
void retype_operands(test_case *test, int32_t in_type, int32_t filter_type, uint64_t seed);
void free_case(const test_case *test);

/* Nonzero multiples of `unit` up to 4. With a unit of 1 every sum is exact. Integers take all their range instead. */
void fill_tensor(const tensor *memory, double unit, uint64_t *state);

int64_t offset_of(const cvk_view *view, const int64_t index[RANK]);

/* Sets the coordinates of `in` for an output and a tap. Returns false if that term is left out. */
bool find_input(const cvk_conv *conv, const int64_t out[RANK], const int64_t filter[RANK], int64_t in[RANK]);

/* Runs a kernel of `contract` or `stencil` into `out`, with the filter packed as it asks. */
void run_case(cvk_cpu *cpu, const test_case *test, cvk_primitive primitive, const cvk_kernel *kernel,
              const tensor *out);

#endif
