/* What the tests of the CPU back end share. */
#ifndef CVK_TESTS_CPU_SUPPORT_H
#define CVK_TESTS_CPU_SUPPORT_H

#include <stddef.h>

#include "cpu/machine.h"

/* The real instruction sets, and AVX-512's tile shapes over plain C. */
enum { SET_COUNT = 4 };
extern const char *const set_names[SET_COUNT];

/* NULL, with a line on standard output, if this processor lacks the set. */
cvk_cpu *open_set(int set, int32_t threads);
void close_set(cvk_cpu *cpu);

typedef struct {
    int count;
    cvk_kernel kernels[16];
} kernel_list;

kernel_list list_kernels(const cvk_cpu *cpu, const cvk_primitive *primitive);
bool has_kernel(const kernel_list *list, const char *part_of_name);
/* Supplies the scratch, against a protected page. */
void run_step(cvk_cpu *cpu, cvk_step step, cvk_operands operands);

/* Elements `low` to `high` of `origin`, with one end against a protected page. All bytes start as 0xFF: a NaN, in
 * floats. */
typedef struct {
    int32_t type;
    int64_t low, high;
    char *origin, *mapping;
    size_t mapped;
} tensor;

/* Widens low and high by an axis. */
void span_axis(tensor *self, int64_t extent, int64_t stride);
void map_tensor(tensor *self, bool guard_the_end);
void unmap_tensor(const tensor *self);
void clear_tensor(const tensor *self);
void copy_tensor(const tensor *to, const tensor *from);

/* By the formats' definitions, sharing nothing with the kernels. `set_element` rounds to nearest even, and saturates
 * integers. */
double get_element(const tensor *self, int64_t offset);
void set_element(const tensor *self, int64_t offset, double value);

/* sum + a * b, rounded or wrapped as the sums of `type` are. */
double add_product(int32_t type, double sum, double a, double b);

/* A type whose sums are of `sum_type`, and how such sums may be written. */
int32_t draw_type(int32_t sum_type, uint64_t *state);
int32_t draw_result_type(int32_t sum_type, uint64_t *state);

/* For an integer type: values from all its range, with the two ends more often than the rest. */
int32_t draw_integer(int32_t type, uint64_t *state);
void fill_integers(const tensor *self, uint64_t *state);

/* The offset of the first element that differs, or INT64_MAX. All NaNs are alike, but for the untouched one. */
int64_t first_difference(const tensor *a, const tensor *b);

/* Steps an index through its extents, the last fastest. Returns false on wrapping round to zero. */
bool next_index(int rank, const int64_t *extents, int64_t *index);

#endif
