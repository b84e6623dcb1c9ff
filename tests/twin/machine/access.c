/* Global and shared memory, and cp.async between them. */
#include <inttypes.h>
#include <string.h>

#include "machine/fiber.h"
#include "machine/machine.h"

/* As on the card, a shared address starts after the system's own kilobyte, and holds its block's rank. */
enum { RESERVED_BYTES = 1024, RANK_SHIFT = 24 };

static void check_alignment(const char *access, const void *address, int alignment) {
    if ((uintptr_t)address & (alignment - 1))
        twin_fault("a %s at %p is not aligned to %d bytes", access, address, alignment);
}

void twin_check_global(const char *access, const void *address, int64_t bytes, int alignment) {
    check_alignment(access, address, alignment);
    if (!twin_running.grid->is_allocated(address, bytes))
        twin_fault("a %s of %" PRId64 " bytes at %p is outside every allocation", access, bytes, address);
}

void twin_check_load(const void *from, int bytes, int alignment) { twin_check_global("load", from, bytes, alignment); }

void twin_check_store(const void *to, int bytes) {
    if (!twin_is_on_fiber_stack(to)) twin_check_global("store", to, bytes, bytes);
}

unsigned twin_shared_base(void) { return (twin_self->block->rank << RANK_SHIFT) + RESERVED_BYTES; }

uint8_t *twin_shared_range(unsigned address, int bytes, int alignment) {
    const int64_t offset = (int64_t)address - twin_shared_base();
    const int size = twin_running.grid->shared_bytes;
    if (offset < 0 || offset + bytes > size)
        twin_fault("%d bytes at %" PRId64 " are outside the %d bytes of shared memory", bytes, offset, size);
    if (offset & (alignment - 1)) twin_fault("shared offset %" PRId64 " is not aligned to %d bytes", offset, alignment);
    return twin_self->block->shared + offset;
}

void *twin_shared(unsigned address, int bytes) { return twin_shared_range(address, bytes, bytes); }

void *twin_take_due(twin_groups *groups, int pending, size_t item_bytes) {
    int64_t *group = twin_front(&groups->items, item_bytes);
    if (!group || *group >= groups->committed - pending) return NULL;
    groups->items.popped++;
    return group;
}

typedef struct {
    int64_t group;
    void *to;
    const void *from;
    int bytes, bytes_read;
} async_copy;

void twin_copy_async(unsigned to, const void *from, int bytes, int bytes_read) {
    if (bytes_read < 0 || bytes_read > bytes) twin_fault("a copy of %d bytes cannot read %d", bytes, bytes_read);
    if (bytes_read)
        twin_check_load(from, bytes_read, bytes);
    else
        check_alignment("load", from, bytes);
    twin_groups *copies = &twin_self->copies;
    async_copy *copy = twin_push(&copies->items, sizeof *copy);
    *copy = (async_copy){copies->committed, twin_shared(to, bytes), from, bytes, bytes_read};
    memset(copy->to, TWIN_POISON, bytes);
}

static void land(const async_copy *copy) {
    if (copy->bytes_read < copy->bytes) memset(copy->to, 0, copy->bytes);
    if (copy->bytes_read) memcpy(copy->to, copy->from, copy->bytes_read);
}

void twin_land_copies(twin_thread *thread, size_t count) {
    for (twin_queue *copies = &thread->copies.items; copies->popped < count; copies->popped++)
        land(twin_front(copies, sizeof(async_copy)));
}

void twin_commit_copies(void) { twin_self->copies.committed++; }

void twin_wait_for_copies(int pending) {
    for (const async_copy *copy; (copy = twin_take_due(&twin_self->copies, pending, sizeof *copy));) land(copy);
}
