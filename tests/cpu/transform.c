/* `transform` against its definition. */
#include "cases.h"
#include "kernel_check.h"

/* Returns false if the element lies outside the tensor. */
static bool add_offset(const cvk_tiling *tiling, int64_t tile, int64_t i, int64_t *offset) {
    const int64_t coordinate = tile * tiling->step + i - tiling->pad;
    *offset += tile * tiling->tile_stride + (i - tiling->pad) * tiling->stride;
    return coordinate >= 0 && coordinate < tiling->extent;
}

static double map_element(const kernel_check *check, int64_t line, const int64_t tile[2], const int64_t row[2]) {
    const cvk_tile_axis *axes = check->primitive.transform.axes;
    double sum = 0;
    for (int a = 0; a < cvk_map_columns(axes[0].map); a++) {
        for (int b = 0; b < cvk_map_columns(axes[1].map); b++) {
            const double factor =
                cvk_map_at(axes[0].map, (int32_t)row[0], a) * cvk_map_at(axes[1].map, (int32_t)row[1], b);
            int64_t at = line;
            if (factor != 0 && add_offset(&axes[0].from, tile[0], a, &at) && add_offset(&axes[1].from, tile[1], b, &at))
                sum += factor * get_element(&check->from, at);
        }
    }
    return sum;
}

static void compute_reference(const kernel_check *check) {
    const cvk_move *lines = &check->primitive.transform.lines;
    const cvk_tile_axis *axes = check->primitive.transform.axes;
    const int64_t extents[] = {axes[0].tiles, axes[1].tiles, cvk_map_rows(axes[0].map), cvk_map_rows(axes[1].map),
                               cvk_move_elements(lines)};
    int64_t index[CVK_COUNT(extents)] = {0};
    do {
        line_start line = line_at(lines, index[4]);
        if (add_offset(&axes[0].to, index[0], index[2], &line.to) &&
            add_offset(&axes[1].to, index[1], index[3], &line.to))
            set_element(&check->expected, line.to,
                        line.weight < lines->limit ? map_element(check, line.from, index, index + 2) : 0);
    } while (next_index(CVK_COUNT(extents), extents, index));
}

/* Either an image that the tiles cut, with padding, or whole tiles with a stride of their own. Only those that are read
 * overlap. */
static tensor lay_out_side(cvk_transform *transform, bool written, uint64_t *state) {
    cvk_move *lines = &transform->lines;
    const bool image = test_draw(state, 0, 1);
    strided_axis axes[MOST_AXES];
    int rank = 0;
    for (cvk_move_axis *line = lines->axes + lines->rank - 1; line >= lines->axes; line--)
        axes[rank++] = (strided_axis){line->extent, written ? &line->to : &line->from};
    cvk_tiling *tilings[2];
    for (int i = 0; i < 2; i++) {
        cvk_tile_axis *axis = &transform->axes[i];
        const int64_t size = written ? cvk_map_rows(axis->map) : cvk_map_columns(axis->map);
        cvk_tiling *tiling = tilings[i] = written ? &axis->to : &axis->from;
        *tiling = (cvk_tiling){.extent = size};
        if (image) {
            tiling->step = written ? size : test_draw(state, 1, size);
            tiling->pad = test_draw(state, -1, 3);
            tiling->extent = test_draw(state, 1, axis->tiles * tiling->step + 3);
        } else {
            axes[rank++] = (strided_axis){axis->tiles, &tiling->tile_stride};
        }
        axes[rank++] = (strided_axis){tiling->extent, &tiling->stride};
    }
    const tensor memory =
        lay_out_axes(written ? lines->to.type : lines->from.type, rank, axes, test_draw(state, 0, 1), state);
    for (int i = 0; image && i < 2; i++) tilings[i]->tile_stride = tilings[i]->step * tilings[i]->stride;
    return memory;
}

/* As a plan has it: an image in any strides, and dense points whose channels are adjacent. */
static void lay_out_image_and_points(kernel_check *check, int32_t sum_type, uint64_t *state) {
    static const cvk_map maps[] = {{CVK_F2_INPUT, false}, {CVK_F2_OUTPUT, false}, {CVK_F2_OUTPUT, true},
                                   {CVK_F4_INPUT, false}, {CVK_F4_OUTPUT, false}, {CVK_F4_OUTPUT, true}};
    const cvk_map map = maps[test_draw(state, 0, CVK_COUNT(maps) - 1)];
    const bool writes = cvk_map_rows(map) < cvk_map_columns(map), is_long = test_draw(state, 0, 3) == 0;
    const int64_t side = cvk_matrices[map.matrix].columns, channels = 16 * test_draw(state, 1, is_long ? 1 : 5);
    cvk_transform *transform = &check->primitive.transform;
    cvk_move *lines = &transform->lines;
    *lines = (cvk_move){.from.type = sum_type,
                        .to.type = sum_type,
                        .rank = 1,
                        .axes = {{channels, 1, 1, 0, 0}},
                        .limit = 1,
                        .terms = 1};
    cvk_place *place = writes ? &lines->to : &lines->from;
    place->type = draw_type(sum_type, state);
    strided_axis axes[3] = {{channels, writes ? &lines->axes[0].to : &lines->axes[0].from}};
    cvk_tiling *pixels[2];
    const int64_t tiles[] = {test_draw(state, 1, 2), is_long ? 18 : test_draw(state, 1, 3)};
    const int64_t point_step = tiles[0] * tiles[1] * channels;
    for (int i = 0; i < 2; i++) {
        cvk_tile_axis *axis = &transform->axes[i];
        *axis = (cvk_tile_axis){.tiles = tiles[i], .map = map};
        *(writes ? &axis->from : &axis->to) = (cvk_tiling){
            .extent = side, .stride = point_step * (i ? 1 : side), .tile_stride = channels * (i ? 1 : tiles[1])};
        pixels[i] = writes ? &axis->to : &axis->from;
        *pixels[i] = (cvk_tiling){.step = side - 2,
                                  .pad = writes ? 0 : test_draw(state, -1, 3),
                                  .extent = tiles[i] * (side - 2) - test_draw(state, 0, side - 3)};
        axes[2 - i] = (strided_axis){pixels[i]->extent, &pixels[i]->stride};
    }
    *(writes ? &check->to : &check->from) = lay_out_axes(place->type, 3, axes, test_draw(state, 0, 1), state);
    for (int i = 0; i < 2; i++) pixels[i]->tile_stride = pixels[i]->step * pixels[i]->stride;
    tensor *points = writes ? &check->from : &check->to;
    *points = (tensor){.type = sum_type, .high = side * side * point_step - 1};
    map_tensor(points, true);
}

static void lay_out_anything(kernel_check *check, int32_t sum_type, uint64_t *state) {
    cvk_transform *transform = &check->primitive.transform;
    cvk_move *lines = &transform->lines;
    *lines = draw_lines(sum_type, state);
    for (int i = 0; check->seed % 3 == 0 && i < lines->rank; i++) {
        lines->axes[i].weight = test_draw(state, 0, 3);
        lines->limit += test_draw(state, 0, lines->axes[i].extent * lines->axes[i].weight);
    }
    for (int i = 0; i < 2; i++) {
        transform->axes[i].tiles = test_draw(state, 1, 3);
        transform->axes[i].map = (cvk_map){(cvk_matrix_name)test_draw(state, 0, CVK_F4_OUTPUT), test_draw(state, 0, 1)};
    }
    check->from = lay_out_side(transform, false, state);
    check->to = lay_out_side(transform, true, state);
}

static void test_seed(cvk_cpu *const cpus[SET_COUNT], uint64_t seed) {
    uint64_t state = seed;
    const bool wide = seed % 4 == 0;
    kernel_check check = {.seed = seed, .primitive.kind = CVK_TRANSFORM};
    const cvk_transform *transform = &check.primitive.transform;
    const bool goes_by_runs = seed % 7 == 0;
    (goes_by_runs ? lay_out_image_and_points : lay_out_anything)(&check, wide ? CVK_F64 : CVK_F32, &state);
    EXPECT(!goes_by_runs || list_kernels(cpus[0], &check.primitive).count == 2, "seed %" PRIu64, seed);
    check.expected = check.to;
    map_tensor(&check.expected, false);
    fill_tensor(&check.from, 1, &state);
    compute_reference(&check);
    /* Sums of small whole numbers are exact, but for the sixths in F(4, 3)'s filter matrix. */
    const bool rounds =
        transform->axes[0].map.matrix == CVK_F4_FILTER || transform->axes[1].map.matrix == CVK_F4_FILTER;
    check.tolerance = !rounds ? 0x1p-100 : wide ? 0x1p-44 : 0x1p-15;
    check_all_kernels(cpus, &check);
}

int main(void) { return test_seeds(600, test_seed); }
