/* Encodes tensor maps, within the limits that cuda.h documents. */
#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "driver/driver.h"
#include "machine/tensor_map.h"

_Static_assert(sizeof(twin_tensor_map) <= sizeof(cu_tensor_map), "it fits the opaque bytes");

enum { MAP_ALIGNMENT = 64, ALIGNMENT = 16, LARGEST_STEP = 8, LARGEST_BOX = 256, MOST_PIXELS = 1024, PROMOTIONS = 4 };

/* By data type. The twin lacks those that flush subnormal numbers. */
enum { TFLOAT32 = 11 };
static const uint8_t element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, [TFLOAT32] = 4};

/* What the two modes share. */
typedef struct {
    int type;
    uint32_t rank;
    const uint64_t *sizes, *strides;
    const uint32_t *steps;
    uint32_t row_elements;
    int interleave, swizzle, promotion, fill;
} tensor;

static cu_result read_axes(const tensor *given, twin_tensor_map *map) {
    for (uint32_t axis = 0; axis < given->rank; axis++) {
        const uint64_t size = given->sizes[axis], stride = axis ? given->strides[axis - 1] : 0;
        const uint32_t step = given->steps[axis];
        TWIN_REQUIRE(size && size <= UINT64_C(1) << 32, "axis %u has the size %" PRIu64, axis, size);
        TWIN_REQUIRE(stride % ALIGNMENT == 0 && !(stride >> 40), "axis %u has the stride %" PRIu64, axis, stride);
        TWIN_REQUIRE(step && step <= LARGEST_STEP, "axis %u has the traversal stride %u", axis, step);
        map->sizes[axis] = (int64_t)size;
        map->steps[axis] = step;
        if (axis) map->strides[axis - 1] = (int64_t)stride;
    }
    return 0;
}

static cu_result read_tensor(const tensor *given, twin_tensor_map *map) {
    TWIN_REQUIRE(twin_current_card().architecture >= 90, "the card has no tensor maps");
    TWIN_REQUIRE(given->type >= 0 && given->type < CVK_COUNT(element_bytes) && element_bytes[given->type] &&
                     !given->interleave && !given->fill && given->swizzle >= 0 && given->swizzle <= CU_MAP_SWIZZLE_128,
                 "the twin lacks that type, interleave, fill or swizzle");
    TWIN_REQUIRE(given->promotion >= 0 && given->promotion < PROMOTIONS, "there is no promotion %d", given->promotion);
    TWIN_REQUIRE(given->rank >= (map->im2col ? 3 : 1) && given->rank <= 5, "the rank cannot be %u", given->rank);
    map->mark = TWIN_MAP_MARK;
    map->rank = given->rank;
    map->element_bytes = element_bytes[given->type];
    map->rounds_to_tf32 = given->type == TFLOAT32;
    map->swizzle_bytes = given->swizzle ? 16 << given->swizzle : 0;
    map->box[0] = given->row_elements;
    const uint32_t row_bytes = given->row_elements * map->element_bytes;
    TWIN_REQUIRE(given->row_elements && given->row_elements <= LARGEST_BOX && row_bytes % ALIGNMENT == 0,
                 "a box's rows cannot have %u elements", given->row_elements);
    TWIN_REQUIRE(!given->swizzle || row_bytes <= map->swizzle_bytes, "a box's rows are wider than the swizzle");
    return read_axes(given, map);
}

static cu_result write_map(cu_tensor_map *to, twin_tensor_map map, void *address) {
    TWIN_TRY(twin_require_context());
    TWIN_REQUIRE((uintptr_t)to % MAP_ALIGNMENT == 0, "the map is not aligned to %d bytes", MAP_ALIGNMENT);
    TWIN_REQUIRE(address && (uintptr_t)address % ALIGNMENT == 0, "the tensor is not aligned to %d bytes", ALIGNMENT);
    map.address = address;
    memcpy(to, &map, sizeof map);
    return 0;
}

cu_result cuTensorMapEncodeTiled(cu_tensor_map *map, int type, uint32_t rank, void *address, const uint64_t *sizes,
                                 const uint64_t *strides, const uint32_t *box, const uint32_t *steps, int interleave,
                                 int swizzle, int promotion, int fill) {
    twin_tensor_map made = {0};
    TWIN_TRY(
        read_tensor(&(tensor){type, rank, sizes, strides, steps, box[0], interleave, swizzle, promotion, fill}, &made));
    for (uint32_t axis = 1; axis < rank; axis++) {
        TWIN_REQUIRE(box[axis] && box[axis] <= LARGEST_BOX, "axis %u has the box size %u", axis, box[axis]);
        made.box[axis] = box[axis];
    }
    return write_map(map, made, address);
}

/* The card takes the corners innermost first, although cuda.h says otherwise. */
cu_result cuTensorMapEncodeIm2col(cu_tensor_map *map, int type, uint32_t rank, void *address, const uint64_t *sizes,
                                  const uint64_t *strides, const int *lower, const int *upper, uint32_t channels,
                                  uint32_t pixels, const uint32_t *steps, int interleave, int swizzle, int promotion,
                                  int fill) {
    twin_tensor_map made = {.im2col = true, .box[1] = pixels};
    TWIN_TRY(read_tensor(&(tensor){type, rank, sizes, strides, steps, channels, interleave, swizzle, promotion, fill},
                         &made));
    TWIN_REQUIRE(pixels && pixels <= MOST_PIXELS, "a column cannot have %u pixels", pixels);
    for (int i = 0; i < made.rank - 2; i++) {
        const int limit = 1 << (twin_im2col_bits(made.rank) - 1);
        TWIN_REQUIRE(cvk_min(lower[i], upper[i]) >= -limit && cvk_max(lower[i], upper[i]) < limit,
                     "the corners %d and %d are out of range at rank %u", lower[i], upper[i], rank);
        TWIN_REQUIRE(lower[i] < made.sizes[1 + i] + upper[i], "the corners enclose nothing on axis %d", 1 + i);
        made.lower[i] = (int16_t)lower[i];
        made.upper[i] = (int16_t)upper[i];
    }
    return write_map(map, made, address);
}

cu_result cuTensorMapReplaceAddress(cu_tensor_map *map, void *address) {
    twin_tensor_map held;
    memcpy(&held, map, sizeof held);
    TWIN_REQUIRE(held.mark == TWIN_MAP_MARK, "the map was never encoded");
    return write_map(map, held, address);
}
