#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cpu/cpu.h"
#include "expect.h"

extern const cvk_cpu_kernels wide_kernels_f32, wide_kernels_f64, wide_kernels_i32;
extern const cvk_byte_kernels wide_bytes;

const char *const set_names[SET_COUNT] = {"portable", "avx2", "avx512", "wide"};

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "%s failed: %s\n", what, cvk_last_error());
    exit(EXIT_FAILURE);
}

cvk_cpu *open_set(int set, int32_t threads) {
    const bool wide = set == SET_COUNT - 1;
    cvk_backend *backend;
    const cvk_status status = cvk_cpu_open(set_names[wide ? 0 : set], threads, &backend);
    if (status == CVK_NO_DEVICE) {
        printf("skipped: %s\n", cvk_last_error());
        return NULL;
    }
    require(status == CVK_OK, "cvk_cpu_open");
    cvk_cpu *cpu = (cvk_cpu *)backend;
    if (wide)
        cpu->set = (cvk_kernel_set){&wide_kernels_f32, &wide_kernels_f64, &wide_kernels_i32, .bytes = &wide_bytes};
    return cpu;
}

void close_set(cvk_cpu *cpu) { cpu->backend.ops->destroy(&cpu->backend); }

static void collect(void *user, const cvk_kernel *kernel) {
    kernel_list *list = user;
    require(list->count < CVK_COUNT(list->kernels), "collecting the kernels");
    list->kernels[list->count++] = *kernel;
}

kernel_list list_kernels(const cvk_cpu *cpu, const cvk_primitive *primitive) {
    kernel_list list = {0};
    cpu->backend.ops->list_kernels(&cpu->backend, primitive, collect, &list);
    return list;
}

bool has_kernel(const kernel_list *list, const char *part_of_name) {
    for (int i = 0; i < list->count; i++)
        if (strstr(list->kernels[i].name, part_of_name)) return true;
    return false;
}

void run_step(cvk_cpu *cpu, cvk_step step, cvk_operands operands) {
    tensor scratch = {.type = CVK_F32, .high = cvk_round_up(step.kernel.scratch_bytes, 16) / 4 - 1};
    map_tensor(&scratch, true);
    operands.scratch = scratch.origin;
    require(cpu->backend.ops->prepare(&cpu->backend, &step) == CVK_OK, "prepare");
    require(cpu->backend.ops->run(&cpu->backend, &step, &operands, NULL) == CVK_OK, "run");
    free(step.prepared);
    unmap_tensor(&scratch);
}

void span_axis(tensor *self, int64_t extent, int64_t stride) {
    *(stride < 0 ? &self->low : &self->high) += cvk_max(extent - 1, 0) * stride;
}

static size_t tensor_bytes(const tensor *self) { return (self->high - self->low + 1) * cvk_type_bytes(self->type); }
static char *address(const tensor *self, int64_t offset) { return self->origin + offset * cvk_type_bytes(self->type); }

void map_tensor(tensor *self, bool guard_the_end) {
    const int64_t page = sysconf(_SC_PAGESIZE), bytes = (int64_t)tensor_bytes(self), usable = cvk_round_up(bytes, page);
    self->mapped = usable + 2 * page;
    self->mapping = mmap(NULL, self->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(self->mapping != MAP_FAILED && mprotect(self->mapping + page, usable, PROT_READ | PROT_WRITE) == 0, "mmap");
    self->origin = self->mapping + page + (guard_the_end ? usable - bytes : 0) - self->low * cvk_type_bytes(self->type);
    clear_tensor(self);
}

void unmap_tensor(const tensor *self) { munmap(self->mapping, self->mapped); }
void clear_tensor(const tensor *self) { memset(address(self, self->low), 0xFF, tensor_bytes(self)); }

void copy_tensor(const tensor *to, const tensor *from) {
    memcpy(address(to, to->low), address(from, to->low), tensor_bytes(to));
}

typedef struct {
    int fraction_bits, bias, infinity;
} format;

static format format_of(int32_t type) { return type == CVK_F16 ? (format){10, 15, 0x7C00} : (format){7, 127, 0x7F80}; }

static cvk_range range_of(int32_t type) {
    const int64_t values = 1LL << 8 * cvk_type_bytes(type), least = type == CVK_U8 ? 0 : -values / 2;
    return (cvk_range){least, least + values};
}

double get_element(const tensor *self, int64_t offset) {
    if (self->type == CVK_I8) return *(const int8_t *)address(self, offset);
    if (self->type == CVK_U8) return *(const uint8_t *)address(self, offset);
    if (self->type == CVK_I32) return *(const int32_t *)address(self, offset);
    if (self->type == CVK_F64) return *(const double *)address(self, offset);
    if (self->type == CVK_F32) return *(const float *)address(self, offset);
    const format f = format_of(self->type);
    const int bits = *(const uint16_t *)address(self, offset), size = bits & 0x7FFF;
    const int exponent = (int)cvk_max(size >> f.fraction_bits, 1), units = size - ((exponent - 1) << f.fraction_bits);
    const float value = size > f.infinity ? NAN : ldexpf((float)units, exponent - f.bias - f.fraction_bits);
    return copysignf(size == f.infinity ? INFINITY : value, bits >> 15 ? -1 : 1);
}

static void set_integer(const tensor *self, int64_t offset, double value) {
    const cvk_range range = range_of(self->type);
    const int64_t whole = isnan(value) ? 0 : llrint(fmin(fmax(value, (double)range.begin), (double)range.end - 1));
    if (self->type == CVK_I32) {
        *(int32_t *)address(self, offset) = (int32_t)whole;
    } else {
        *(uint8_t *)address(self, offset) = (uint8_t)whole;
    }
}

static void set_half(const tensor *self, int64_t offset, double value) {
    const format f = format_of(self->type);
    int64_t size = f.infinity + (isnan(value) != 0);
    if (isfinite(value)) {
        const int exponent = (int)cvk_max((int64_t)ilogb(value) + f.bias, 1);
        const int64_t units = llrint(ldexp(fabs(value), f.bias + f.fraction_bits - exponent));
        size = cvk_min(((int64_t)(exponent - 1) << f.fraction_bits) + units, f.infinity);
    }
    *(uint16_t *)address(self, offset) = (uint16_t)(size | (signbit(value) ? 0x8000 : 0));
}

void set_element(const tensor *self, int64_t offset, double value) {
    switch (self->type) {
    case CVK_F64: *(double *)address(self, offset) = isnan(value) ? NAN : value; break;
    case CVK_F32: *(float *)address(self, offset) = isnan(value) ? NAN : (float)value; break;
    case CVK_F16:
    case CVK_BF16: set_half(self, offset, value); break;
    default: set_integer(self, offset, value); break;
    }
}

double add_product(int32_t type, double sum, double a, double b) {
    if (cvk_is_integer(type)) return (int32_t)(uint32_t)((int64_t)sum + (int64_t)a * (int64_t)b);
    return type == CVK_F64 ? sum + a * b : (float)(sum + a * b);
}

int32_t draw_type(int32_t sum_type, uint64_t *state) {
    if (sum_type == CVK_F64) return CVK_F64;
    return (int32_t)(sum_type == CVK_F32 ? test_draw(state, CVK_F32, CVK_BF16) : test_draw(state, CVK_I8, CVK_I32));
}

int32_t draw_result_type(int32_t sum_type, uint64_t *state) {
    return draw_type(sum_type == CVK_I32 && test_draw(state, 0, 2) == 0 ? CVK_F32 : sum_type, state);
}

int32_t draw_integer(int32_t type, uint64_t *state) {
    const cvk_range range = range_of(type);
    const int64_t excess = (range.end - range.begin) / 16;
    return (int32_t)cvk_min(cvk_max(test_draw(state, range.begin - excess, range.end + excess), range.begin),
                            range.end - 1);
}

void fill_integers(const tensor *self, uint64_t *state) {
    for (int64_t i = self->low; i <= self->high; i++) set_element(self, i, draw_integer(self->type, state));
}

int64_t first_difference(const tensor *a, const tensor *b) {
    const size_t bytes = cvk_type_bytes(a->type);
    if (memcmp(address(a, a->low), address(b, a->low), tensor_bytes(a)) == 0) return INT64_MAX;
    for (int64_t i = a->low; i <= a->high; i++) {
        if (memcmp(address(a, i), address(b, i), bytes) == 0) continue;
        const bool untouched = memcmp(address(b, i), &(int64_t){-1}, bytes) == 0;
        if (untouched || !isnan(get_element(a, i)) || !isnan(get_element(b, i))) return i;
    }
    return INT64_MAX;
}

bool next_index(int rank, const int64_t *extents, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < extents[axis]) return true;
        index[axis] = 0;
    }
    return false;
}
