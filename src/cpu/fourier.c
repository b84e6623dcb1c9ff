/* `fourier`: threads share the tiles, the values of m and the bundles of lines. */
#include <math.h>
#include <stdio.h>

#include "core/parallel.h"
#include "cpu/methods.h"

/* Returns how many there are. */
static int factorise(int32_t radix, int32_t *factors) {
    static const int32_t butterflies[] = {4, 5, 3, 2};
    int count = 0;
    for (int i = 0; i < CVK_COUNT(butterflies); i++)
        for (; radix % butterflies[i] == 0; radix /= butterflies[i]) factors[count++] = butterflies[i];
    factors[count] = 0;
    return count;
}

/* scale * exp(2 pi i quarters / (4 n)). Whole quarter turns are exact. */
static cvk_complex root(int64_t quarters, int64_t n, double scale) {
    const long double angle = M_PI_2l * (long double)(quarters % n) / (long double)n;
    cvk_complex value = {(double)(scale * cosl(angle)), (double)(scale * sinl(angle))};
    for (int64_t turns = quarters / n % 4; turns > 0; turns--) value = (cvk_complex){-value.im, value.re};
    return value;
}

static void tabulate_fourier(const cvk_primitive *primitive, cvk_cpu_plan *plan) {
    const cvk_fourier *fourier = &primitive->fourier;
    const int64_t radix = fourier->radix;
    cvk_fourier_table *table = (cvk_fourier_table *)plan->table;
    factorise(fourier->radix, table->factors);
    for (int64_t k = 0; k < radix; k++) {
        table->roots[k] = root(4 * k, radix, 1);
        table->before[k] = root(fourier->real ? k : 0, radix, 1);
        int64_t place = 0, rest = k;
        for (const int32_t *factor = table->factors; *factor; factor++)
            place = place * *factor + cvk_take_digit(&rest, *factor);
        table->places[k] = (int32_t)place;
        for (int64_t m = 0; m < fourier->inner; m++)
            table->after[m * radix + k] = root(m * (4 * k + fourier->real), radix * fourier->inner, fourier->scale);
    }
}

static bool plan_fourier(const cvk_cpu *cpu, const cvk_primitive *primitive, int32_t variant, cvk_kernel *kernel,
                         cvk_cpu_plan *plan) {
    (void)variant;
    const cvk_fourier *fourier = &primitive->fourier;
    const double radix = fourier->radix, points = (2 + fourier->negated_copy) * radix;
    const double held = (double)cvk_min(cvk_ceil_div(fourier->length, fourier->spacing), fourier->samples.extent);
    const double samples = fmin(2 * radix, (fourier->real ? 1 : 2) * held / (double)fourier->inner);
    cvk_fourier_table table;
    const cvk_line_work work = {.reads = fourier->adjoint ? points : samples,
                                .writes = fourier->adjoint ? samples : points,
                                .cycles = radix * (6 + 4 * factorise(fourier->radix, table.factors))};
    cvk_own_loop own[] = {{fourier->tiles, fourier->samples.tile_stride, fourier->points.tile},
                          {fourier->inner, fourier->samples.stride, fourier->points.m}};
    for (int i = 0; fourier->adjoint && i < CVK_OWN_LOOPS; i++)
        own[i] = (cvk_own_loop){own[i].extent, own[i].to, own[i].from};
    plan->lines = cvk_plan_lines(cpu, &fourier->lines, own, work);
    plan->tabulate = tabulate_fourier;
    plan->table_bytes = (int64_t)sizeof table + fourier->radix * fourier->inner * (int64_t)sizeof(cvk_complex);
    snprintf(kernel->name, sizeof kernel->name, "%s_fourier_%d", cpu->set.f32->name, fourier->radix);
    kernel->seconds = plan->lines.seconds;
    return true;
}

static void run_columns(const void *shared, cvk_range items) {
    const cvk_cpu_job *job = shared;
    const cvk_fourier *fourier = &job->primitive->fourier;
    const cvk_lines *lines = &job->plan->lines;
    cvk_cursor cursor = cvk_cursor_at(&lines->walk, items.begin);
    for (int64_t item = items.begin; item < items.end; item++, cvk_step_cursor(&cursor, &lines->walk)) {
        const cvk_fourier_column column = {.bundle = cvk_bundle_at(lines, &fourier->lines, job->operands, &cursor),
                                           .fourier = fourier,
                                           .table = (const cvk_fourier_table *)job->plan->table,
                                           .tile = cursor.at[CVK_OWN],
                                           .m = cursor.at[CVK_OWN + 1]};
        cvk_cpu_kernels_for(job->cpu, fourier->lines.from.type)->fourier_column(&column);
    }
}

static void run_fourier(const cvk_cpu *cpu, const cvk_primitive *primitive, const cvk_cpu_plan *plan,
                        const cvk_operands *operands) {
    cvk_parallel_for(plan->lines.threads, cvk_walk_length(&plan->lines.walk), run_columns,
                     &(cvk_cpu_job){cpu, primitive, plan, operands});
}

const cvk_cpu_method cvk_cpu_fourier = {CVK_FOURIER, 1, plan_fourier, run_fourier};
