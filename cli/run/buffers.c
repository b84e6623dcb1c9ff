#include "run/buffers.h"

#include <stdlib.h>

bool buffers_allocate(buffer_sets *buffers, uint64_t bytes, void **memory, message *why) {
    if (cvk_alloc(buffers->context, bytes, memory) != CVK_OK) return refuse(why, "%s", cvk_last_error());
    buffers->allocations = grow(buffers->allocations, buffers->allocation_count, sizeof *buffers->allocations);
    buffers->allocations[buffers->allocation_count++] = *memory;
    return true;
}

peer_buffers peer_buffers_of(const check_buffers *buffers) {
    return (peer_buffers){.a = buffers->a,
                          .b = buffers->b,
                          .out = buffers->out,
                          .workspace = buffers->workspace,
                          .scale = buffers->scale,
                          .residual_scale = buffers->residual_scale,
                          .output_scale = buffers->output_scale,
                          .bias = buffers->bias,
                          .channel_scales = buffers->channel_scales,
                          .residual = buffers->residual,
                          .x_zero_point = buffers->x_zero_point,
                          .y_zero_point = buffers->y_zero_point};
}

static int32_t count_sets(const session *run, const trial *work) {
    return run->is_timed ? work->roofline.buffer_sets : work->peers->count > 0;
}

/* A CPU's allocator promises more than there is, and the system ends the process that takes it at its word. */
bool fits_in_memory(const session *run, const trial *work, uint64_t workspace_bytes, message *why) {
    const double gibibyte = 1 << 30, available = (double)run->device.info.memory_bytes;
    const int32_t copies = count_sets(run, work) + 1; /* the checker has a set too */
    double needed = (double)workspace_bytes;
    for (check_tensor tensor = 0; tensor < CHECK_ALL_TENSORS; tensor++)
        needed += (double)check_tensor_bytes(&work->problem, tensor) * copies;
    return needed <= available ||
           refuse(why, "the tensors%s need %.1f GiB of memory (%.0f bytes), and the device has %.1f GiB",
                  workspace_bytes ? " and the workspace" : "", needed / gibibyte, needed, available / gibibyte);
}

static void place(peer_buffers *set, check_role role, void *memory) {
    const void **inputs[] = {[CHECK_A] = &set->a,
                             [CHECK_B] = &set->b,
                             [CHECK_BIAS] = &set->bias,
                             [CHECK_CHANNEL_SCALES] = &set->channel_scales,
                             [CHECK_RESIDUAL] = &set->residual};
    if (role == CHECK_OUT)
        set->out = memory;
    else
        *inputs[role] = memory;
}

/* Allocates the tensor in every set, and gives the inputs of all sets the same data. The sets share one bias and one
 * vector of scales, since a peer keeps a single converted copy of those. */
static bool add_tensor(const session *run, const trial *work, check_role role, buffer_sets *buffers, message *why) {
    const check_tensor tensor = check_tensor_of(work->problem.operation, role);
    const uint64_t bytes = check_tensor_bytes(&work->problem, tensor);
    const bool rotates = role != CHECK_BIAS && role != CHECK_CHANNEL_SCALES;
    void *first = NULL;
    if (!bytes) return true;
    if (!buffers_allocate(buffers, bytes, &first, why)) return false;
    if (role != CHECK_OUT) {
        check_result filled = check_fill_random(buffers->context, &work->problem, tensor, run->settings->seed, first);
        if (filled.status != CHECK_OK) return refuse(why, "%s", filled.note);
    }
    for (int32_t set = 0; set < buffers->count; set++) {
        void *memory = first;
        if (set && rotates && !buffers_allocate(buffers, bytes, &memory, why)) return false;
        if (memory != first && role != CHECK_OUT && cvk_copy(buffers->context, memory, first, bytes, NULL) != CVK_OK)
            return refuse(why, "%s", cvk_last_error());
        place(&buffers->sets[set], role, memory);
    }
    return true;
}

bool buffers_create(const session *run, const trial *work, buffer_sets *buffers, message *why) {
    *buffers = (buffer_sets){.context = run->device.context, .count = count_sets(run, work)};
    if (!fits_in_memory(run, work, 0, why)) return false;
    buffers->sets = must(calloc((size_t)buffers->count, sizeof *buffers->sets));
    const check_buffers scalars = check_scalars(&work->problem, run->settings->seed);
    for (int32_t set = 0; set < buffers->count; set++) buffers->sets[set] = peer_buffers_of(&scalars);
    for (check_role role = CHECK_A; role < CHECK_ALL_TENSORS; role++)
        if (!add_tensor(run, work, role, buffers, why)) return false;
    return cvk_wait(buffers->context, NULL) == CVK_OK || refuse(why, "%s", cvk_last_error());
}

void buffers_free(buffer_sets *buffers) {
    for (size_t i = 0; i < buffers->allocation_count; i++) cvk_free(buffers->context, buffers->allocations[i]);
    free(buffers->allocations);
    free(buffers->sets);
}
