/* The machine, as the driver sees it. */
#ifndef CVK_TWIN_MACHINE_GRID_H
#define CVK_TWIN_MACHINE_GRID_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/instructions.h"

enum { TWIN_MOST_THREADS = 1024, TWIN_MOST_CLUSTER_BLOCKS = 8, TWIN_MOST_SHARED_BYTES = 227 * 1024 };

/* What fresh memory holds: a NaN in every type. */
enum { TWIN_POISON = 0xFF };

typedef struct {
    const twin_kernel *kernel;
    void *const *parameters;
    int blocks[3], cluster[3], threads, shared_bytes;
    bool (*is_allocated)(const void *address, uint64_t bytes);
} twin_grid;

/* Runs a grid that is within the limits above, for one caller at a time. Returns NULL, or what went wrong. */
const char *twin_run_grid(const twin_grid *grid);

#endif
