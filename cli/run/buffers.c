#include "run/buffers.h"

#include "check/check.h"

#include <stdlib.h>

bool buffers_allocate(buffer_sets *buffers, uint64_t bytes, void **memory, message *why) {
    if (cvk_alloc(buffers->context, bytes, memory) != CVK_OK) return refuse(why, "%s", cvk_last_error());
    buffers->allocations = grow(buffers->allocations, buffers->allocation_count, sizeof *buffers->allocations);
    buffers->allocations[buffers->allocation_count++] = *memory;
    return true;
}

static int32_t count_sets(const session *run, const trial *work) {
    return run->is_timed ? work->roofline.buffer_sets : work->peer != NULL;
}

/* A CPU's allocator promises more than there is, and the system ends the process that takes it at its word. */
bool fits_in_memory(const session *run, const trial *work, uint64_t workspace_bytes, message *why) {
    const double gibibyte = 1 << 30, available = (double)run->device.info.memory_bytes;
    const int32_t copies = count_sets(run, work) + 1; /* the checker has a set too */
    double needed = (double)workspace_bytes;
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++)
        needed += (double)check_tensor_bytes(&work->problem, tensor) * copies;
    return needed <= available ||
           refuse(why, "the tensors%s need %.1f GiB of memory, and the device has %.1f GiB",
                  workspace_bytes ? " and the workspace" : "", needed / gibibyte, available / gibibyte);
}

/* Allocates the tensor in every set, and gives the inputs of all sets the same data. */
static bool add_tensor(const session *run, const trial *work, check_role role, buffer_sets *buffers, message *why) {
    const check_tensor tensor = check_tensor_of(work->problem.operation, role);
    uint64_t bytes = check_tensor_bytes(&work->problem, tensor);
    if (!bytes) return true;
    const void *first = NULL;
    for (peer_buffers *set = buffers->sets; set < buffers->sets + buffers->count; set++) {
        void *memory;
        if (!buffers_allocate(buffers, bytes, &memory, why)) return false;
        if (role == CHECK_OUT) {
            set->out = memory;
            continue;
        }
        *(role == CHECK_A ? &set->a : &set->b) = memory;
        if (first) {
            if (cvk_copy(buffers->context, memory, first, bytes, NULL) != CVK_OK)
                return refuse(why, "%s", cvk_last_error());
            continue;
        }
        check_result filled = check_fill_random(buffers->context, &work->problem, tensor, run->settings->seed, memory);
        if (filled.status != CHECK_OK) return refuse(why, "%s", filled.note);
        first = memory;
    }
    return true;
}

bool buffers_create(const session *run, const trial *work, buffer_sets *buffers, message *why) {
    *buffers = (buffer_sets){.context = run->device.context, .count = count_sets(run, work)};
    if (!fits_in_memory(run, work, 0, why)) return false;
    buffers->sets = must(calloc((size_t)buffers->count, sizeof *buffers->sets));
    const double scale = check_scale(&work->problem, run->settings->seed);
    for (int32_t set = 0; set < buffers->count; set++) buffers->sets[set].scale = scale;
    for (check_role role = CHECK_A; role <= CHECK_OUT; role++)
        if (!add_tensor(run, work, role, buffers, why)) return false;
    return cvk_wait(buffers->context, NULL) == CVK_OK || refuse(why, "%s", cvk_last_error());
}

void buffers_free(buffer_sets *buffers) {
    for (size_t i = 0; i < buffers->allocation_count; i++) cvk_free(buffers->context, buffers->allocations[i]);
    free(buffers->allocations);
    free(buffers->sets);
}
