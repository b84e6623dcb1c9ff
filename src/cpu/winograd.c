#include "cpu/winograd.h"

#include "core/parallel.h"
#include "cpu/methods.h"

/* One thread's state. */
typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_winograd *cut;
    const cvk_operands *operands;
    char *inputs, *products;
    int64_t group;
    cvk_range tiles;
    int64_t input_rows[CVK_LONGEST_WINOGRAD_STRIP], product_rows[CVK_LONGEST_WINOGRAD_STRIP];
} worker;

/* The side of a transform that is a tile of the input or the output, at its group's first channel. */
static cvk_bundle_side find_in_image(const worker *self, bool output, int64_t tile, cvk_tile_edge edges[2]) {
    const cvk_conv *conv = self->conv;
    const cvk_winograd *cut = self->cut;
    const cvk_view *view = output ? &conv->out : &conv->in;
    cvk_bundle_side side = {
        .type = view->place.type, .lane_step = view->channel, .ahead = cut->outputs * view->axis[CVK_W]};
    for (int axis = CVK_W; axis >= CVK_H; axis--) {
        const cvk_tiling tiling = {.step = cut->outputs,
                                   .pad = output ? 0 : conv->pad[axis],
                                   .extent = output ? conv->output[axis] : conv->input[axis],
                                   .stride = view->axis[axis],
                                   .tile_stride = cut->outputs * view->axis[axis]};
        const int64_t index = cvk_take_digit(&tile, axis == CVK_W ? cut->across : cut->down);
        edges[axis - CVK_H] = cvk_find_tile(&tiling, index, output ? cut->outputs : cut->side, &side);
    }
    side.offset += tile * view->outer + self->group * view->group;
    return side;
}

static cvk_bundle_side find_in_buffer(const worker *self, cvk_point_buffer buffer, int64_t tile,
                                      cvk_tile_edge edges[2]) {
    const int64_t side = self->cut->side;
    edges[0] = (cvk_tile_edge){side * buffer.point_step, {0, side}};
    edges[1] = (cvk_tile_edge){buffer.point_step, {0, side}};
    return (cvk_bundle_side){.type = cvk_sum_type(self->conv->in.place.type),
                             .offset = (tile - self->tiles.begin) * buffer.tile_step,
                             .lane_step = 1,
                             .ahead = buffer.tile_step};
}

static void transform_input(const worker *self, int64_t tile) {
    const cvk_winograd *cut = self->cut;
    const int64_t most = CVK_BUNDLE_BYTES / self->kernels->sum_bytes;
    cvk_tile_map map = {.bundle = {.from = self->operands->a, .to = self->inputs},
                        .maps = {cut->input_map, cut->input_map}};
    cvk_bundle_side *source = &map.bundle.source, *target = &map.bundle.target;
    *source = find_in_image(self, false, tile, map.from);
    *target = find_in_buffer(self, cut->inputs, tile, map.to);
    for (int64_t c = 0; c < self->conv->c; c += most) {
        source->lanes = (int32_t)cvk_min(most, self->conv->c - c);
        target->lanes = (int32_t)cvk_round_up(source->lanes, self->kernels->lanes);
        self->kernels->map_tile(&map);
        source->offset += source->lanes * source->lane_step;
        target->offset += source->lanes;
    }
}

static void transform_output(const worker *self, int64_t tile, cvk_range panels) {
    const cvk_winograd *cut = self->cut;
    const int64_t k = panels.begin * cut->width;
    cvk_tile_map map = {.bundle = {.from = self->products, .to = self->operands->result},
                        .maps = {cut->output_map, cut->output_map}};
    cvk_bundle_side *source = &map.bundle.source, *target = &map.bundle.target;
    *source = find_in_buffer(self, cut->products, tile, map.from);
    *target = find_in_image(self, true, tile, map.to);
    target->offset += k * target->lane_step;
    target->lanes = (int32_t)(cvk_min(panels.end * cut->width, self->conv->k) - k);
    source->lanes = (int32_t)cvk_round_up(target->lanes, self->kernels->lanes);
    self->kernels->map_tile(&map);
}

static const char *filter_at(const worker *self, int64_t panel, int64_t point) {
    const cvk_conv *conv = self->conv;
    const int64_t offset =
        self->group * conv->filter.group + panel * conv->filter.outer + point * conv->c * self->cut->width;
    return (const char *)self->operands->b + offset * self->kernels->sum_bytes;
}

/* The panels run inside the points, so that they share a point's input while it is in L1. `following` is the panel
 * that comes after these. */
static void multiply(const worker *self, cvk_range panels, int64_t following) {
    const cvk_winograd *cut = self->cut;
    const int64_t bytes = self->kernels->sum_bytes, points = cut->side * cut->side;
    const int64_t tiles = self->tiles.end - self->tiles.begin, calls = cvk_ceil_div(tiles, cut->tile->rows);
    const int32_t type = cvk_sum_type(self->conv->in.place.type);
    cvk_strip strip = {.in_type = type,
                       .out_type = type,
                       .lanes = (int32_t)cut->width,
                       .pixels = (int32_t)tiles,
                       .in_offsets = self->input_rows,
                       .out_offsets = self->product_rows,
                       .runs = &(cvk_run_start){0},
                       .run_count = 1,
                       .run_terms = self->conv->c,
                       .sums = self->products,
                       .first = true,
                       .last = true,
                       .ahead_step = cvk_ceil_div(cut->width * bytes, cvk_max(calls, CVK_UNROLLED_TERMS))};
    for (int64_t point = 0; point < points; point++) {
        strip.in = self->inputs + point * cut->inputs.point_step * bytes;
        for (int64_t panel = panels.begin; panel < panels.end; panel++) {
            strip.out =
                self->products + (point * cut->products.point_step + (panel - panels.begin) * cut->width) * bytes;
            strip.filter = filter_at(self, panel, point);
            strip.ahead = panel + 1 < panels.end ? filter_at(self, panel + 1, point)
                          : point + 1 < points   ? filter_at(self, panels.begin, point + 1)
                                                 : filter_at(self, following, 0);
            strip.cold_input = panel == panels.begin;
            cut->tile->run(&strip);
        }
    }
}

static void run_item(worker *self, int64_t item) {
    const cvk_winograd *cut = self->cut;
    self->tiles = cvk_piece(self->conv->n * cut->down * cut->across, cut->strips, cvk_take_digit(&item, cut->strips));
    const cvk_range panels = cvk_piece(cut->panels, cut->panel_ranges, cvk_take_digit(&item, cut->panel_ranges));
    self->group = item;
    for (int64_t tile = self->tiles.begin; tile < self->tiles.end; tile++) transform_input(self, tile);
    for (int64_t first = panels.begin; first < panels.end; first += cut->bundle_panels) {
        const cvk_range bundle = {first, cvk_min(first + cut->bundle_panels, panels.end)};
        multiply(self, bundle, bundle.end < panels.end ? bundle.end : panels.begin);
        for (int64_t tile = self->tiles.begin; tile < self->tiles.end; tile++) transform_output(self, tile, bundle);
    }
}

static void run_seats(const void *shared, cvk_range seats) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_winograd *cut = &job->plan->winograd;
    worker self = {.kernels = cvk_cpu_kernels_for(job->cpu, conv->in.place.type),
                   .conv = conv,
                   .cut = cut,
                   .operands = job->operands};
    char *scratch = job->operands->scratch;
    self.inputs = scratch + -(uintptr_t)scratch % CVK_CACHE_LINE + seats.begin * cut->seat_bytes;
    self.products = self.inputs + cut->side * cut->side * cut->inputs.point_step * self.kernels->sum_bytes;
    for (int64_t row = 0; row < CVK_LONGEST_WINOGRAD_STRIP; row++) {
        self.input_rows[row] = row * cut->inputs.tile_step;
        self.product_rows[row] = row * cut->products.tile_step;
    }
    const int64_t items = conv->groups * cut->panel_ranges * cut->strips;
    const int64_t end = cvk_piece(items, cut->seats, seats.end - 1).end;
    for (int64_t item = cvk_piece(items, cut->seats, seats.begin).begin; item < end; item++) run_item(&self, item);
}

void cvk_cpu_run_winograd(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                          const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, plan->winograd.seats, run_seats, &(cvk_cpu_job){cpu, primitive, plan, operands});
}
