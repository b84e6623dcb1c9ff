/* Runs a CPU's subject on copies of its buffers that start, and then end, at a page that cannot be read. This finds a
 * stray read whose value is discarded, which the bands miss. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check/checker.h"
#include "check/result.h"

enum { MOST_MAPPINGS = CHECK_ROLES + OUTPUTS + 2, SCRATCH_ALIGNMENT = 16 };

typedef struct {
    bool at_end;
    int error; /* an errno */
    int32_t count;
    struct {
        uint8_t *start;
        size_t bytes;
    } mappings[MOST_MAPPINGS];
} fences;

/* NULL for NULL, and after an error. */
static void *fenced_copy(fences *all, const void *memory, int64_t bytes) {
    if (!memory) return NULL;
    const int64_t page = sysconf(_SC_PAGESIZE), inner = check_divide_up(bytes, page) * page;
    uint8_t *start = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start != MAP_FAILED) {
        all->mappings[all->count].start = start;
        all->mappings[all->count++].bytes = inner + 2 * page;
    }
    if (start != MAP_FAILED && !mprotect(start + page, inner, PROT_READ | PROT_WRITE))
        return memcpy(start + page + (all->at_end ? inner - bytes : 0), memory, bytes);
    all->error = errno;
    return NULL;
}

static void *fenced_tensor(fences *all, const void *memory, const check_shape *shape, check_role role) {
    if (!memory) return NULL;
    check_view bare = *check_view_of(shape, role);
    bare.size[AXIS_ROUND] = 1;
    check_view_finish(&bare);
    return fenced_copy(all, memory, check_view_bytes(&bare));
}

static void *fenced_scratch(fences *all, const check_scratch *area) {
    return fenced_copy(all, check_interior(area),
                       check_divide_up((int64_t)area->bytes, SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT);
}

static bool run_fenced(checker *check, const pass *run, fences *all) {
    const check_shape *shape = shape_of(check);
    const check_subject *subject = run->subject;
    check_buffers buffers = check_buffers_for(check, run, 0);
    buffers.a = fenced_tensor(all, buffers.a, shape, CHECK_A);
    buffers.b = fenced_tensor(all, buffers.b, shape, CHECK_B);
    buffers.out = fenced_tensor(all, buffers.out, shape, CHECK_OUT);
    buffers.bias = fenced_tensor(all, buffers.bias, shape, CHECK_BIAS);
    buffers.channel_scales = fenced_tensor(all, buffers.channel_scales, shape, CHECK_CHANNEL_SCALES);
    buffers.residual = fenced_tensor(all, buffers.residual, shape, CHECK_RESIDUAL);
    buffers.bias_gradient = fenced_tensor(all, buffers.bias_gradient, &check->outputs[BIAS].shape, CHECK_OUT);
    buffers.workspace = fenced_scratch(all, &check->workspace);
    void *packed = fenced_scratch(all, &check->packed);
    if (all->error) return check_fail(check->device.result, "cannot map protected pages: %s", strerror(all->error));
    if (subject->prepare_filter &&
        !check_callback_succeeded(check, subject->prepare_filter(subject->user, buffers.b, packed)))
        return false;
    if (packed) buffers.b = packed;
    return check_callback_succeeded(check, subject->launch(subject->user, &buffers));
}

/* The copies take as much again. */
static bool has_room(const checker *check) {
    uint64_t bytes = check->workspace.bytes + check->packed.bytes;
    for (check_role role = CHECK_A; role < CHECK_ROLES; role++)
        bytes += check_view_bytes(check_view_of(shape_of(check), role));
    return bytes <= check->spare_bytes ||
           check_fail(check->device.result, "protected pages need %llu more bytes", (unsigned long long)bytes);
}

bool check_guard_pages(checker *check, const pass *run) {
    if (check_is_gpu(check->device.context)) return true;
    bool runs = has_room(check) && check_load_inputs(check, run);
    for (int32_t at_end = 0; runs && at_end < 2; at_end++) {
        fences all = {.at_end = at_end};
        runs = run_fenced(check, run, &all);
        for (int32_t i = 0; i < all.count; i++) munmap(all.mappings[i].start, all.mappings[i].bytes);
    }
    return runs;
}
