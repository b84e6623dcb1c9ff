/* Lays out the rows for AMX, and divides the work. */
#include <math.h>
#include <stdio.h>

#include "core/phases.h"
#include "cpu/methods.h"

static const double step_cycles = 32, line_copy_cycles = 2.5, piece_cycles = 1.5, call_cycles = 40, block_cycles = 300;

/* A block of fewer steps, in all its rows and panels, spends too long starting and draining. */
enum { BLOCK_STEPS = 80 };

static int64_t pixel_bytes(const cvk_conv *conv) { return conv->c * cvk_type_bytes(conv->in.place.type); }
static int64_t dilated_taps(const cvk_conv *conv, int axis) {
    return (conv->taps[axis] - 1) * conv->dilation[axis] + 1;
}

static bool lay_out_in_place(const cvk_conv *conv, cvk_amx *cut) {
    int64_t pixels = 1, step = 0;
    for (int axis = CVK_W; axis >= -1; axis--) {
        if (axis >= 0 && (conv->taps[axis] > 1 || conv->pad[axis] || cvk_axis_is_padded(conv, axis))) return false;
        const int64_t extent = axis < 0 ? conv->n : conv->output[axis];
        if (extent == 1) continue;
        const int64_t next = axis < 0 ? conv->in.outer : conv->in.axis[axis] * conv->stride[axis];
        if (pixels == 1) step = next;
        if (next / pixels != step || next % pixels) return false;
        pixels *= extent;
    }
    cut->pitch = step * cvk_type_bytes(conv->in.place.type);
    return pixels >= CVK_AMX_ROWS;
}

static bool lay_out_shifted(const cvk_conv *conv, cvk_amx *cut) {
    double growth = 1;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        const int64_t reach = (dilated_taps(conv, axis) - 1) / conv->stride[axis];
        cut->box[axis] = cvk_min(conv->stride[axis], dilated_taps(conv, axis));
        cut->box_step[axis] = 1;
        /* The zeros after one line serve as those before the next. */
        const int64_t zeros_after = conv->output[axis] + reach - conv->pad[axis] - conv->input[axis];
        const int64_t shared = conv->stride[axis] > 1 ? 0 : cvk_min(cvk_min(conv->pad[axis], zeros_after), reach);
        cut->grid[axis] += reach - cvk_max(shared, 0);
        growth *= (double)cut->grid[axis] / (double)conv->output[axis] *
                  ceil((double)cut->box[axis] / (double)conv->taps[axis]);
        if (growth > 4) return false;
        cut->reach = cut->reach * cut->grid[axis] + reach;
    }
    return cut->reach > 0;
}

static bool lay_out(const cvk_cpu *cpu, const cvk_conv *conv, cvk_amx *cut) {
    const int64_t bytes = pixel_bytes(conv);
    for (int axis = 0; axis < CVK_AXES; axis++) {
        cut->grid[axis] = conv->output[axis];
        cut->box[axis] = conv->taps[axis];
        cut->box_step[axis] = conv->dilation[axis];
    }
    if (cut->source != CVK_AMX_WINDOWS && bytes % CVK_AMX_ROW_BYTES) return false;
    if (cut->source == CVK_AMX_SHIFTED && !lay_out_shifted(conv, cut)) return false;
    cut->steps = cvk_ceil_div(cvk_volume(conv->taps) * bytes, CVK_AMX_ROW_BYTES);
    cut->positions = conv->n - 1;
    for (int axis = 0; axis < CVK_AXES; axis++)
        cut->positions = cut->positions * cut->grid[axis] + conv->output[axis] - 1;
    cut->positions++;
    cut->block_rows = CVK_AMX_BLOCK_ROWS;
    if (cut->steps > cpu->l2_bytes / CVK_AMX_ROW_BYTES) return false;
    if (cut->source == CVK_AMX_IN_PLACE) return lay_out_in_place(conv, cut);

    /* An odd number of lines spreads the rows over the cache's sets. */
    cut->pitch = (cvk_ceil_div(cvk_volume(cut->box) * bytes, CVK_AMX_ROW_BYTES) | 1) * CVK_AMX_ROW_BYTES;
    /* Windows are best used from L1. Shifted rows are copied again for each block that reaches them. */
    const int64_t room = cut->reach ? cpu->l2_bytes / 8 : cpu->l1_bytes / 2, pair = 2 * (int64_t)CVK_AMX_ROWS;
    const int64_t fewest_pairs =
        cvk_ceil_div(cvk_ceil_div(BLOCK_STEPS, cut->steps), cvk_ceil_div(conv->k, CVK_AMX_PANEL));
    cut->block_rows = cvk_min(cvk_max(room / cut->pitch / pair, fewest_pairs) * pair, CVK_AMX_BLOCK_ROWS);
    return cut->reach <= cpu->l2_bytes / 2 / cut->pitch;
}

/* Of one row, on average. */
static double copying_cycles(const cvk_conv *conv, const cvk_amx *cut) {
    if (cut->source == CVK_AMX_IN_PLACE) return 0;
    const double pieces = (double)cvk_volume(cut->box), across = (double)cut->box[CVK_W];
    const bool joins = cvk_amx_joins_pixels(conv, cut);
    const double lines = ceil((double)pixel_bytes(conv) * (joins ? across : 1) / CVK_AMX_ROW_BYTES);
    const double calls = across * (cvk_axis_is_padded(conv, CVK_W) ? 3 : 1) / (double)cut->grid[CVK_W];
    const double cycles =
        pieces / (joins ? across : 1) * (piece_cycles + lines * line_copy_cycles) + calls * call_cycles;
    return cycles * (1 + (double)cut->reach / (double)cut->block_rows);
}

/* Of one tile of rows by one panel. */
static double panel_cycles(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_amx *cut) {
    const bool bytes = cvk_type_bytes(conv->in.place.type) == 1;
    const bool is_common = cvk_type_bytes(conv->out.place.type) == (bytes ? 1 : 2) && conv->k >= CVK_AMX_PANEL;
    const double writing = CVK_AMX_ROWS * ((is_common ? bytes ? 5 : 3 : 8) + cvk_cpu_epilogue_cycles(&conv->epilogue));
    /* L2 cannot feed both operands. */
    const bool rows_stay = cut->reach || cut->steps * CVK_AMX_STEP_BYTES <= cpu->l1_bytes * 3 / 4;
    const double products = (double)cut->steps * step_cycles * (rows_stay ? 1.2 : 1.6);
    return fmax(products, writing) + fmin(products, writing) / 3;
}

static double seat_cycles(const cvk_cpu *cpu, const cvk_conv *conv, const cvk_amx *cut, int64_t ranges, int32_t seats) {
    const int64_t tiles = cvk_ceil_div(cut->positions, CVK_AMX_ROWS);
    const double own_tiles = ceil((double)conv->groups * (double)ranges * (double)tiles / seats);
    const double panels = (double)cvk_ceil_div(cvk_ceil_div(conv->k, CVK_AMX_PANEL), ranges);
    const double rows = own_tiles * CVK_AMX_ROWS, turns = ceil(own_tiles / (double)tiles);
    const double work = own_tiles * panels * panel_cycles(cpu, conv, cut) + rows * (2 + copying_cycles(conv, cut)) +
                        fmax(rows / (double)cut->block_rows, turns) * block_cycles;

    double fresh_bytes = (double)pixel_bytes(conv);
    for (int axis = 0; axis < CVK_AXES; axis++) fresh_bytes *= (double)cvk_min(conv->stride[axis], conv->taps[axis]);
    const double filter_bytes = panels * (double)(cut->steps * CVK_AMX_STEP_BYTES);
    /* A filter that fits L2 comes in one stream, which is quicker than the rows. */
    const double filter_reads = filter_bytes > 0.6 * (double)cpu->l2_bytes ? ceil(own_tiles / 2) : turns / 2;
    const double out_bytes = panels * CVK_AMX_PANEL * (double)cvk_type_bytes(conv->out.place.type);
    return cvk_cpu_cycles(work, rows * (fresh_bytes + out_bytes) + filter_reads * filter_bytes);
}

/* Returns a thread's cycles. */
static double divide(const cvk_cpu *cpu, const cvk_conv *conv, cvk_amx *cut, int32_t seats) {
    const int64_t panels = cvk_ceil_div(conv->k, CVK_AMX_PANEL);
    double best = INFINITY;
    for (int64_t ranges = 1; ranges <= panels; ranges += 1 + ranges / 32) {
        const double cycles = seat_cycles(cpu, conv, cut, ranges, seats);
        if (cycles >= best) continue;
        best = cycles;
        cut->panel_ranges = ranges;
    }
    return best;
}

/* Shifted rows take all taps of some channels in turn, so that neighbouring taps find their rows in L1. */
static void list_steps(const cvk_primitive *primitive, cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_amx *cut = &plan->amx;
    const int64_t taps = cut->source == CVK_AMX_SHIFTED ? cvk_volume(conv->taps) : 1, parts = cut->steps / taps;
    cvk_amx_step *step = (cvk_amx_step *)plan->table;
    for (int64_t index = 0; index < cut->steps; index++) {
        const int64_t part = index / taps, tap = index % taps;
        int64_t rest = tap, row = 0, pixel = 0, rows = 1, pixels = 1;
        for (int axis = CVK_W; axis >= 0; axis--) {
            const int64_t distance = cvk_take_digit(&rest, conv->taps[axis]) * conv->dilation[axis];
            row += distance / conv->stride[axis] * rows;
            pixel += distance % conv->stride[axis] * pixels;
            rows *= cut->grid[axis];
            pixels *= cut->box[axis];
        }
        step[index] = (cvk_amx_step){row * cut->pitch + (pixel * parts + part) * CVK_AMX_ROW_BYTES,
                                     (tap * parts + part) * CVK_AMX_STEP_BYTES};
    }
}

static bool plan_amx(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                     cvk_cpu_plan *plan) {
    const cvk_conv *conv = &primitive->conv;
    const cvk_amx_kernels *kernels = cvk_amx_kernels_for(cpu, conv->in.place.type);
    if (!kernels || kernels != cvk_amx_kernels_for(cpu, conv->filter.place.type)) return false;
    if (conv->in.channel != 1 || conv->out.channel != 1 || cvk_is_upsampled(conv) || !cvk_volume(conv->taps))
        return false;
    cvk_amx *cut = &plan->amx;
    *cut = (cvk_amx){.source = (cvk_amx_source)variant};
    if (!lay_out(cpu, conv, cut)) return false;

    plan->threads = cvk_cpu_threads_for(cpu, divide(cpu, conv, cut, 1));
    kernel->seconds = cvk_cpu_seconds(plan->threads, plan->threads, divide(cpu, conv, cut, plan->threads));
    const int64_t own_panels = cvk_ceil_div(cvk_ceil_div(conv->k, CVK_AMX_PANEL), cut->panel_ranges);
    cut->keeps_filter = own_panels <= cpu->l1_bytes / 2 / CVK_AMX_STEP_BYTES / cut->steps;
    cut->terms_bytes = own_panels * CVK_AMX_TERMS_BYTES;
    cut->seat_bytes =
        cut->terms_bytes + (variant == CVK_AMX_IN_PLACE ? 0 : (cut->block_rows + cut->reach) * cut->pitch);
    plan->tabulate = list_steps;
    plan->table_bytes = cut->steps * (int64_t)sizeof(cvk_amx_step);

    static const char *const names[CVK_AMX_SOURCES] = {"in_place", "windows", "shifted"};
    const int32_t bytes = (int32_t)cvk_type_bytes(conv->filter.place.type);
    snprintf(kernel->name, sizeof kernel->name, "%s_amx_%s", cpu->set.f32->name, names[variant]);
    kernel->uses_matrix_units = true;
    kernel->scratch_bytes = plan->threads * cut->seat_bytes + CVK_CACHE_LINE;
    kernel->filter_block = CVK_AMX_PANEL;
    kernel->filter_depth = 4 / bytes;
    kernel->filter_terms = CVK_AMX_ROW_BYTES / bytes;
    return true;
}

const cvk_cpu_method cvk_cpu_amx = {CVK_CONTRACT, CVK_AMX_SOURCES, plan_amx, cvk_cpu_run_amx};
