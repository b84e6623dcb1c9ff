/* What the estimates of all the primitives share, which keeps them comparable. */
#include <math.h>

#include "core/arithmetic.h"
#include "cpu/machine.h"
#include "cpu/window.h"

/* Nominal figures: estimates only rank plans, so their ratios matter and the clock does not. */
static const double cycles_per_second = 3e9, call_cycles = 300, fork_cycles = 5000, far_bytes_per_cycle = 8;

double cvk_cpu_cycles(double work_cycles, double bytes) {
    const double traffic = bytes / far_bytes_per_cycle;
    /* Prefetching hides most of the smaller of the two. */
    return fmax(work_cycles, traffic) + fmin(work_cycles, traffic) / 3;
}

double cvk_cpu_access_cycles(const cvk_cpu *cpu, int32_t type, int64_t step, int64_t count) {
    const cvk_cpu_kernels *kernels = cvk_cpu_kernels_for(cpu, type);
    const bool converts = type != cvk_sum_type(type);
    const double conversion = converts ? kernels->convert_cycles : 0;
    if (step == 0 || (step == 1 && count >= kernels->lanes)) return 0.9 + conversion;
    return step == 1 && !converts ? 3 : 6 + 1.5 * kernels->lanes + conversion;
}

double cvk_cpu_epilogue_cycles(const cvk_epilogue *epilogue) {
    return !cvk_has_epilogue(epilogue) ? 0 : epilogue->activation > CVK_HSWISH ? 20 : 3;
}

double cvk_cpu_tile_cycles(const cvk_cpu_kernels *kernels, int32_t rows, int32_t vectors) {
    const double products = rows * vectors, loads = rows + vectors;
    /* Loads also get in the way of the products, whole vectors twice as much since they often miss L1. */
    return fmax(products / kernels->products_per_cycle, loads / 2) + (loads + vectors) / 10;
}

int32_t cvk_cpu_threads_for(const cvk_cpu *cpu, double total_cycles) {
    return total_cycles / cpu->threads + fork_cycles < total_cycles ? cpu->threads : 1;
}

bool cvk_cpu_is_worth_threads(const cvk_cpu *cpu, double seconds) {
    return cpu->threads > 1 && seconds * cycles_per_second > fork_cycles;
}

double cvk_cpu_seconds(int32_t threads, int64_t items, double item_cycles) {
    const double start = threads > 1 && items > 1 ? fork_cycles : call_cycles;
    return (start + (double)cvk_ceil_div(items, threads) * item_cycles) / cycles_per_second;
}

double cvk_cpu_slice_bytes(const cvk_view *view, double bytes) {
    const double pitch = (double)view->axis[CVK_W] * (double)cvk_type_bytes(view->place.type);
    return fmax(bytes, fmin(pitch, 8 * CVK_CACHE_LINE));
}

bool cvk_cpu_images_are_far(const cvk_cpu *cpu, const cvk_conv *conv) {
    const double in = (double)conv->c * (double)cvk_volume(conv->input) * (double)cvk_type_bytes(conv->in.place.type);
    const double out =
        (double)conv->k * (double)cvk_volume(conv->output) * (double)cvk_type_bytes(conv->out.place.type);
    return (double)conv->n * (double)conv->groups * (in + out) > cpu->threads * (double)cpu->l2_bytes;
}

/* Lines come from another core's cache at half the usual rate. Only the last ones written are still there. */
double cvk_cpu_handover_seconds(const cvk_cpu *cpu, int32_t threads, double bytes) {
    return threads == 1 ? 0
                        : cvk_cpu_cycles(0, 2 * fmin(bytes / threads, (double)cpu->l2_bytes / 8)) / cycles_per_second;
}

static int64_t filter_elements(const cvk_conv *conv) { return conv->groups * conv->k * cvk_filter_columns(conv); }

/* Far more than memory holds, and far from overflow. */
int64_t cvk_cpu_most_partials(const cvk_conv *conv) { return (1LL << 40) / filter_elements(conv); }

double cvk_cpu_partials_seconds(const cvk_cpu *cpu, const cvk_conv *conv, int64_t partials) {
    if (partials == 1) return 0;
    const int64_t sum_bytes = cvk_type_bytes(cvk_sum_type(conv->out.place.type));
    const double cycles = cvk_cpu_cycles(0, (double)((partials + 1) * filter_elements(conv) * sum_bytes));
    const int32_t threads = cvk_cpu_threads_for(cpu, cycles);
    return cvk_cpu_seconds(threads, threads, cycles / threads);
}
