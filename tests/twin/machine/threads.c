/* A thread's place, and the ways that threads meet. */
#include "machine/machine.h"

int twin_thread_index(void) { return twin_self->index; }
int twin_block_index(int axis) { return twin_self->block->index[axis]; }
int twin_grid_size(int axis) { return twin_running.grid->blocks[axis]; }

static void open_gate(twin_gate *gate) {
    gate->arrived = 0;
    gate->openings++;
}

static void pass(twin_gate *gate, int count, const char *name) {
    if (++gate->arrived == count)
        open_gate(gate);
    else
        twin_await_change(&gate->openings, name);
}

static void leave(twin_gate *gate) {
    if (--gate->members == gate->arrived) open_gate(gate);
}

void twin_leave_gates(void) {
    leave(&twin_self->warp->gate);
    leave(&twin_self->block->gate);
    leave(&twin_running.gate);
}

void twin_sync_warp(void) { pass(&twin_self->warp->gate, twin_self->warp->gate.members, "sync_warp"); }
void twin_sync_block(void) { pass(&twin_self->block->gate, twin_self->block->gate.members, "sync_block"); }
void twin_sync_cluster(void) { pass(&twin_running.gate, twin_running.gate.members, "sync_cluster"); }

void twin_sync_some(int barrier, int count) {
    if (barrier < 1 || barrier >= TWIN_NAMED_BARRIERS || count % TWIN_LANES)
        twin_fault("there is no named barrier %d for %d threads", barrier, count);
    pass(&twin_self->block->named[barrier], count, "a named barrier");
}

void twin_as_warp(const char *name, twin_instruction *instruction, void *operands) {
    twin_warp *warp = twin_self->warp;
    if (warp->all_lanes.arrived && warp->instruction != instruction)
        twin_fault("reaches %s while other lanes are at another instruction", name);
    warp->instruction = instruction;
    warp->operands[twin_self->index % TWIN_LANES] = operands;
    if (warp->all_lanes.arrived == TWIN_LANES - 1) instruction(warp->operands);
    pass(&warp->all_lanes, TWIN_LANES, name);
}

typedef struct {
    unsigned given, source, taken;
} shuffle_operands;

static void shuffle(void *const *lanes) {
    for (int lane = 0; lane < TWIN_LANES; lane++) {
        shuffle_operands *own = lanes[lane];
        own->taken = ((const shuffle_operands *)lanes[own->source % TWIN_LANES])->given;
    }
}

unsigned twin_shuffle(unsigned value, int source_lane) {
    shuffle_operands own = {.given = value, .source = source_lane};
    twin_as_warp("a shuffle", shuffle, &own);
    return own.taken;
}

static void vote(void *const *lanes) {
    int any = 0;
    for (int lane = 0; lane < TWIN_LANES; lane++) any |= *(int *)lanes[lane];
    for (int lane = 0; lane < TWIN_LANES; lane++) *(int *)lanes[lane] = any;
}

int twin_vote(int holds) {
    twin_as_warp("a vote", vote, &holds);
    return holds;
}
