#include "cpu/contract_planes.h"

#include <math.h>
#include <stdalign.h>
#include <stdio.h>

#include "cpu/methods.h"

enum { STRIP_ROWS = 96 };

/* Of all groups and images. */
static int64_t count_lines(const cvk_conv *conv) { return conv->groups * cvk_conv_pixels(conv) / conv->output[CVK_W]; }

/* ---- Running ---- */

/* Neighbouring pixels. The offsets are those of the first, in the seat's first channels. */
typedef struct {
    int64_t group, in, out, pixels;
} stretch;

/* One thread's state. */
typedef struct {
    const cvk_cpu_kernels *kernels;
    const cvk_conv *conv;
    const cvk_plane_sweep *cut;
    const cvk_operands *operands;
    const cvk_finisher *finisher; /* or NULL */
    cvk_range k;
    char *scratch;
    cvk_fetch_list fetches;
    int64_t filter_rows[STRIP_ROWS], out_rows[STRIP_ROWS];
    alignas(CVK_CACHE_LINE) char sums[STRIP_ROWS * CVK_MAX_TILE_BYTES];
} worker;

/* Takes the next stretch off some panels. It has no pixels once they are used up. */
static stretch take_stretch(const worker *self, cvk_range *panels) {
    const cvk_conv *conv = self->conv;
    const cvk_plane_sweep *cut = self->cut;
    int64_t line = panels->begin;
    const int64_t panel = cvk_take_digit(&line, cut->line_panels), w = panel * cut->width;
    const int64_t count = cvk_min(cvk_min(cut->stretch_panels, cut->line_panels - panel), panels->end - panels->begin);
    panels->begin += count;
    const int64_t h = cvk_take_digit(&line, conv->output[CVK_H]), d = cvk_take_digit(&line, conv->output[CVK_D]);
    const int64_t n = cvk_take_digit(&line, conv->n);
    int64_t offsets[2];
    for (int i = 0; i < 2; i++) {
        const cvk_view *view = i ? &conv->out : &conv->in;
        offsets[i] = line * view->group + n * view->outer + d * view->axis[CVK_D] + h * view->axis[CVK_H] + w;
    }
    return (stretch){line, offsets[0], offsets[1] + self->k.begin * conv->out.channel,
                     cvk_min(count * cut->width, conv->output[CVK_W] - w)};
}

/* Planes as a part whose columns they are, so that staging keeps their pixels adjacent. */
static cvk_image_part planes_of(const cvk_view *view, const void *tensor, int64_t offset, int64_t planes,
                                int64_t pixels) {
    const cvk_view turned = {.place = view->place, .channel = 1, .axis[CVK_W] = view->channel};
    return cvk_part_of(&turned, tensor, offset, 1, planes, pixels);
}

/* The narrowest for that many pixels. */
static const cvk_tile *fitting_tile(const worker *self, int64_t pixels) {
    const cvk_tile *best = self->cut->tile, *tiles = self->kernels->contract_tiles;
    for (const cvk_tile *tile = tiles; tile < tiles + CVK_MAX_CONTRACT_TILES && tile->run; tile++)
        if (tile->vectors < best->vectors && (int64_t)tile->vectors * self->kernels->lanes >= pixels) best = tile;
    return best;
}

static void write_sums(const worker *self, const cvk_image_part *results, int64_t width, int64_t channel) {
    if (!self->finisher) {
        self->kernels->staging->write_part(results, (cvk_staged_part){(void *)self->sums, width});
        return;
    }
    const cvk_patch patch = {.from = self->sums,
                             .to = results->first,
                             .outer = {results->columns, width, results->column_step, .channel = 1},
                             .inner = {results->channels, 1, 1, .channel = 0}};
    self->kernels->finish_patch(self->finisher, &patch, channel);
}

/* A tile then fetches its own output. */
static bool writes_in_place(const worker *self) {
    return self->conv->out.place.type == cvk_sum_type(self->conv->in.place.type) && !self->finisher;
}

static void run_panel(worker *self, stretch panel) {
    const cvk_conv *conv = self->conv;
    const cvk_tile *tile = fitting_tile(self, panel.pixels);
    const int64_t width = (int64_t)tile->vectors * self->kernels->lanes;
    char *packed = self->scratch + CVK_FETCH_LIST_BYTES;
    const cvk_image_part input = planes_of(&conv->in, self->operands->a, panel.in, conv->c, panel.pixels);
    self->kernels->staging->read_part(&input, (cvk_staged_part){packed, width});

    const int32_t type = cvk_sum_type(conv->in.place.type);
    const bool in_place = writes_in_place(self);
    cvk_strip strip = {.in_type = type,
                       .out_type = type,
                       .lanes = (int32_t)panel.pixels,
                       .in_offsets = self->filter_rows,
                       .out_offsets = self->out_rows,
                       .filter = packed,
                       .runs = &(cvk_run_start){0},
                       .run_count = 1,
                       .run_terms = conv->c,
                       .sums = self->sums,
                       .first = true,
                       .last = in_place,
                       .cold_input = self->cut->streams_filter,
                       .ahead = packed,
                       .fetches = &self->fetches};
    for (int64_t k = self->k.begin; k < self->k.end; k += STRIP_ROWS, panel.out += STRIP_ROWS * conv->out.channel) {
        strip.pixels = (int32_t)cvk_min(self->k.end - k, STRIP_ROWS);
        const cvk_image_part results =
            planes_of(&conv->out, self->operands->result, panel.out, strip.pixels, panel.pixels);
        const int64_t filter = panel.group * conv->filter.group + k * conv->filter.outer;
        strip.in = (const char *)self->operands->b + filter * self->kernels->sum_bytes;
        strip.out = results.first;
        tile->run(&strip);
        if (!in_place) write_sums(self, &results, width, panel.group * conv->k + k);
    }
}

static void list_fetches(worker *self, const stretch *next, int64_t panels) {
    const cvk_conv *conv = self->conv;
    const int64_t planes = self->k.end - self->k.begin;
    self->fetches = cvk_empty_fetch_list(self->scratch);
    if (next->pixels && self->cut->fetches_images) {
        const cvk_image_part input = planes_of(&conv->in, self->operands->a, next->in, conv->c, next->pixels);
        cvk_fetch_part(&self->fetches, &input, NULL);
        if (!writes_in_place(self)) {
            const cvk_image_part output =
                planes_of(&conv->out, self->operands->result, next->out, planes, next->pixels);
            cvk_fetch_part(&self->fetches, &output, self->finisher);
        }
    }
    cvk_pace_fetches(&self->fetches, panels * cvk_ceil_div(planes, self->cut->tile->rows));
}

static void run_seat(worker *self, int64_t seat) {
    const cvk_plane_sweep *cut = self->cut;
    cvk_range panels = cvk_piece(count_lines(self->conv) * cut->line_panels, cut->pixel_ranges,
                                 cvk_take_digit(&seat, cut->pixel_ranges));
    self->k = cvk_piece(self->conv->k, cut->channel_ranges, seat);
    for (stretch next = take_stretch(self, &panels); next.pixels;) {
        const stretch now = next;
        next = take_stretch(self, &panels);
        list_fetches(self, &next, cvk_ceil_div(now.pixels, cut->width));
        for (int64_t w = 0; w < now.pixels; w += cut->width)
            run_panel(self, (stretch){now.group, now.in + w, now.out + w, cvk_min(now.pixels - w, cut->width)});
    }
}

static void run_seats(const void *shared, cvk_range seats) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, conv->out.place.type, job->operands);
    worker self;
    self.kernels = cvk_cpu_kernels_for(job->cpu, conv->in.place.type);
    self.conv = conv;
    self.cut = &job->plan->plane_sweep;
    self.operands = job->operands;
    self.finisher = cvk_has_epilogue(&conv->epilogue) ? &finisher : NULL;
    self.scratch = cvk_seat_scratch(job->operands, seats.begin, self.cut->seat_bytes);
    for (int64_t row = 0; row < cvk_min(conv->k, STRIP_ROWS); row++) {
        self.filter_rows[row] = row * conv->filter.outer;
        self.out_rows[row] = row * conv->out.channel;
    }
    for (int64_t seat = seats.begin; seat < seats.end; seat++) run_seat(&self, seat);
}

static void run_planes(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                       const cvk_operands *operands) {
    const int64_t seats = plan->plane_sweep.channel_ranges * plan->plane_sweep.pixel_ranges;
    cvk_parallel_for(plan->threads, seats, run_seats, &(cvk_cpu_job){cpu, primitive, plan, operands});
}

/* ---- Planning ---- */

static bool is_product_of_planes(const cvk_conv *conv) {
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (conv->taps[axis] != 1 || conv->stride[axis] != 1 || conv->upsample[axis] != 1) return false;
        if (conv->pad[axis] || conv->output[axis] > conv->input[axis]) return false;
    }
    return conv->in.axis[CVK_W] == 1 && conv->out.axis[CVK_W] == 1;
}

/* Completes a cut whose ranges are chosen, and returns the cycles of a seat. */
static double size_seat(const cvk_cpu *cpu, const cvk_conv *conv, cvk_plane_sweep *cut) {
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const int32_t in_type = conv->in.place.type, out_type = conv->out.place.type;
    const double c = (double)conv->c, k = (double)cvk_ceil_div(conv->k, cut->channel_ranges);
    const double pixel_bytes = c * (double)cvk_type_bytes(in_type) + k * (double)cvk_type_bytes(out_type);
    const double filter_bytes = c * k * kernels->sum_bytes;
    /* L2 holds two stretches, and the list one, whose planes each end in a line of their own. */
    const double room = fmin((double)cpu->l2_bytes / 5, CVK_FETCHED_LINES * CVK_CACHE_LINE / 2.0);
    cut->stretch_panels = cvk_max((int64_t)(room / pixel_bytes) / cut->width, 1);
    cut->streams_filter = filter_bytes > (double)cpu->l2_bytes / 2;

    const int64_t length = conv->output[CVK_W], line_vectors = cvk_ceil_div(length, kernels->lanes);
    const double vectors = (double)line_vectors / (double)cut->line_panels; /* of a panel */
    const int32_t rows = cut->tile->rows, last_vectors = (int32_t)((line_vectors - 1) % cut->tile->vectors) + 1;
    const double term = (cvk_cpu_tile_cycles(kernels, rows, cut->tile->vectors) * (double)(cut->line_panels - 1) +
                         cvk_cpu_tile_cycles(kernels, rows, last_vectors)) /
                        rows / (double)cut->line_panels;
    const double writing =
        cvk_has_epilogue(&conv->epilogue) ? 60 + vectors * cvk_cpu_epilogue_cycles(&conv->epilogue) : 3;
    const double work =
        200 + (k + 1) * ((c + 1) * term + writing + vectors * cvk_cpu_access_cycles(cpu, out_type, 1, length)) +
        c * (2 + vectors * cvk_cpu_access_cycles(cpu, in_type, 1, length));
    const double panels = (double)cvk_ceil_div(count_lines(conv) * cut->line_panels, cut->pixel_ranges);
    const double filters = cut->streams_filter ? panels : ceil((double)conv->groups / (double)cut->pixel_ranges);
    return cvk_cpu_cycles(panels * work, panels * vectors * kernels->lanes * pixel_bytes + filters * filter_bytes);
}

static bool plan_planes(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                        cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, conv->in.place.type);
    const cvk_tile *tile = &kernels->contract_tiles[variant];
    if (!tile->run || !cvk_is_worth_staging(conv) || !is_product_of_planes(conv)) return false;
    cvk_plane_sweep cut = {.tile = tile,
                           .width = (int64_t)tile->vectors * kernels->lanes,
                           .channel_ranges = 1,
                           .pixel_ranges = 1,
                           .fetches_images = cvk_cpu_images_are_far(cpu, conv)};
    /* The sum is not cut, so a packed panel must stay in L2. */
    if (conv->c > cpu->l2_bytes / 4 / (cut.width * kernels->sum_bytes)) return false;
    cut.line_panels = cvk_ceil_div(conv->output[CVK_W], cut.width);
    cut.seat_bytes =
        CVK_FETCH_LIST_BYTES + cvk_round_up(conv->c * cut.width * kernels->sum_bytes, CVK_CACHE_LINE) + CVK_CACHE_LINE;

    plan->threads = cvk_cpu_threads_for(cpu, size_seat(cpu, conv, &cut));
    kernel->seconds = INFINITY;
    for (; cut.channel_ranges <= cvk_min(plan->threads, conv->k); cut.channel_ranges++) {
        cut.pixel_ranges = cvk_min(plan->threads / cut.channel_ranges, count_lines(conv) * cut.line_panels);
        const int64_t seats = cut.channel_ranges * cut.pixel_ranges;
        const double seconds = cvk_cpu_seconds(plan->threads, seats, size_seat(cpu, conv, &cut));
        if (seconds >= kernel->seconds) continue;
        kernel->seconds = seconds;
        kernel->scratch_bytes = seats * cut.seat_bytes + CVK_CACHE_LINE;
        plan->plane_sweep = cut;
    }
    snprintf(kernel->name, sizeof kernel->name, "%s_planes_%dx%d", kernels->name, tile->rows, (int)cut.width);
    kernel->filter_block = 1;
    return true;
}

const cvk_cpu_method cvk_cpu_contract_planes = {CVK_CONTRACT, CVK_MAX_CONTRACT_TILES, plan_planes, run_planes};
