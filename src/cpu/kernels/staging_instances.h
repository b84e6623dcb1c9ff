/* Compiles the staging templates for one instruction set and float type. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_STAGING_INSTANCES_H
#define CVK_CPU_KERNELS_STAGING_INSTANCES_H

#include "cpu/kernels/staging_tile.h"
#include "cpu/kernels/winograd_tile.h"

static void read_part(const cvk_image_part *part, cvk_staged_part to) { move_part(part, to, true); }
static void write_part(const cvk_image_part *part, cvk_staged_part from) { move_part(part, from, false); }
static void input_f2(const cvk_tile_run *run) { run_to_points(run, (tile_form){2, 4}); }
static void input_f4(const cvk_tile_run *run) { run_to_points(run, (tile_form){4, 6}); }
static void gradient_f2(const cvk_tile_run *run) { run_to_points(run, (tile_form){2, 2}); }
static void gradient_f4(const cvk_tile_run *run) { run_to_points(run, (tile_form){4, 4}); }
static void output_f2(const cvk_tile_run *run) { run_from_points(run, 2); }
static void output_f4(const cvk_tile_run *run) { run_from_points(run, 4); }

/* A cvk_staging_kernels' initialiser. */
#define CVK_STAGING_INSTANCES                                                                                          \
    read_part, write_part, .transform_run = {{input_f2, input_f4}, {gradient_f2, gradient_f4}, {output_f2, output_f4}}

#endif
