#include "operands.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "check/numbers.h"

enum { PERIOD = 65521, SAMPLES = 32, VECTOR_BYTES = 16 }; /* a prime period, so that no two near rows are alike */

static int64_t bytes_of(int32_t type) { return check_format_of(type)->bytes; }

static int64_t pad(int64_t count, int32_t type) {
    const int64_t vector = VECTOR_BYTES / bytes_of(type);
    return (count + vector - 1) / vector * vector;
}

static cvk_status choose_types(const peer_shape *shape, operands *o) {
    const int32_t x = shape->x.type, w = shape->w.type;
    if (peer_is_integer(x) ? x == CVK_I32 || w == CVK_I32 : x != w)
        return PEER_FAIL(CVK_UNSUPPORTED, "cuBLAS multiplies 8-bit integers, or floats of one type");
    o->operand_type = peer_is_integer(x) ? CVK_I8 : x;
    o->result_type = peer_is_integer(x) ? CVK_I32 : shape->y.type == x ? x : CVK_F32;
    return CVK_OK;
}

cvk_status size_operands(const peer_shape *shape, operands *o) {
    if (shape->operation != CVK_FORWARD) return PEER_FAIL(CVK_UNSUPPORTED, "cublas is a peer of the forward pass only");
    PEER_TRY(choose_types(shape, o));
    const int64_t samples = shape->x.sizes[0], filters = shape->features & CVK_FILTER_PER_SAMPLE ? samples : 1;
    int64_t depth = shape->w.sizes[1], pixels = samples / filters;
    for (int64_t axis = 2; axis < 2 + shape->rank; axis++) {
        depth *= shape->w.sizes[axis];
        pixels *= shape->y.sizes[axis];
    }
    o->sets = shape->buffer_sets;
    o->batch = filters * shape->groups;
    o->depth = pad(depth, o->operand_type);
    o->rows[FILTERS] = shape->y.sizes[1] / shape->groups;
    o->rows[WINDOWS] = pixels;
    for (int side = 0; side < SIDES; side++) o->padded_rows[side] = pad(o->rows[side], o->result_type);
    const int64_t *rows = o->padded_rows;
    const double elements = ((double)rows[0] * (double)rows[1] + (double)(rows[0] + rows[1]) * (double)o->depth);
    if (o->batch > INT_MAX || o->depth > INT_MAX || rows[0] > INT_MAX || rows[1] > INT_MAX ||
        elements * (double)o->batch * o->sets > 0x1p56)
        return PEER_FAIL(CVK_UNSUPPORTED, "the product exceeds cuBLAS's 32-bit sizes, or any memory");
    for (int side = 0; side < SIDES; side++)
        o->side_bytes[side] = peer_align(o->batch * rows[side] * o->depth * bytes_of(o->operand_type));
    o->result_bytes = peer_align(o->batch * rows[0] * rows[1] * bytes_of(o->result_type));
    return CVK_OK;
}

static uint64_t side_offset(const operands *o, int32_t set, int side) {
    return set * (o->side_bytes[0] + o->side_bytes[1]) + side * o->side_bytes[0];
}

const void *side_memory(const operands *o, int32_t set, int side) { return o->memory + side_offset(o, set, side); }

void *result_memory(const operands *o, int32_t set) {
    return o->memory + side_offset(o, o->sets, 0) + set * o->result_bytes;
}

/* Sends one period, and doubles it on the device. */
static cvk_status repeat_period(const operands *o, const void *period) {
    const char *const doing = "filling cuBLAS's operands";
    const uint64_t bytes = side_offset(o, o->sets, 0), period_bytes = PERIOD * bytes_of(o->operand_type);
    PEER_TRY(check_cuda(
        cudaMemcpy(o->memory, period, period_bytes < bytes ? period_bytes : bytes, cudaMemcpyHostToDevice), doing));
    for (uint64_t filled = period_bytes; filled < bytes; filled *= 2) {
        const uint64_t more = filled < bytes - filled ? filled : bytes - filled;
        PEER_TRY(check_cuda(cudaMemcpy(o->memory + filled, o->memory, more, cudaMemcpyDeviceToDevice), doing));
    }
    return check_cuda(cudaStreamSynchronize(NULL), doing);
}

cvk_status fill_operands(operands *o) {
    if (o->memory) return CVK_OK;
    if (!o->values) o->values = malloc(PERIOD * sizeof(double) * 2); /* and room for their encodings */
    if (!o->values) return PEER_OUT_OF_MEMORY();
    unsigned short state[3] = {1, 2, 3};
    const double range = o->operand_type == CVK_I8 ? 128 : 1;
    for (int i = 0; i < PERIOD; i++) o->values[i] = check_round(o->operand_type, range * (2 * erand48(state) - 1));
    check_encode(o->operand_type, o->values, PERIOD, o->values + PERIOD);
    void *memory;
    const uint64_t bytes = side_offset(o, o->sets, 0) + o->sets * o->result_bytes;
    if (check_cuda(cudaMalloc(&memory, bytes), "allocating cuBLAS's operands") != CVK_OK) return CVK_UNSUPPORTED;
    o->memory = memory;
    return repeat_period(o, o->values + PERIOD);
}

void destroy_operands(const operands *o) {
    if (o->memory) cudaFree(o->memory);
    free(o->values);
}

/* ---- Verifying ---- */

/* As a share of the root of the products' summed squares. That of f32 is too tight for TF32. */
static double tolerance(int32_t type) {
    switch (type) {
    case CVK_I8: return 0;
    case CVK_F64: return 0x1p-40;
    case CVK_F32: return 0x1p-14;
    case CVK_BF16: return 0x1p-4;
    default: return 0x1p-7;
    }
}

typedef struct {
    int64_t matrix, row[SIDES];
} position;

static cvk_status verify_result(const operands *o, int32_t set, int leader, position at) {
    uint64_t starts[SIDES];
    for (int side = 0; side < SIDES; side++)
        starts[side] = side_offset(o, set, side) / bytes_of(o->operand_type) +
                       (at.matrix * o->padded_rows[side] + at.row[side]) * o->depth;
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < o->depth; i++) {
        const double product = o->values[(starts[0] + i) % PERIOD] * o->values[(starts[1] + i) % PERIOD];
        sum += product;
        squares += product * product;
    }
    const int64_t index =
        (at.matrix * o->padded_rows[!leader] + at.row[!leader]) * o->padded_rows[leader] + at.row[leader];
    const int64_t bytes = bytes_of(o->result_type);
    uint64_t element;
    PEER_TRY(
        check_cuda(cudaMemcpy(&element, (char *)result_memory(o, set) + index * bytes, bytes, cudaMemcpyDeviceToHost),
                   "reading cuBLAS's result"));
    double got;
    check_decode(o->result_type, &element, 1, &got);
    if (fabs(got - sum) <= tolerance(o->operand_type) * sqrt(squares)) return CVK_OK;
    return PEER_FAIL(CVK_FAILED, "matrix %lld, filter %lld, pixel %lld is %.9g, not %.9g", (long long)at.matrix,
                     (long long)at.row[FILTERS], (long long)at.row[WINDOWS], got, sum);
}

/* The last result, and others at random. */
cvk_status verify_results(const operands *o, int32_t set, int leader) {
    position at = {o->batch - 1, {o->rows[0] - 1, o->rows[1] - 1}};
    unsigned short state[3] = {4, 5, 6};
    for (int i = 0; i < SAMPLES; i++) {
        PEER_TRY(verify_result(o, set, leader, at));
        at.matrix = nrand48(state) % o->batch;
        for (int side = 0; side < SIDES; side++) at.row[side] = nrand48(state) % o->rows[side];
    }
    return CVK_OK;
}
