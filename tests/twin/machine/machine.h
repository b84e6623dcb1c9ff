/* The modelled card. It runs one cluster at a time, with a fiber for each thread.
 *
 * It takes the least convenient schedule that the hardware allows. A warp runs until it has to wait, so warps drift as
 * far apart as their barriers let them. An asynchronous copy poisons its target when it starts, and lands only when it
 * is waited for. An asynchronous read of shared memory also happens only then. */
#ifndef CVK_TWIN_MACHINE_MACHINE_H
#define CVK_TWIN_MACHINE_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/instructions.h"
#include "machine/grid.h"
#include "machine/queue.h"
#include "machine/tensor_map.h"

enum { TWIN_LANES = 32, TWIN_NAMED_BARRIERS = 16, TWIN_MOST_MBARRIERS = 128 };

/* Where threads meet. `members` counts those that have not exited. */
typedef struct {
    int members, arrived;
    unsigned openings;
} twin_gate;

typedef struct {
    int arrivals, missing;
    int64_t bytes; /* expected, less those that have landed */
    unsigned phase, changes;
    twin_queue in_flight;
} twin_mbarrier;

typedef struct {
    _Alignas(16) uint8_t shared[TWIN_MOST_SHARED_BYTES];
    int rank, index[3];
    twin_gate gate, named[TWIN_NAMED_BARRIERS];
    int mbarrier_count, in_flight;
    twin_mbarrier mbarriers[TWIN_MOST_MBARRIERS];
} twin_block;

/* Carries out an instruction for a whole warp, given each lane's operands. */
typedef void twin_instruction(void *const *lanes);

/* Asynchronous work that is committed and waited for in groups. Each item starts with its group's number. */
typedef struct {
    twin_queue items;
    int64_t committed;
} twin_groups;

typedef struct {
    twin_gate gate, all_lanes;
    twin_instruction *instruction;
    void *operands[TWIN_LANES];
    bool wgmma_fenced;
    twin_groups products;
} twin_warp;

typedef struct {
    void *stack_pointer;
    const unsigned *watched; /* it can go on once this is not `seen` */
    unsigned seen;
    bool exited;
    const char *waits_for;
    int index;
    twin_warp *warp;
    twin_block *block;
    twin_groups copies, stores;
} twin_thread;

typedef struct {
    const twin_grid *grid;
    int block_count;
    twin_gate gate;
    twin_block blocks[TWIN_MOST_CLUSTER_BLOCKS];
} twin_cluster;

/* ---- grid.c ---- */

extern twin_cluster twin_running;
extern twin_thread *twin_self;

/* Lets other threads run until the counter changes. */
void twin_await_change(const unsigned *counter, const char *what);

/* Ends the launch with an error that names the thread. */
_Noreturn void twin_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- threads.c ---- */

/* Returns once all 32 lanes have come here, and the instruction is done. */
void twin_as_warp(const char *name, twin_instruction *instruction, void *operands);

/* Takes an exiting thread out of every barrier. */
void twin_leave_gates(void);

/* ---- access.c ---- */

void twin_check_global(const char *access, const void *address, int64_t bytes, int alignment);
void *twin_shared(unsigned address, int bytes);

/* Where TMA and wgmma find a byte of shared memory, with a swizzle over `span` bytes, or 0 for none. */
static inline unsigned twin_swizzled(unsigned address, unsigned span) {
    return span ? address ^ (address >> 7 & (span / 16 - 1)) << 4 : address;
}

/* Removes and returns the oldest item, unless it is uncommitted or in the `pending` latest groups. */
void *twin_take_due(twin_groups *groups, int pending, size_t item_bytes);

/* Lands what is left of the first `count` copies that the thread has ever started. */
void twin_land_copies(twin_thread *thread, size_t count);

/* ---- tma.c and mbarrier.c ---- */

typedef struct {
    twin_tensor_map map;
    twin_box box;
    unsigned shared;
} twin_transfer;

/* Faults unless that block of the cluster can be reached now. */
twin_block *twin_block_of_rank(int rank);

/* Returns the bytes that it counts on its barrier. */
int twin_land_load(const twin_transfer *load);
void twin_barrier_attach_load(unsigned address, const twin_transfer *load);

/* ---- numbers.c and mma.c ---- */

enum { TWIN_LINE_BYTES = 32 };

/* What one instruction takes of a row of a, or of a column of b. */
typedef union {
    uint32_t words[TWIN_LINE_BYTES / 4];
    uint16_t halves[TWIN_LINE_BYTES / 2];
    uint8_t bytes[TWIN_LINE_BYTES];
} twin_line;

static inline int twin_type_bytes(twin_type type) {
    return type == TWIN_TF32 ? 4 : type == TWIN_I8 || type == TWIN_U8 ? 1 : 2;
}

/* The values as the matrix units see them. Returns their count. */
int twin_widen_line(twin_type type, const twin_line *line, float values[TWIN_LINE_BYTES]);

/* What a tensor load does through a map of tf32. */
uint32_t twin_round_to_even_tf32(uint32_t bits);

/* A warp's 16 rows of a, transposed so that a column of the product is one vector. */
typedef struct {
    float at[TWIN_LINE_BYTES][16];
} twin_rows;

void twin_set_row(twin_rows *a, int row, twin_type type, const twin_line *line);

/* Multiplies by one column of b. `sums` are each lane's, in the layout that mma.sync and wgmma share. */
void twin_add_column(void *const *sums, const twin_rows *a, int column, twin_type type, const twin_line *b);

#endif
