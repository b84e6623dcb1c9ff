#include "check/scratch.h"

#include <inttypes.h>

#include "check/result.h"

static uint64_t with_bands(uint64_t bytes) { return bytes + 2UL * CHECK_GUARD_BYTES; }

bool check_resize_scratch(const check_device *device, check_scratch *area, uint64_t bytes, uint64_t *spare_bytes) {
    area->bytes = bytes;
    if (bytes <= area->capacity) return true;
    cvk_free(device->context, area->memory);
    *spare_bytes += area->capacity;
    area->memory = NULL;
    area->capacity = 0;
    if (bytes > *spare_bytes)
        return check_fail(device->result, "the %s needs %" PRIu64 " bytes, and the device has %" PRIu64 " left",
                          area->name, bytes, *spare_bytes);
    if (!check_alloc(device, with_bands(bytes), &area->memory)) return false;
    *spare_bytes -= bytes;
    area->capacity = bytes;
    return true;
}

bool check_poison_scratch(const check_device *device, const check_scratch *area, int64_t round) {
    if (!area->bytes) return true;
    return round ? check_poison(device, check_interior(area), area->bytes)
                 : check_poison(device, area->memory, with_bands(area->bytes));
}

bool check_inspect_bands(const check_device *device, const check_scratch *area) {
    const int64_t starts[] = {-CHECK_GUARD_BYTES, (int64_t)area->bytes};
    for (int32_t i = 0; area->bytes && i < 2; i++) {
        if (!check_download(device, check_interior(area) + starts[i], CHECK_GUARD_BYTES)) return false;
        int64_t intact = check_poisoned_bytes(device, device->window, CHECK_GUARD_BYTES);
        if (intact < CHECK_GUARD_BYTES)
            check_catch(device->result, CHECK_GUARDS, "byte %" PRId64 " of a %" PRIu64 "-byte %s was written",
                        starts[i] + intact, area->bytes, area->name);
    }
    return true;
}
