#include "cpu/winograd.h"

#include <stdalign.h>

#include "cpu/methods.h"

/* Pixels that the transforms cannot use in place are staged on the stack: a run of tiles, and as many channels as fit.
 */
enum { LONGEST_RUN = 16, STAGED_BYTES = 26 * 1024 };

/* Neighbours in a row of tiles, counted from the strip's first. */
typedef struct {
    int64_t first, count;
    int64_t n, down, across;
} tile_run;

typedef struct {
    int64_t group, tiles;
    cvk_range panels;
    int32_t run_count;
    tile_run runs[CVK_LONGEST_WINOGRAD_STRIP];
} work_item;

/* One thread's state. */
typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_winograd *cut;
    const cvk_operands *operands;
    const cvk_finisher *finisher; /* or NULL */
    char *inputs, *products;
    void *fetch_room;
    const work_item *item, *next; /* the second may be NULL */
    int64_t input_rows[CVK_LONGEST_WINOGRAD_STRIP], product_rows[CVK_LONGEST_WINOGRAD_STRIP];
} worker;

static void find_item(const worker *self, int64_t index, work_item *item) {
    const cvk_winograd *cut = self->cut;
    const cvk_range tiles =
        cvk_piece(self->conv->n * cut->down * cut->across, cut->strips, cvk_take_digit(&index, cut->strips));
    item->panels = cvk_piece(cut->panels, cut->panel_ranges, cvk_take_digit(&index, cut->panel_ranges));
    item->group = index;
    item->tiles = tiles.end - tiles.begin;
    item->run_count = 0;
    for (int64_t first = 0; first < item->tiles;) {
        tile_run run = {.first = first, .n = tiles.begin + first};
        run.across = cvk_take_digit(&run.n, cut->across);
        run.down = cvk_take_digit(&run.n, cut->down);
        run.count = cvk_min(cvk_min(cut->across - run.across, item->tiles - first), LONGEST_RUN);
        item->runs[item->run_count++] = run;
        first += run.count;
    }
}

/* Some channels of a run's pixels in the input or the output. */
typedef struct {
    cvk_tile_run tiles;
    cvk_image_part part;
} located_run;

static located_run locate(const worker *self, bool output, int64_t group, const tile_run *run, cvk_range channels) {
    const cvk_conv *conv = self->conv;
    const cvk_view *view = output ? &conv->out : &conv->in;
    const int64_t *extent = output ? conv->output : conv->input, step = self->cut->outputs;
    const int64_t halo = output ? 0 : CVK_WINOGRAD_TAPS - 1;
    const int64_t top = run->down * step - (output ? 0 : conv->pad[CVK_H]);
    const int64_t left = run->across * step - (output ? 0 : conv->pad[CVK_W]);
    const cvk_range rows = cvk_inside(top, 1, step + halo, extent[CVK_H]);
    const cvk_range columns = cvk_inside(left, 1, run->count * step + halo, extent[CVK_W]);
    int64_t offset = group * view->group + run->n * view->outer + channels.begin * view->channel;
    if (rows.end && columns.end)
        offset += (top + rows.begin) * view->axis[CVK_H] + (left + columns.begin) * view->axis[CVK_W];

    const cvk_point_buffer buffer = output ? self->cut->products : self->cut->inputs;
    const int64_t point = run->first * buffer.tile_step + (output ? 0 : channels.begin);
    const cvk_image_part part =
        cvk_part_of(view, output ? self->operands->result : self->operands->a, offset, rows.end - rows.begin,
                    columns.end - columns.begin, channels.end - channels.begin);
    const cvk_tile_run tiles = {.pixels = part.first,
                                .row_step = view->axis[CVK_H],
                                .column_step = view->axis[CVK_W],
                                .rows = rows,
                                .columns = columns,
                                .points = (output ? self->products : self->inputs) + point * self->kernels->sum_bytes,
                                .tile_step = buffer.tile_step,
                                .point_step = buffer.point_step,
                                .tiles = run->count};
    return (located_run){tiles, part};
}

/* Transforms a run's input to its points, or its products to the output. */
static void transform(const worker *self, bool output, const tile_run *run, cvk_range channels) {
    alignas(CVK_CACHE_LINE) char sums[STAGED_BYTES];
    const cvk_cpu_kernels *kernels = self->kernels;
    const bool in_place = cvk_transforms_in_place(kernels, self->conv, output), large = self->cut->outputs == 4;
    const located_run whole = locate(self, output, self->item->group, run, channels);
    const int64_t pixels = whole.part.rows * whole.part.columns;
    const int64_t lines = in_place || !pixels ? INT32_MAX : STAGED_BYTES / CVK_CACHE_LINE / pixels;
    const cvk_staged_part staged = {sums, cvk_min(lines * CVK_CACHE_LINE, CVK_BUNDLE_BYTES) / kernels->sum_bytes};
    for (int64_t c = 0; c < whole.part.channels; c += staged.pitch) {
        cvk_image_part part = whole.part;
        part.first = (char *)part.first + c * part.channel_step * cvk_type_bytes(part.type);
        part.channels = cvk_min(staged.pitch, part.channels - c);
        cvk_tile_run tiles = whole.tiles;
        tiles.pixels = in_place ? part.first : sums;
        tiles.points = (char *)tiles.points + c * kernels->sum_bytes;
        tiles.channels = cvk_round_up(part.channels, kernels->lanes);
        if (!in_place) {
            tiles.column_step = staged.pitch;
            tiles.row_step = (tiles.columns.end - tiles.columns.begin) * staged.pitch;
        }
        if (!in_place && !output && pixels) kernels->staging->read_part(&part, staged);
        (output ? kernels->staging->from_points : kernels->staging->to_points)[large](&tiles);
        if (!in_place && output)
            cvk_write_results(kernels, &part, staged, self->finisher,
                              self->item->group * self->conv->k + channels.begin + c);
    }
}

static void fetch_runs(const worker *self, cvk_fetch_list *list, bool output, const work_item *item,
                       cvk_range channels) {
    for (int32_t i = 0; channels.begin < channels.end && i < item->run_count; i++) {
        const cvk_image_part part = locate(self, output, item->group, &item->runs[i], channels).part;
        if (part.columns) cvk_fetch_part(list, &part, output ? self->finisher : NULL);
    }
}

static const char *filter_at(const worker *self, int64_t panel, int64_t point) {
    const cvk_conv *conv = self->conv;
    const int64_t offset =
        self->item->group * conv->filter.group + panel * conv->filter.outer + point * conv->c * self->cut->width;
    return (const char *)self->operands->b + offset * self->kernels->sum_bytes;
}

/* The panels run inside the points, so that they share a point's input while it is in L1. `following` is the panel
 * that comes after these. */
static void multiply(const worker *self, cvk_range panels, int64_t following, cvk_fetch_list *fetches) {
    const cvk_winograd *cut = self->cut;
    const int64_t bytes = self->kernels->sum_bytes, points = cut->side * cut->side;
    const int64_t tiles = self->item->tiles, calls = cvk_ceil_div(tiles, cut->tile->rows);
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
                       .ahead_step = cvk_ceil_div(cut->width * bytes, cvk_max(calls, CVK_UNROLLED_TERMS)),
                       .fetches = fetches};
    cvk_pace_fetches(fetches, points * (panels.end - panels.begin) * calls);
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

static void run_item(const worker *self) {
    const cvk_winograd *cut = self->cut;
    const work_item *item = self->item;
    const cvk_range panels = item->panels;
    for (int32_t i = 0; i < item->run_count; i++) transform(self, false, &item->runs[i], (cvk_range){0, self->conv->c});
    const int64_t bundles = cvk_ceil_div(panels.end - panels.begin, cut->bundle_panels);
    for (int64_t index = 0; index < bundles; index++) {
        const int64_t first = panels.begin + index * cut->bundle_panels;
        const cvk_range bundle = {first, cvk_min(first + cut->bundle_panels, panels.end)};
        const cvk_range k = {first * cut->width, cvk_min(bundle.end * cut->width, self->conv->k)};
        cvk_fetch_list fetches = cvk_empty_fetch_list(self->fetch_room);
        fetch_runs(self, &fetches, true, item, k);
        if (self->next) fetch_runs(self, &fetches, false, self->next, cvk_piece(self->conv->c, bundles, index));
        multiply(self, bundle, bundle.end < panels.end ? bundle.end : panels.begin, &fetches);
        for (int32_t i = 0; i < item->run_count; i++) transform(self, true, &item->runs[i], k);
    }
}

static void run_seats(const void *shared, cvk_range seats) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_winograd *cut = &job->plan->winograd;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, conv->out.place.type, job->operands);
    worker self = {.kernels = cvk_cpu_kernels_for(job->cpu, conv->in.place.type),
                   .conv = conv,
                   .cut = cut,
                   .operands = job->operands,
                   .finisher = cvk_has_epilogue(&conv->epilogue) ? &finisher : NULL,
                   .fetch_room = cvk_seat_scratch(job->operands, seats.begin, cut->seat_bytes)};
    self.inputs = (char *)self.fetch_room + CVK_FETCH_LIST_BYTES;
    self.products = self.inputs + cut->side * cut->side * cut->inputs.point_step * self.kernels->sum_bytes;
    for (int64_t row = 0; row < CVK_LONGEST_WINOGRAD_STRIP; row++) {
        self.input_rows[row] = row * cut->inputs.tile_step;
        self.product_rows[row] = row * cut->products.tile_step;
    }
    const cvk_range items = cvk_seat_items(conv->groups * cut->panel_ranges * cut->strips, cut->seats, seats);
    work_item found[2];
    find_item(&self, items.begin, &found[items.begin % 2]);
    for (int64_t i = items.begin; i < items.end; i++) {
        work_item *next = i + 1 < items.end ? &found[(i + 1) % 2] : NULL;
        if (next) find_item(&self, i + 1, next);
        self.item = &found[i % 2];
        self.next = next;
        run_item(&self);
    }
}

void cvk_cpu_run_winograd(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                          const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, plan->winograd.seats, run_seats, &(cvk_cpu_job){cpu, primitive, plan, operands});
}
