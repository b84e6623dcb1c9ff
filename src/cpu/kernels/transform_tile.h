/* Winograd's matrices on a tile, one axis after the other. Each matrix has a loop of its own with its entries folded
 * in, so any pair of them runs as fast as any other. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_TRANSFORM_TILE_H
#define CVK_CPU_KERNELS_TRANSFORM_TILE_H

#include "cpu/kernels/bundle.h"

enum { TILE_ROW = CVK_MOST_POINTS * BUNDLE, TILE_SCALARS = CVK_MOST_POINTS * TILE_ROW };

/* Element i of line j lies at offset + j * line_step + i * along.step. */
typedef struct {
    int64_t offset, line_step;
    cvk_tile_edge along;
    int64_t ahead;
} line_set;

typedef struct {
    const scalar *from;
    scalar *to;
    line_set source, target;
    cvk_range lines;
    int length;
} map_pass;

typedef struct {
    const scalar *from[CVK_MOST_POINTS];
    scalar *to[CVK_MOST_POINTS];
    int length;
} line_runs;

/* Starts from an entry of 1 where there is one, which saves a multiplication. */
CVK_INLINE vec map_row(cvk_map map, int row, const vec x[CVK_MOST_POINTS]) {
    int first = -1;
    CVK_UNROLL
    for (int i = 0; i < CVK_MOST_POINTS; i++)
        if (cvk_map_at(map, row, i) == 1 || (first < 0 && cvk_map_at(map, row, i) != 0)) first = i;
    vec sum = x[first] * (scalar)cvk_map_at(map, row, first);
    CVK_UNROLL
    for (int i = 0; i < CVK_MOST_POINTS; i++) {
        const scalar entry = (scalar)cvk_map_at(map, row, i);
        if (i == first || entry == 0) continue;
        sum = entry == 1 ? sum + x[i] : entry == -1 ? sum - x[i] : vec_fma(vec_broadcast(entry), x[i], sum);
    }
    return sum;
}

CVK_INLINE void map_line(const line_runs *runs, cvk_map map) {
    const line_runs line = *runs;
    for (int64_t lane = 0; lane < line.length; lane += CVK_LANES) {
        CVK_OPAQUE(lane);
        vec x[CVK_MOST_POINTS];
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++)
            x[i] = i < cvk_map_columns(map) ? vec_load(line.from[i] + lane) : vec_zero();
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++)
            if (i < cvk_map_rows(map)) vec_store(line.to[i] + lane, map_row(map, i, x));
    }
}

CVK_INLINE void map_either_way(const line_runs *line, cvk_matrix_name matrix, bool transposed) {
    if (transposed) {
        map_line(line, (cvk_map){matrix, true});
    } else {
        map_line(line, (cvk_map){matrix, false});
    }
}

/* Pointing the elements outside the tensor elsewhere keeps tests out of the inner loop. */
static void run_pass(const map_pass *pass, cvk_map map) {
    alignas(CVK_CACHE_LINE) scalar unwanted[BUNDLE];
    const line_set source = pass->source, target = pass->target;
    for (int64_t j = pass->lines.begin; j < pass->lines.end; j++) {
        const int64_t first = source.offset + j * source.line_step, out = target.offset + j * target.line_step;
        line_runs line;
        line.length = pass->length;
        CVK_UNROLL
        for (int i = 0; i < CVK_MOST_POINTS; i++) line.from[i] = zero_run, line.to[i] = unwanted;
        for (int64_t i = source.along.inside.begin; i < source.along.inside.end; i++) {
            line.from[i] = pass->from + (first + i * source.along.step);
            if (source.ahead) fetch_run(line.from[i] + source.ahead, line.length);
        }
        for (int64_t i = target.along.inside.begin; i < target.along.inside.end; i++) {
            line.to[i] = pass->to + (out + i * target.along.step);
            if (target.ahead) fetch_run(line.to[i] + target.ahead, line.length);
        }
        switch (map.matrix) {
        case CVK_IDENTITY_MATRIX: map_either_way(&line, CVK_IDENTITY_MATRIX, false); break;
        case CVK_F2_INPUT: map_either_way(&line, CVK_F2_INPUT, map.transposed); break;
        case CVK_F2_FILTER: map_either_way(&line, CVK_F2_FILTER, map.transposed); break;
        case CVK_F2_OUTPUT: map_either_way(&line, CVK_F2_OUTPUT, map.transposed); break;
        case CVK_F4_INPUT: map_either_way(&line, CVK_F4_INPUT, map.transposed); break;
        case CVK_F4_FILTER: map_either_way(&line, CVK_F4_FILTER, map.transposed); break;
        case CVK_F4_OUTPUT: map_either_way(&line, CVK_F4_OUTPUT, map.transposed); break;
        }
    }
}

CVK_INLINE line_set staged_rows(cvk_range inside) { return (line_set){0, TILE_ROW, {BUNDLE, inside}, 0}; }
CVK_INLINE line_set staged_columns(cvk_range inside) { return (line_set){0, BUNDLE, {TILE_ROW, inside}, 0}; }

static void map_tile(const cvk_tile_map *tile) {
    alignas(CVK_CACHE_LINE) scalar staged[TILE_SCALARS], between[TILE_SCALARS];
    const cvk_bundle *bundle = &tile->bundle;
    const cvk_tile_edge *from = tile->from, *to = tile->to;
    const int length = run_length(bundle);

    map_pass rows = {.from = bundle->from,
                     .to = between,
                     .source = {bundle->source.offset, from[0].step, from[1], bundle->source.ahead},
                     .target = staged_rows(to[1].inside),
                     .lines = from[0].inside,
                     .length = length};
    if (!holds_runs(&bundle->source, length)) {
        for (int64_t i = from[0].inside.begin; i < from[0].inside.end; i++)
            for (int64_t j = from[1].inside.begin; j < from[1].inside.end; j++)
                stage_in(bundle, i * from[0].step + j * from[1].step, staged + i * TILE_ROW + j * BUNDLE);
        rows.from = staged;
        rows.source = staged_rows(from[1].inside);
    }
    run_pass(&rows, tile->maps[1]);

    const bool direct = holds_runs(&bundle->target, length);
    const map_pass columns = {.from = between,
                              .to = direct ? bundle->to : staged,
                              .source = staged_columns(from[0].inside),
                              .target = direct
                                            ? (line_set){bundle->target.offset, to[1].step, to[0], bundle->target.ahead}
                                            : staged_columns(to[0].inside),
                              .lines = to[1].inside,
                              .length = length};
    run_pass(&columns, tile->maps[0]);
    for (int64_t i = to[0].inside.begin; !direct && i < to[0].inside.end; i++)
        for (int64_t j = to[1].inside.begin; j < to[1].inside.end; j++)
            stage_out(bundle, i * to[0].step + j * to[1].step, staged + i * TILE_ROW + j * BUNDLE);
}

#endif
