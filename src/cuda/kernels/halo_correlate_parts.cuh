/* Which part of the filter a block, a warpgroup and a warp of halo_correlate.cu hold. */
#pragma once

#include "halo_correlate_arguments.h"
#include "stages.cuh"

typedef cvk_halo_correlate_arguments arguments;

constexpr int WARPS = 4 * WARPGROUPS, SLOTS_PER_SLAB = 64 / K_BOX, COLUMNS = SPAN * C_BOX;

struct block_part {
    int group, k, c, tap[3]; /* the first of each */
    cvk_depth_part depth;
    int split; /* among the blocks of `depth` */

    DEVICE explicit block_part(const arguments &args) : group(block_x()), tap{}, depth(args.depth_parts[0]) {
        c = take_digit(group, args.c_parts) * C_BOX;
        k = take_digit(group, args.k_parts) * (int)args.k_boxes.value * K_BOX;
        tap[2] = take_digit(group, args.w_parts) * args.held[2];
        tap[1] = take_digit(group, args.h_parts) * args.held[1];
#pragma unroll
        for (int i = 1; i < DEPTH_PARTS; i++) {
            if (block_y() < args.depth_parts[i].first_block) break;
            depth = args.depth_parts[i];
            tap[0] += args.held[0];
        }
        split = block_y() - depth.first_block;
    }
};

/* `d` and `h` count in x, and `w` in dy. */
struct tile_corner {
    int image, d, h, w;

    DEVICE tile_corner(const arguments &args, const block_part &block, int tile) : image(tile) {
        w = take_digit(image, args.tiles_across) * args.tile[1];
        d = take_digit(image, block.depth.planes) + block.depth.first_plane;
        h = take_digit(image, args.tiles_down) * args.tile[0] + args.first_row;
    }
};

/* K_BOX rows of the product: a patch of dy, from one of its rows on. A later row meets an earlier tap. */
struct slot {
    int row, k_box, plane, patch;

    DEVICE slot(const arguments &args, int index) : patch(index) {
        row = take_digit(patch, args.held_rows);
        plane = patch;
        k_box = take_digit(plane, args.k_boxes);
    }

    DEVICE int offset(const arguments &args) const {
        return patch * args.dy_patch_bytes + row * args.conv.dilation[1] * args.dy_row_bytes;
    }
};

/* A warpgroup multiplies one slab of slots with SPAN taps along W. */
struct warp_part {
    int first_slot, own_slot, tap;

    DEVICE warp_part(const arguments &args, int warp) {
        int span = warp / 4;
        first_slot = take_digit(span, args.slabs) * SLOTS_PER_SLAB;
        own_slot = first_slot + warp % 4 * 16 / K_BOX;
        tap = span * SPAN;
    }
};
