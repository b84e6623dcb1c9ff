/* The kernels of `transform`, `fourier`, `unfold` and `fold` that one sum type has. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_MAP_INSTANCES_H
#define CVK_CPU_KERNELS_MAP_INSTANCES_H

#include "cpu/kernels/fold_tile.h"

#ifdef CVK_SUMS_I32
#include "cpu/kernels/unfold_tile.h"
#define OWN_MAP_KERNELS .unfold_any = unfold_any, .unfold_pixels = unfold_pixels, .unfold_plane = unfold_plane
#else
#include "cpu/kernels/fourier_tile.h"
#include "cpu/kernels/transform_tile.h"
#define OWN_MAP_KERNELS .map_tile = map_tile, .fourier_column = fourier_column
#endif

#define MAP_KERNELS .add_lines = add_lines, .write_lines = write_lines, OWN_MAP_KERNELS

#endif
