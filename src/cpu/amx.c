/* Runs `contract` on AMX: each thread lays out a block of rows, and multiplies it by its panels. */
#include "core/parallel.h"
#include "cpu/methods.h"

/* One thread's state. */
typedef struct {
    const cvk_amx_kernels *kernels;
    const cvk_conv *conv;
    const cvk_amx *cut;
    const char *in; /* at the group */
    char *rows;
    int64_t element_bytes;
    cvk_amx_block block;
    int64_t out_offsets[CVK_AMX_BLOCK_ROWS];
} worker;

/* Positions that are neighbours along W. */
typedef struct {
    int64_t image, at[CVK_AXES], count;
} line;

static line line_at(const cvk_amx *cut, int64_t position, int64_t most) {
    line found;
    for (int axis = CVK_W; axis >= 0; axis--) found.at[axis] = cvk_take_digit(&position, cut->grid[axis]);
    found.image = position;
    found.count = cvk_min(cut->grid[CVK_W] - found.at[CVK_W], most);
    return found;
}

/* The part of `within` whose positions have the input's pixel at position * stride + first. */
static cvk_range inside_input(const cvk_conv *conv, cvk_range within, int64_t first) {
    const int64_t stride = conv->stride[CVK_W], ahead = conv->input[CVK_W] - first;
    const int64_t begin = cvk_min(cvk_max(first < 0 ? cvk_ceil_div(-first, stride) : 0, within.begin), within.end);
    return (cvk_range){begin, cvk_max(cvk_min(ahead > 0 ? cvk_ceil_div(ahead, stride) : 0, within.end), begin)};
}

/* Some lines of the boxes of a line of positions. */
typedef struct {
    int64_t to; /* where they would start in the scratch for position 0 */
    int64_t count;
    const char *from[32]; /* at the input's first pixel; NULL in the padding */
} box_lines;

/* Copies some pixels of each line, which are adjacent in the input, or else clears them. */
static void copy_pixels(const worker *self, const box_lines *lines, cvk_range positions, cvk_range pixels,
                        bool clears) {
    if (positions.begin >= positions.end || pixels.begin >= pixels.end) return;
    const cvk_conv *conv = self->conv;
    const cvk_amx *cut = self->cut;
    const int64_t bytes = conv->c * self->element_bytes, step = conv->in.axis[CVK_W] * self->element_bytes;
    const int64_t w = positions.begin * conv->stride[CVK_W] + pixels.begin * cut->box_step[CVK_W] - conv->pad[CVK_W];
    const int64_t rows = positions.end - positions.begin;
    self->kernels->copy_rows(
        &(cvk_row_copy){.to = self->rows + (lines->to + positions.begin * cut->pitch + pixels.begin * bytes),
                        .to_pitch = cut->pitch,
                        .to_line = cut->box[CVK_W] * bytes,
                        .lines = clears ? NULL : lines->from,
                        .line_count = lines->count,
                        .from_offset = clears ? 0 : w * step,
                        .from_pitch = clears || rows == 1 ? 0 : step * conv->stride[CVK_W],
                        .rows = rows,
                        .bytes = (pixels.end - pixels.begin) * bytes});
}

/* For positions whose boxes reach into the padding along W. */
static void copy_cut_boxes(const worker *self, const box_lines *lines, cvk_range positions) {
    const cvk_conv *conv = self->conv;
    const int64_t pixels = self->cut->box[CVK_W];
    copy_pixels(self, lines, positions, (cvk_range){0, pixels}, true);
    for (int64_t at = positions.begin; at < positions.end; at++) {
        const int64_t w = at * conv->stride[CVK_W] - conv->pad[CVK_W];
        const cvk_range seen = {cvk_max(-w, 0), cvk_min(conv->input[CVK_W] - w, pixels)};
        copy_pixels(self, lines, (cvk_range){at, at + 1}, seen, false);
    }
}

static void copy_boxes(const worker *self, const box_lines *lines, cvk_range positions) {
    const cvk_conv *conv = self->conv;
    const int64_t pixels = self->cut->box[CVK_W], step = self->cut->box_step[CVK_W], first = -conv->pad[CVK_W];
    if (pixels > 1 && cvk_amx_joins_pixels(conv, self->cut)) {
        const cvk_range whole = inside_input(conv, inside_input(conv, positions, first), first + pixels - 1);
        copy_cut_boxes(self, lines, (cvk_range){positions.begin, whole.begin});
        copy_pixels(self, lines, whole, (cvk_range){0, pixels}, false);
        copy_cut_boxes(self, lines, (cvk_range){whole.end, positions.end});
        return;
    }
    for (cvk_range pixel = {0, 1}; pixel.begin < pixels; pixel.begin++, pixel.end++) {
        const cvk_range seen = inside_input(conv, positions, first + pixel.begin * step);
        copy_pixels(self, lines, (cvk_range){positions.begin, seen.begin}, pixel, true);
        copy_pixels(self, lines, seen, pixel, false);
        copy_pixels(self, lines, (cvk_range){seen.end, positions.end}, pixel, true);
    }
}

static void copy_line(const worker *self, const line *positions, int64_t first_row) {
    const cvk_conv *conv = self->conv;
    const cvk_amx *cut = self->cut;
    const cvk_range along = {positions->at[CVK_W], positions->at[CVK_W] + positions->count};
    box_lines lines;
    lines.to = (first_row - along.begin) * cut->pitch;
    lines.count = 0;
    for (int64_t i = 0; i < cut->box[CVK_D]; i++) {
        const int64_t d = positions->at[CVK_D] * conv->stride[CVK_D] + i * cut->box_step[CVK_D] - conv->pad[CVK_D];
        for (int64_t j = 0; j < cut->box[CVK_H]; j++) {
            if (lines.count == CVK_COUNT(lines.from)) {
                copy_boxes(self, &lines, along);
                lines.to += lines.count * cut->box[CVK_W] * conv->c * self->element_bytes;
                lines.count = 0;
            }
            const int64_t h = positions->at[CVK_H] * conv->stride[CVK_H] + j * cut->box_step[CVK_H] - conv->pad[CVK_H];
            const bool exists =
                positions->image < conv->n && d >= 0 && d < conv->input[CVK_D] && h >= 0 && h < conv->input[CVK_H];
            lines.from[lines.count++] = !exists ? NULL
                                                : self->in + (positions->image * conv->in.outer +
                                                              d * conv->in.axis[CVK_D] + h * conv->in.axis[CVK_H]) *
                                                                 self->element_bytes;
        }
    }
    copy_boxes(self, &lines, along);
}

static void list_outputs(worker *self, cvk_range positions, int64_t first_row) {
    const cvk_conv *conv = self->conv;
    int64_t *offset = self->out_offsets;
    while (offset < self->out_offsets + first_row) *offset++ = CVK_NO_OUTPUT;
    for (line next; positions.begin < positions.end; positions.begin += next.count) {
        next = line_at(self->cut, positions.begin, positions.end - positions.begin);
        const bool has_outputs = next.at[CVK_D] < conv->output[CVK_D] && next.at[CVK_H] < conv->output[CVK_H];
        const int64_t end = has_outputs ? conv->output[CVK_W] : 0, step = conv->out.axis[CVK_W];
        const int64_t start = next.image * conv->out.outer + next.at[CVK_D] * conv->out.axis[CVK_D] +
                              next.at[CVK_H] * conv->out.axis[CVK_H];
        int64_t w = next.at[CVK_W];
        for (const int64_t last = cvk_min(w + next.count, end); w < last; w++) *offset++ = start + w * step;
        for (; w < next.at[CVK_W] + next.count; w++) *offset++ = CVK_NO_OUTPUT;
    }
    while (offset < self->out_offsets + self->block.rows) *offset++ = CVK_NO_OUTPUT;
}

static void run_block(worker *self, cvk_range positions) {
    const cvk_amx *cut = self->cut;
    const int64_t count = positions.end - positions.begin;
    self->block.rows = cvk_round_up(count, CVK_AMX_ROWS);
    if (cut->source == CVK_AMX_IN_PLACE) {
        /* A last tile that is not full moves back, and takes rows that have been done. */
        const int64_t spare = self->block.rows - count;
        self->block.in = self->in + (positions.begin - spare) * cut->pitch;
        list_outputs(self, positions, spare);
    } else {
        list_outputs(self, positions, 0);
        line next;
        for (int64_t row = 0; row < count + cut->reach; row += next.count) {
            next = line_at(cut, positions.begin + row, count + cut->reach - row);
            copy_line(self, &next, row);
        }
    }
    self->kernels->multiply(&self->block);
}

/* `part` counts groups and their ranges of panels. */
static void run_part(worker *self, const cvk_operands *operands, int64_t part, cvk_range tiles) {
    const cvk_conv *conv = self->conv;
    const cvk_amx *cut = self->cut;
    const cvk_range panels =
        cvk_piece(cvk_ceil_div(conv->k, CVK_AMX_PANEL), cut->panel_ranges, cvk_take_digit(&part, cut->panel_ranges));
    const int64_t group = part, first = panels.begin * CVK_AMX_PANEL, channel = group * conv->k + first;
    cvk_amx_block *block = &self->block;
    self->in = (const char *)operands->a + group * conv->in.group * self->element_bytes;
    block->filter = (const char *)operands->b +
                    (group * conv->filter.group + panels.begin * conv->filter.outer) * self->element_bytes;
    block->out = (char *)operands->result + (group * conv->out.group + first) * cvk_type_bytes(conv->out.place.type);
    block->lanes = cvk_min(panels.end * CVK_AMX_PANEL, conv->k) - first;
    self->kernels->load_terms(block->finisher, (cvk_range){channel, channel + block->lanes},
                              self->rows - cut->terms_bytes);

    const int64_t end = cvk_min(tiles.end * CVK_AMX_ROWS, cut->positions);
    for (int64_t begin = tiles.begin * CVK_AMX_ROWS, count; begin < end; begin += count) {
        count = cvk_min(end - begin, cut->block_rows);
        /* The first rows have none before them to move back to. */
        if (cut->source == CVK_AMX_IN_PLACE && begin == 0 && count > CVK_AMX_ROWS) count -= count % CVK_AMX_ROWS;
        run_block(self, (cvk_range){begin, begin + count});
    }
}

static void run_seats(const void *shared, cvk_range seats) {
    const cvk_cpu_job *job = shared;
    const cvk_conv *conv = &job->primitive->conv;
    const cvk_amx *cut = &job->plan->amx;
    const cvk_finisher finisher = cvk_make_finisher(&conv->epilogue, conv->out.place.type, job->operands);
    char *scratch = cvk_seat_scratch(job->operands, seats.begin, cut->seat_bytes);
    worker self;
    self.kernels = cvk_amx_kernels_for(job->cpu, conv->in.place.type);
    self.conv = conv;
    self.cut = cut;
    self.rows = scratch + cut->terms_bytes;
    self.element_bytes = cvk_type_bytes(conv->in.place.type);
    self.block = (cvk_amx_block){.in = self.rows,
                                 .in_pitch = cut->pitch,
                                 .out_offsets = self.out_offsets,
                                 .steps = (const cvk_amx_step *)job->plan->table,
                                 .step_count = cut->steps,
                                 .unsigned_in = conv->in.place.type == CVK_U8,
                                 .unsigned_filter = conv->filter.place.type == CVK_U8,
                                 .keeps_filter = cut->keeps_filter,
                                 .finisher = &finisher,
                                 .terms = scratch};
    /* No copy reaches the zeros that fill a window's last step. */
    if (cut->source == CVK_AMX_WINDOWS)
        self.kernels->copy_rows(&(cvk_row_copy){.to = self.rows + (cut->steps - 1) * CVK_AMX_ROW_BYTES,
                                                .to_pitch = cut->pitch,
                                                .line_count = 1,
                                                .rows = cut->block_rows,
                                                .bytes = CVK_AMX_ROW_BYTES});

    const int64_t tiles = cvk_ceil_div(cut->positions, CVK_AMX_ROWS);
    const cvk_range own = cvk_seat_items(conv->groups * cut->panel_ranges * tiles, job->plan->threads, seats);
    self.kernels->begin();
    for (int64_t at = own.begin, count; at < own.end; at += count) {
        count = cvk_min(own.end - at, tiles - at % tiles);
        run_part(&self, job->operands, at / tiles, (cvk_range){at % tiles, at % tiles + count});
    }
    self.kernels->end();
}

void cvk_cpu_run_amx(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                     const cvk_operands *operands) {
    cvk_parallel_for(plan->threads, plan->threads, run_seats, &(cvk_cpu_job){cpu, primitive, plan, operands});
}
