/* Compiles the staging templates for one instruction set and float type. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_STAGING_INSTANCES_H
#define CVK_CPU_KERNELS_STAGING_INSTANCES_H

#include "cpu/kernels/staging_tile.h"
#include "cpu/kernels/winograd_tile.h"

static void read_part(const cvk_image_part *part, cvk_staged_part to) { move_part(part, to, true); }
static void write_part(const cvk_image_part *part, cvk_staged_part from) { move_part(part, from, false); }
static void to_points_f2(const cvk_tile_run *run) { run_to_points(run, 2); }
static void to_points_f4(const cvk_tile_run *run) { run_to_points(run, 4); }
static void from_points_f2(const cvk_tile_run *run) { run_from_points(run, 2); }
static void from_points_f4(const cvk_tile_run *run) { run_from_points(run, 4); }

/* A cvk_staging_kernels' initialiser. */
#define CVK_STAGING_INSTANCES                                                                                          \
    read_part, write_part, {to_points_f2, to_points_f4}, { from_points_f2, from_points_f4 }

#endif
