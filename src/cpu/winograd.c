#include "cpu/winograd.h"

#include "cpu/methods.h"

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
        run.count = cvk_min(cvk_min(cut->across - run.across, item->tiles - first), CVK_LONGEST_TILE_RUN);
        item->runs[item->run_count++] = run;
        first += run.count;
    }
}

static cvk_run_place place_of(const worker *self, const cvk_tiled_image *image, const work_item *item,
                              const tile_run *run, cvk_range channels) {
    return (cvk_run_place){image->role == CVK_OUTPUT_TILES ? self->operands->result : self->operands->a,
                           item->group * image->view.group + run->n * image->view.outer,
                           run->down,
                           run->across,
                           run->count,
                           channels};
}

/* `points` hold the first of the channels. */
static void transform_runs(const worker *self, const cvk_tiled_image *image, char *points, cvk_range channels) {
    const work_item *item = self->item;
    for (const tile_run *run = item->runs; run < item->runs + item->run_count; run++) {
        const cvk_run_place place = place_of(self, image, item, run, channels);
        cvk_transform_run(self->kernels, image, &place,
                          points + run->first * image->points.tile_step * self->kernels->sum_bytes, self->finisher,
                          item->group * image->channels + channels.begin);
    }
}

static void fetch_runs(const worker *self, cvk_fetch_list *list, const cvk_tiled_image *image, const work_item *item,
                       cvk_range channels) {
    for (int32_t i = 0; channels.begin < channels.end && i < item->run_count; i++) {
        const cvk_run_place place = place_of(self, image, item, &item->runs[i], channels);
        const cvk_image_part part = cvk_part_of_run(image, &place);
        if (part.columns) cvk_fetch_part(list, &part, image->has_epilogue ? self->finisher : NULL);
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
        strip.in = self->inputs + point * cut->input.points.point_step * bytes;
        for (int64_t panel = panels.begin; panel < panels.end; panel++) {
            strip.out =
                self->products + (point * cut->output.points.point_step + (panel - panels.begin) * cut->width) * bytes;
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
    transform_runs(self, &cut->input, self->inputs, (cvk_range){0, self->conv->c});
    const int64_t bundles = cvk_ceil_div(panels.end - panels.begin, cut->bundle_panels);
    for (int64_t index = 0; index < bundles; index++) {
        const int64_t first = panels.begin + index * cut->bundle_panels;
        const cvk_range bundle = {first, cvk_min(first + cut->bundle_panels, panels.end)};
        const cvk_range k = {first * cut->width, cvk_min(bundle.end * cut->width, self->conv->k)};
        cvk_fetch_list fetches = cvk_empty_fetch_list(self->fetch_room);
        fetch_runs(self, &fetches, &cut->output, item, k);
        if (self->next) fetch_runs(self, &fetches, &cut->input, self->next, cvk_piece(self->conv->c, bundles, index));
        multiply(self, bundle, bundle.end < panels.end ? bundle.end : panels.begin, &fetches);
        transform_runs(self, &cut->output, self->products, k);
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
    self.products = self.inputs + cut->side * cut->side * cut->input.points.point_step * self.kernels->sum_bytes;
    for (int64_t row = 0; row < CVK_LONGEST_WINOGRAD_STRIP; row++) {
        self.input_rows[row] = row * cut->input.points.tile_step;
        self.product_rows[row] = row * cut->output.points.tile_step;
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
