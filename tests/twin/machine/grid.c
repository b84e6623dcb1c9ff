/* The scheduler. Every other launch takes clusters, warps and lanes backwards, so that no order can be relied on. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "machine/fiber.h"
#include "machine/machine.h"

enum { MOST_FIBERS = TWIN_MOST_CLUSTER_BLOCKS * TWIN_MOST_THREADS };

twin_cluster twin_running;
twin_thread *twin_self;

/* They are kept from launch to launch, and so is their queues' memory. A warp takes 32 slots even if it is short. */
static twin_thread threads[MOST_FIBERS];
static twin_warp warps[MOST_FIBERS / TWIN_LANES];
static int warp_count;

static void *scheduler;
static bool backwards;
static char failure[256];

static void append(const char *format, va_list arguments) {
    const size_t length = strlen(failure);
    vsnprintf(failure + length, sizeof failure - length, format, arguments);
}

__attribute__((format(printf, 1, 2))) static void report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
}

static void report_thread(const twin_thread *thread) {
    const int *block = thread->block->index;
    report("thread %d of block (%d, %d, %d)", thread->index, block[0], block[1], block[2]);
}

static void yield(void) { twin_fiber_switch(&twin_self->stack_pointer, scheduler); }

void twin_fault(const char *format, ...) {
    report_thread(twin_self);
    report(": ");
    va_list arguments;
    va_start(arguments, format);
    append(format, arguments);
    va_end(arguments);
    for (;;) yield();
}

void twin_await_change(const unsigned *counter, const char *what) {
    twin_self->watched = counter;
    twin_self->seen = *counter;
    twin_self->waits_for = what;
    yield();
}

static bool is_idle(const twin_groups *groups) { return groups->items.popped == groups->items.pushed; }

static void run_thread(void) {
    twin_running.grid->kernel->run(twin_running.grid->parameters);
    if (!is_idle(&twin_self->stores)) twin_fault("exits before its tensor stores have read shared memory");
    if (!is_idle(&twin_self->warp->products)) twin_fault("exits with wgmma in flight");
    twin_leave_gates();
    if (!twin_self->block->gate.members && twin_self->block->in_flight)
        twin_fault("its block exits with writes to its shared memory in flight");
    twin_self->exited = true;
    yield();
}

static void start_warp(twin_block *block, int first_thread) {
    const int left = twin_running.grid->threads - first_thread, first_slot = warp_count * TWIN_LANES;
    twin_warp *warp = &warps[warp_count++];
    *warp = (twin_warp){.gate.members = left < TWIN_LANES ? left : TWIN_LANES,
                        .products.items = twin_emptied(warp->products.items)};
    for (int lane = 0; lane < TWIN_LANES; lane++) {
        twin_thread *thread = &threads[first_slot + lane];
        *thread = (twin_thread){
            .stack_pointer = twin_fiber_start(first_slot + lane, run_thread),
            .exited = lane >= left,
            .index = first_thread + lane,
            .warp = warp,
            .block = block,
            .copies.items = twin_emptied(thread->copies.items),
            .stores.items = twin_emptied(thread->stores.items),
        };
        if (!thread->stack_pointer && !*failure) report("the host has no memory for a stack");
    }
}

static void start_block(int64_t cluster, int rank) {
    const twin_grid *grid = twin_running.grid;
    twin_block *block = &twin_running.blocks[rank];
    block->rank = rank;
    for (int axis = 0; axis < 3; axis++) {
        const int side = grid->cluster[axis], clusters = grid->blocks[axis] / side;
        block->index[axis] = (int)(cluster % clusters) * side + rank % side;
        cluster /= clusters;
        rank /= side;
    }
    block->gate = (twin_gate){.members = grid->threads};
    block->mbarrier_count = block->in_flight = 0;
    memset(block->named, 0, sizeof block->named);
    memset(block->shared, TWIN_POISON, grid->shared_bytes);
    for (int first = 0; first < grid->threads; first += TWIN_LANES) start_warp(block, first);
}

static int64_t in_order(int64_t index, int64_t count) { return backwards ? count - 1 - index : index; }

/* Gives each lane that can go on a turn. False if none can. */
static bool step_warp(int64_t warp) {
    bool ran = false;
    for (int lane = 0; lane < TWIN_LANES && !*failure; lane++) {
        twin_self = &threads[warp * TWIN_LANES + in_order(lane, TWIN_LANES)];
        if (twin_self->exited || (twin_self->watched && *twin_self->watched == twin_self->seen)) continue;
        twin_fiber_switch(&scheduler, twin_self->stack_pointer);
        ran = true;
    }
    return ran;
}

/* Names the first thread of each run that waits for the same thing. */
static void report_deadlock(void) {
    const twin_thread *last = NULL;
    for (int i = 0; i < warp_count * TWIN_LANES; i++) {
        if (threads[i].exited || (last && last->watched == threads[i].watched)) continue;
        report(last ? ", " : "deadlock: ");
        report_thread(last = &threads[i]);
        report(" waits at %s", last->waits_for);
    }
}

static void run_cluster(int64_t cluster) {
    twin_running.gate = (twin_gate){.members = twin_running.block_count * twin_running.grid->threads};
    warp_count = 0;
    for (int rank = 0; rank < twin_running.block_count; rank++) start_block(cluster, rank);
    while (twin_running.gate.members && !*failure) {
        bool ran = false;
        for (int warp = 0; warp < warp_count; warp++)
            while (step_warp(in_order(warp, warp_count))) ran = true;
        if (!ran) report_deadlock();
    }
}

const char *twin_run_grid(const twin_grid *grid) {
    twin_running.grid = grid;
    twin_running.block_count = grid->cluster[0] * grid->cluster[1] * grid->cluster[2];
    const int64_t clusters = (int64_t)grid->blocks[0] * grid->blocks[1] * grid->blocks[2] / twin_running.block_count;
    *failure = '\0';
    for (int64_t i = 0; i < clusters && !*failure; i++) run_cluster(in_order(i, clusters));
    backwards = !backwards;
    twin_running.grid = NULL;
    return *failure ? failure : NULL;
}
