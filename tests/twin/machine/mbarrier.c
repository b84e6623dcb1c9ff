/* Barriers in shared memory. A barrier's eight bytes only say where its state is, so overwriting them shows. */
#include <stdlib.h>
#include <string.h>

#include "machine/machine.h"

enum { MARK = 0x7261426D, LARGEST_COUNT = (1 << 20) - 1 };

typedef struct {
    uint32_t mark, index;
} handle;

/* Asynchronous work that counts on a barrier when it is done. */
typedef struct {
    enum { COPIES, LOAD, MESSAGE } kind;
    union {
        struct {
            twin_thread *thread;
            size_t count;
        } copies;
        twin_transfer load;
        struct {
            void *to;
            uint32_t values[4];
        } message;
    };
} completion;

/* The same place as `address`, in any block of the cluster. */
static void *shared_of(twin_block *block, unsigned address, int bytes) {
    return block->shared + (twin_shared_range(address, bytes, bytes) - twin_self->block->shared);
}

static twin_mbarrier *barrier_at(twin_block *block, unsigned address) {
    const handle *stored = shared_of(block, address, sizeof *stored);
    if (stored->mark != MARK || stored->index >= (uint32_t)block->mbarrier_count)
        twin_fault("shared offset %u holds no initialised mbarrier", address - twin_shared_base());
    return &block->mbarriers[stored->index];
}

void twin_barrier_init(unsigned address, int arrivals) {
    twin_block *block = twin_self->block;
    if (arrivals < 1 || arrivals > LARGEST_COUNT) twin_fault("an mbarrier cannot count %d arrivals", arrivals);
    if (block->mbarrier_count == TWIN_MOST_MBARRIERS) twin_fault("the twin has no room for another mbarrier");
    *(handle *)twin_shared(address, sizeof(handle)) = (handle){MARK, block->mbarrier_count};
    twin_mbarrier *barrier = &block->mbarriers[block->mbarrier_count++];
    *barrier =
        (twin_mbarrier){.arrivals = arrivals, .missing = arrivals, .in_flight = twin_emptied(barrier->in_flight)};
}

static void count(twin_mbarrier *barrier, int arrivals, int64_t bytes) {
    barrier->missing -= arrivals;
    barrier->bytes += bytes;
    if (barrier->missing < 0) twin_fault("one arrival too many in an mbarrier's phase");
    if (llabs(barrier->bytes) > LARGEST_COUNT) twin_fault("an mbarrier's count of bytes overflows");
    if (barrier->missing || barrier->bytes) return;
    barrier->missing = barrier->arrivals;
    barrier->phase++;
    barrier->changes++;
}

void twin_barrier_arrive(unsigned address, unsigned expected_bytes) {
    count(barrier_at(twin_self->block, address), 1, expected_bytes);
}

static completion *attach(twin_block *block, unsigned address) {
    twin_mbarrier *barrier = barrier_at(block, address);
    barrier->changes++;
    block->in_flight++;
    return twin_push(&barrier->in_flight, sizeof(completion));
}

void twin_barrier_arrive_after_copies(unsigned address) {
    *attach(twin_self->block, address) = (completion){COPIES, .copies = {twin_self, twin_self->copies.items.pushed}};
}

void twin_barrier_attach_load(unsigned address, const twin_transfer *load) {
    *attach(twin_self->block, address) = (completion){LOAD, .load = *load};
}

twin_block *twin_block_of_rank(int rank) {
    if (rank < 0 || rank >= twin_running.block_count) twin_fault("its cluster has no block %d", rank);
    twin_block *block = &twin_running.blocks[rank];
    if (!twin_running.gate.openings) twin_fault("sends to block %d before the cluster has met", rank);
    if (!block->gate.members) twin_fault("sends to block %d, which has exited", rank);
    return block;
}

void twin_barrier_arrive_in_block(int rank, unsigned address) {
    count(barrier_at(twin_block_of_rank(rank), address), 1, 0);
}

void twin_send_to_block(int rank, unsigned to, unsigned barrier, const void *sums) {
    twin_block *block = twin_block_of_rank(rank);
    completion sent = {MESSAGE, .message.to = shared_of(block, to, sizeof sent.message.values)};
    memcpy(sent.message.values, sums, sizeof sent.message.values);
    memset(sent.message.to, TWIN_POISON, sizeof sent.message.values);
    *attach(block, barrier) = sent;
}

static void complete(twin_mbarrier *barrier, const completion *next) {
    if (next->kind == COPIES) {
        twin_land_copies(next->copies.thread, next->copies.count);
        count(barrier, 1, 0);
    } else if (next->kind == LOAD) {
        count(barrier, 0, -twin_land_load(&next->load));
    } else {
        memcpy(next->message.to, next->message.values, sizeof next->message.values);
        count(barrier, 0, -(int64_t)sizeof next->message.values);
    }
    barrier->in_flight.popped++;
    twin_self->block->in_flight--;
}

void twin_barrier_wait(unsigned address, unsigned parity) {
    twin_mbarrier *barrier = barrier_at(twin_self->block, address);
    while (barrier->phase % 2 == parity % 2) {
        const completion *next = twin_front(&barrier->in_flight, sizeof *next);
        if (next)
            complete(barrier, next);
        else
            twin_await_change(&barrier->changes, "an mbarrier");
    }
}
