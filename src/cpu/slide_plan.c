/* Cuts the work of slide.h into blocks and patches, and estimates it. */
#include <math.h>
#include <stdio.h>

#include "cpu/methods.h"
#include "cpu/window.h"

/* Far below what could overflow an offset. */
enum { LONGEST_STEP = 64, LONGEST_DILATION = 4096 };

enum { PATCH_ROWS = 64, SEGMENT_TILES = 32 };

/* With fewer products than this for each result, a layer waits for memory. */
enum { BUSY_TERMS = 32 };

typedef struct {
    const cvk_cpu *cpu;
    const cvk_conv *conv;
    bool correlates, split;
    int64_t lanes, tile_pixels;
} request;

static bool has_even_channels(const cvk_conv *conv, const cvk_view *view) {
    return conv->c == 1 || conv->groups == 1 || view->group == conv->c * view->channel;
}

static bool is_adjacent(const cvk_conv *conv, const cvk_view *view) { return cvk_channel_step(conv, view) == 1; }

static bool reads_in_place(const request *asked, const cvk_view *view) {
    const cvk_conv *conv = asked->conv;
    return view->place.type == CVK_F32 && is_adjacent(conv, view) && conv->groups * conv->c >= asked->lanes;
}

static bool takes_tensors(const request *asked, const cvk_slide_cut *cut) {
    const cvk_conv *conv = asked->conv;
    if (cvk_sum_type(conv->in.place.type) != CVK_F32 || conv->c != conv->k || asked->lanes % conv->c) return false;
    if (!has_even_channels(conv, &conv->in) || !has_even_channels(conv, &conv->out)) return false;
    if (cut->staged) return is_adjacent(conv, &conv->out) || !(conv->epilogue.features & CVK_RESIDUAL);
    return cut->copies == 1 && reads_in_place(asked, &conv->in) &&
           (asked->correlates ? reads_in_place(asked, &conv->out) : is_adjacent(conv, &conv->out));
}

/* Returns false if the tiles cannot take these windows. */
static bool cut_windows(const request *asked, cvk_slide_cut *cut) {
    const cvk_conv *conv = asked->conv;
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (conv->taps[axis] == 0 || conv->taps[axis] > CVK_SLIDE_FILTER_BYTES) return false;
        if (conv->upsample[axis] > CVK_SLIDE_PHASES || conv->stride[axis] > LONGEST_STEP) return false;
        if (conv->dilation[axis] > LONGEST_DILATION) return false;
        cut->axes[axis].dilation = cvk_phase_dilation(conv, axis);
        cut->axes[axis].tap_step = cvk_phase_tap_step(conv, axis);
        for (int64_t residue = 0; residue < cvk_axis_phase_count(conv, axis); residue++)
            cut->axes[axis].phases[residue] = cvk_phase_on_axis(conv, axis, residue);
    }
    const int64_t dilation = cut->axes[CVK_W].dilation, common = cvk_gcd(conv->stride[CVK_W], dilation);
    cut->spacing = conv->upsample[CVK_W] * dilation / common;
    cut->stride = conv->stride[CVK_W] / common;
    cut->source = conv->c == 1 ? CVK_OWN_LANE : conv->c < asked->lanes ? CVK_PERMUTED_LANES : CVK_BROADCAST_LANE;
    cut->terms = cvk_volume(conv->taps) * conv->c;
    cut->panels = cvk_ceil_div(conv->groups * conv->c, asked->lanes);
    return cut->stride <= 2 && cut->terms * asked->lanes * (int64_t)sizeof(float) <= CVK_SLIDE_FILTER_BYTES &&
           conv->taps[CVK_D] * conv->taps[CVK_H] * cvk_slide_chunks(conv, conv->taps[CVK_W]) <= CVK_SLIDE_CHUNKS;
}

/* The most input that some neighbouring outputs read. */
static int64_t input_span(const cvk_conv *conv, int axis, int64_t outputs) {
    const int64_t reach = (outputs - 1) * conv->stride[axis] + (conv->taps[axis] - 1) * conv->dilation[axis];
    return cvk_min(reach / conv->upsample[axis] + 1, conv->input[axis]);
}

/* Of one patch, as a double since it may not fit. */
static double input_pixels(const cvk_conv *conv, int64_t rows, int64_t pixels) {
    return (double)input_span(conv, CVK_D, 1) * (double)input_span(conv, CVK_H, rows) *
           (double)input_span(conv, CVK_W, pixels);
}

static int64_t block_panels(const cvk_slide_cut *cut) { return cvk_ceil_div(cut->panels, cut->blocks); }

/* Returns false if no patch fits the cache. */
static bool cut_patches(const request *asked, cvk_slide_cut *cut, int64_t tiles) {
    const cvk_conv *conv = asked->conv;
    const int64_t width = conv->output[CVK_W], channels = block_panels(cut) * asked->lanes;
    cut->segment_pixels = cvk_min(tiles * asked->tile_pixels * cut->spacing, width);
    cut->segments = cvk_ceil_div(width, cut->segment_pixels);
    cut->lines = conv->n * conv->output[CVK_D] * cut->segments * conv->output[CVK_H];

    const double room = (double)asked->cpu->l2_bytes / 2 / sizeof(float) / (double)channels;
    int64_t rows = cvk_min(conv->output[CVK_H], PATCH_ROWS);
    while ((cut->staged || asked->correlates) &&
           input_pixels(conv, rows, cut->segment_pixels) + (double)(rows * cut->segment_pixels) > room) {
        if (rows == 1 && cut->staged) return false;
        if (rows == 1) break;
        rows = cvk_ceil_div(rows, 2);
    }
    cut->patch_rows = rows;
    if (cut->staged) {
        cut->in_floats = cvk_round_up((int64_t)input_pixels(conv, rows, cut->segment_pixels) * channels, 16);
        cut->out_floats = cvk_round_up(rows * cut->segment_pixels * channels, 16);
    }
    /* A tile's input stays in L1 for the rows below it, unless reading in order matters more. */
    const double tile_vectors = input_pixels(conv, 2, asked->tile_pixels * cut->spacing) + (double)cut->terms;
    const double fitting = (double)asked->cpu->l1_bytes * 0.75 / sizeof(float) / (double)asked->lanes / tile_vectors;
    const bool in_order = rows == 1 || (cut->streams && cut->terms < BUSY_TERMS && !cut->staged);
    cut->cached_panels = in_order ? block_panels(cut) : cvk_max((int64_t)fitting / 2 * 2, 2);
    return true;
}

/* The products of one pixel of one panel. */
static double pixel_cycles(const request *asked, const cvk_slide_cut *cut) {
    const cvk_conv *conv = asked->conv;
    const cvk_cpu_kernels *kernels = asked->cpu->set.f32;
    const double row_pixels = fmax((double)cut->segment_pixels / (double)cut->spacing, 1);
    const double pixels = row_pixels / ceil(row_pixels / (double)(asked->correlates ? 4 : asked->tile_pixels));
    const double taps = (double)conv->taps[CVK_W] / (double)conv->upsample[CVK_W];
    const double chunks = (double)cvk_slide_chunks(conv, (int64_t)ceil(taps));
    const double load = 0.25 + (cut->source == CVK_PERMUTED_LANES ? kernels->slides->permute_cycles : 0);
    double cycles = taps * fmax(pixels, 4) / kernels->products_per_cycle +
                    (chunks * pixels * (double)cut->stride + 2 * taps) * load + chunks * (asked->correlates ? 2 : 5);
    for (int axis = 0; axis < CVK_AXES; axis++) {
        if (axis != CVK_W) cycles *= (double)conv->taps[axis] / (double)conv->upsample[axis];
        if (conv->upsample[axis] == 1) cycles *= fmax(cvk_filled_share(conv, axis), 0.25);
    }
    return (cycles * (double)conv->c + (asked->correlates ? 0 : 15)) / pixels;
}

/* Copying one vector to or from scratch. */
static double copy_cycles(const request *asked, const cvk_view *view) {
    const bool adjacent = is_adjacent(asked->conv, view);
    const int64_t step = adjacent ? 1 : view->axis[CVK_W];
    const int64_t channels = asked->conv->groups * asked->conv->c;
    const double whole = cvk_cpu_access_cycles(asked->cpu, view->place.type, step, asked->lanes) +
                         (adjacent ? 0.5 : (double)asked->lanes / 2);
    /* A last panel that is not whole takes the copies' general path. */
    return whole + (channels % asked->lanes ? 20 : 4) / (double)cvk_ceil_div(channels, asked->lanes);
}

/* Prefetchers read past a block's stretch of each pixel's channels. That costs more far from L2, or where two threads
 * then write one line. */
static double vector_bytes(const request *asked, const cvk_slide_cut *cut, const cvk_view *view) {
    const int64_t size = cvk_type_bytes(view->place.type), bytes = asked->lanes * size;
    if (cut->blocks == 1 || !is_adjacent(asked->conv, view)) return (double)bytes;
    const bool shares_lines = block_panels(cut) * bytes % CVK_CACHE_LINE || view->axis[CVK_W] * size % CVK_CACHE_LINE;
    return (double)bytes + (cut->streams || shares_lines ? 1 : 0.5) * CVK_CACHE_LINE / (double)block_panels(cut);
}

/* One block's share of some lines. Inputs and outputs count vectors. */
static double lines_cycles(const request *asked, const cvk_slide_cut *cut, int64_t lines, double products) {
    const cvk_conv *conv = asked->conv;
    const int64_t rows = cvk_min(cut->patch_rows, lines);
    const double patches = (double)lines / (double)rows, panels = (double)block_panels(cut);
    const double outputs = panels * (double)lines * (double)cut->segment_pixels;
    const double inputs = panels * patches * input_pixels(conv, rows, cut->segment_pixels);
    const double tiles = ceil((double)cut->segment_pixels / (double)asked->tile_pixels);
    const double stores = asked->correlates ? 0 : 1 + cvk_cpu_epilogue_cycles(&conv->epilogue);
    const double work = patches * (200 + 100 * tiles) + inputs + outputs * (products + stores);

    double copies =
        panels * (double)cut->terms * (conv->c > 1 || cut->terms < asked->lanes ? 2.5 : 0.5) * (double)asked->lanes;
    if (cut->staged) copies += inputs * copy_cycles(asked, &conv->in);
    if (cut->copies > 1) copies += inputs * (1 + asked->cpu->set.f32->slides->permute_cycles);
    if (cut->staged && (asked->correlates || !is_adjacent(conv, &conv->out)))
        copies += outputs * copy_cycles(asked, &conv->out);

    /* What neighbouring patches share comes from a cache. */
    const double fresh = (double)cvk_volume(conv->input) / (double)cvk_volume(conv->output) / (double)cut->copies;
    const double bytes = outputs * (fresh * vector_bytes(asked, cut, &conv->in) + vector_bytes(asked, cut, &conv->out));
    return cvk_cpu_cycles(work, bytes) + copies;
}

/* Shares the work between the threads, and returns the time of the slowest. */
static double share_work(const request *asked, cvk_slide_cut *cut) {
    const double products = pixel_cycles(asked, cut);
    cut->threads =
        cvk_cpu_threads_for(asked->cpu, (double)cut->blocks * lines_cycles(asked, cut, cut->lines, products));
    if (asked->correlates) {
        const int64_t even = cut->threads / cvk_gcd(cut->threads, cut->blocks);
        cut->splits = asked->split ? cvk_min(cvk_min(even, cut->lines), cvk_cpu_most_partials(asked->conv)) : 1;
        if (asked->split && cut->splits < 2) return INFINITY;
        const double cycles = lines_cycles(asked, cut, cvk_ceil_div(cut->lines, cut->splits), products);
        return cvk_cpu_seconds(cut->threads, cut->blocks * cut->splits, cycles);
    }
    const int64_t share = cvk_ceil_div(cut->blocks * cut->lines, cut->threads), rest = share % cut->lines;
    const int64_t whole_blocks = share / cut->lines;
    const double cycles = (double)whole_blocks * lines_cycles(asked, cut, cut->lines, products) +
                          (rest ? lines_cycles(asked, cut, rest, products) : 0);
    /* Threads that share pixels fetch one another's lines, so dividing the lines alone is worth a little more work. */
    const double apart =
        (double)cut->blocks * lines_cycles(asked, cut, cvk_ceil_div(cut->lines, cut->threads), products);
    const bool keeps_apart = cut->blocks > 1 && is_adjacent(asked->conv, &asked->conv->out) && apart < 1.15 * cycles;
    cut->splits = keeps_apart ? cut->threads : 1;
    return cvk_cpu_seconds(cut->threads, cut->threads, fmin(cycles, keeps_apart ? apart : cycles));
}

/* Tries blocks and segments from the widest down. Returns the best one's time, or infinity. */
static double choose_cut(const request *asked, cvk_slide_cut *best) {
    const cvk_conv *conv = asked->conv;
    cvk_slide_cut cut = *best;
    const int64_t fitting = CVK_SLIDE_FILTER_BYTES / 2 / (int64_t)sizeof(float) / cut.terms;
    int64_t widest = cvk_max(cvk_min(fitting, CVK_SLIDE_CHANNELS) / asked->lanes, 1);
    /* Planes gain nothing from a wide block, and a narrow one stays in a nearer cache. */
    if (!is_adjacent(conv, &conv->in) && !is_adjacent(conv, &conv->out)) widest = 1;
    const int64_t row_tiles = cvk_ceil_div(conv->output[CVK_W], asked->tile_pixels * cut.spacing);
    const int64_t most_tiles = cvk_ceil_div(row_tiles, cvk_ceil_div(row_tiles, SEGMENT_TILES));
    double least = INFINITY, seconds = INFINITY;
    for (int64_t panels = cvk_min(widest, cut.panels); panels > 0; panels = panels * 2 / 3) {
        cut.blocks = cvk_ceil_div(cut.panels, panels);
        for (int64_t tiles = most_tiles; tiles > 0; tiles /= 2) {
            if (!cut_patches(asked, &cut, tiles)) continue;
            const double own = share_work(asked, &cut);
            const double total = own + (asked->correlates ? cvk_cpu_partials_seconds(asked->cpu, conv, cut.splits) : 0);
            if (total >= least * 0.98) continue;
            least = total;
            seconds = own;
            *best = cut;
        }
    }
    return seconds;
}

static bool plan_slide(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                       cvk_cpu_plan *plan) {
    const cvk_cpu_kernels *kernels = cpu->set.f32;
    const cvk_conv flat = cvk_without_multiplier(&primitive->conv);
    const request asked = {.cpu = cpu,
                           .conv = &flat,
                           .correlates = cvk_correlates(primitive->kind),
                           .split = variant / 2,
                           .lanes = kernels->lanes,
                           .tile_pixels = kernels->slides->pixels};
    cvk_slide_cut *cut = &plan->slide;
    *cut = (cvk_slide_cut){.copies = primitive->conv.k / flat.k,
                           .staged = variant % 2,
                           .streams = cvk_cpu_images_are_far(cpu, asked.conv),
                           .splits = 1};
    if (primitive->sums_only || !takes_tensors(&asked, cut) || !cut_windows(&asked, cut)) return false;
    kernel->seconds = choose_cut(&asked, cut);
    if (isinf(kernel->seconds)) return false;
    snprintf(kernel->name, sizeof kernel->name, "%s_slide%s%s%s", kernels->name, asked.conv->c > 1 ? "_groups" : "",
             cut->staged ? "_staged" : "", asked.split ? "_parts" : "");
    if (asked.correlates) kernel->partials = (int32_t)cut->splits;
    if (cut->staged)
        kernel->scratch_bytes =
            cut->threads * (cut->in_floats + cut->out_floats) * (int64_t)sizeof(float) + CVK_CACHE_LINE;
    return true;
}

const cvk_cpu_method cvk_cpu_slide = {CVK_STENCIL, 2, plan_slide, cvk_cpu_run_slide};
const cvk_cpu_method cvk_cpu_slide_gradient = {CVK_STENCIL_CORRELATE, 4, plan_slide, cvk_cpu_run_slide_gradient};
