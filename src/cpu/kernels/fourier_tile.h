/* A short FFT of a bundle of lines, in place on the stack by decimation in frequency. The adjoint is the same sum taken
 * the other way, with the real and imaginary parts swapped on both sides. Follows a vector header. */
#ifndef CVK_CPU_KERNELS_FOURIER_TILE_H
#define CVK_CPU_KERNELS_FOURIER_TILE_H

#include "cpu/kernels/bundle.h"

enum { LARGEST_FACTOR = 5 };

typedef struct {
    vec re, im;
} complex_vec;

typedef struct {
    scalar part[2][BUNDLE];
} complex_run;

CVK_INLINE complex_vec complex_add(complex_vec a, complex_vec b) { return (complex_vec){a.re + b.re, a.im + b.im}; }
CVK_INLINE complex_vec complex_sub(complex_vec a, complex_vec b) { return (complex_vec){a.re - b.re, a.im - b.im}; }

CVK_INLINE complex_vec complex_scale(double factor, complex_vec a) {
    return (complex_vec){a.re * (scalar)factor, a.im * (scalar)factor};
}

CVK_INLINE complex_vec complex_fma(double factor, complex_vec a, complex_vec sum) {
    const vec f = vec_broadcast((scalar)factor);
    return (complex_vec){vec_fma(f, a.re, sum.re), vec_fma(f, a.im, sum.im)};
}

CVK_INLINE complex_vec complex_broadcast(cvk_complex w) {
    return (complex_vec){vec_broadcast((scalar)w.re), vec_broadcast((scalar)w.im)};
}

CVK_INLINE complex_vec complex_mul(complex_vec a, complex_vec w) {
    return (complex_vec){vec_fma(a.im, -w.im, a.re * w.re), vec_fma(a.re, w.im, a.im * w.re)};
}

/* Outputs k and -k of a butterfly are even + i odd and even - i odd. */
CVK_INLINE void set_mirrored(complex_vec *x, int factor, int k, complex_vec even, complex_vec odd) {
    x[k] = (complex_vec){even.re - odd.im, even.im + odd.re};
    x[factor - k] = (complex_vec){even.re + odd.im, even.im - odd.re};
}

CVK_INLINE void butterfly_5(complex_vec *x) {
    const double cos_72 = 0.30901699437494742410, cos_144 = -0.80901699437494742410;
    const double sin_72 = 0.95105651629515357212, sin_144 = 0.58778525229247312917;
    const complex_vec first = x[0], outer = complex_add(x[1], x[4]), inner = complex_add(x[2], x[3]);
    const complex_vec outer_gap = complex_sub(x[1], x[4]), inner_gap = complex_sub(x[2], x[3]);
    x[0] = complex_add(first, complex_add(outer, inner));
    set_mirrored(x, 5, 1, complex_fma(cos_144, inner, complex_fma(cos_72, outer, first)),
                 complex_fma(sin_72, outer_gap, complex_scale(sin_144, inner_gap)));
    set_mirrored(x, 5, 2, complex_fma(cos_144, outer, complex_fma(cos_72, inner, first)),
                 complex_fma(-sin_72, inner_gap, complex_scale(sin_144, outer_gap)));
}

CVK_INLINE void butterfly(complex_vec *x, int factor) {
    const double sin_120 = 0.86602540378443864676;
    const complex_vec first = x[0];
    if (factor == 2) {
        x[0] = complex_add(first, x[1]);
        x[1] = complex_sub(first, x[1]);
    } else if (factor == 3) {
        const complex_vec sum = complex_add(x[1], x[2]);
        x[0] = complex_add(first, sum);
        set_mirrored(x, 3, 1, complex_fma(-0.5, sum, first), complex_scale(sin_120, complex_sub(x[1], x[2])));
    } else if (factor == 4) {
        const complex_vec even = complex_add(first, x[2]), odd = complex_add(x[1], x[3]);
        set_mirrored(x, 4, 1, complex_sub(first, x[2]), complex_sub(x[1], x[3]));
        x[0] = complex_add(even, odd);
        x[2] = complex_sub(even, odd);
    } else {
        butterfly_5(x);
    }
}

/* Runs `gap` apart, whose output q is then multiplied by roots[q * turn]. */
typedef struct {
    complex_run *runs;
    const cvk_complex *roots;
    int64_t gap, turn, length;
} butterfly_set;

CVK_INLINE void run_butterflies(butterfly_set set, int factor) {
    complex_vec twiddles[LARGEST_FACTOR];
    CVK_UNROLL
    for (int q = 1; q < factor; q++) twiddles[q] = complex_broadcast(set.roots[q * set.turn]);
    for (int64_t lane = 0; lane < set.length; lane += CVK_LANES) {
        complex_vec x[LARGEST_FACTOR];
        CVK_UNROLL
        for (int q = 0; q < factor; q++) {
            const complex_run *run = &set.runs[q * set.gap];
            x[q] = (complex_vec){vec_load(run->part[0] + lane), vec_load(run->part[1] + lane)};
        }
        butterfly(x, factor);
        CVK_UNROLL
        for (int q = 0; q < factor; q++) {
            if (q && set.turn) x[q] = complex_mul(x[q], twiddles[q]);
            vec_store(set.runs[q * set.gap].part[0] + lane, x[q].re);
            vec_store(set.runs[q * set.gap].part[1] + lane, x[q].im);
        }
    }
}

static void run_stages(complex_run *runs, const cvk_fourier_table *table, int64_t radix, int length) {
    int64_t blocks = 1;
    for (const int32_t *factor = table->factors; *factor; blocks *= *factor++) {
        const int64_t gap = radix / (blocks * *factor);
        for (int64_t block = 0; block < blocks; block++) {
            for (int64_t j = 0; j < gap; j++) {
                const butterfly_set set = {runs + block * gap * *factor + j, table->roots, gap, j * blocks, length};
                switch (*factor) {
                case 2: run_butterflies(set, 2); break;
                case 3: run_butterflies(set, 3); break;
                case 4: run_butterflies(set, 4); break;
                default: run_butterflies(set, 5); break;
                }
            }
        }
    }
}

CVK_INLINE void multiply_runs(const scalar *const from[2], scalar *const to[2], cvk_complex factor, int length) {
    const complex_vec w = complex_broadcast(factor);
    for (int lane = 0; lane < length; lane += CVK_LANES) {
        const complex_vec x = complex_mul((complex_vec){vec_load(from[0] + lane), vec_load(from[1] + lane)}, w);
        vec_store(to[0] + lane, x.re);
        vec_store(to[1] + lane, x.im);
    }
}

/* Returns false if that part of z[j * inner + m] is not in memory. */
CVK_INLINE bool find_sample(const cvk_fourier_column *column, int64_t j, int part, int64_t *offset) {
    const cvk_fourier *fourier = column->fourier;
    const cvk_tiling *samples = &fourier->samples;
    int64_t i = (j + (fourier->real && part ? fourier->radix : 0)) * fourier->inner + column->m;
    if (i >= fourier->length) return false;
    if (fourier->spacing > 1 && cvk_take_digit(&i, fourier->spacing)) return false;
    const int64_t coordinate = column->tile * samples->step + i - samples->pad;
    if (coordinate < 0 || coordinate >= samples->extent) return false;
    *offset = column->tile * samples->tile_stride + (i - samples->pad) * samples->stride;
    if (!fourier->real && part) *offset += fourier->sample_part;
    return true;
}

CVK_INLINE bool find_part(const cvk_fourier_column *column, bool of_point, int64_t index, int part, int64_t *offset) {
    if (!of_point) return find_sample(column, index, part, offset);
    const cvk_fourier *fourier = column->fourier;
    *offset = index * fourier->points.k + column->m * fourier->points.m + column->tile * fourier->points.tile +
              part * fourier->points.part;
    return true;
}

static void read_column(const cvk_fourier_column *column, const cvk_complex *factors, complex_run *runs) {
    const cvk_bundle *bundle = &column->bundle;
    const int length = run_length(bundle);
    const bool adjoint = column->fourier->adjoint, direct = holds_runs(&bundle->source, length);
    for (int index = 0; index < column->fourier->radix; index++) {
        scalar *const to[2] = {runs[index].part[0], runs[index].part[1]};
        const scalar *from[2] = {zero_run, zero_run};
        CVK_UNROLL
        for (int i = 0; i < 2; i++) {
            int64_t offset;
            if (!find_part(column, adjoint, index, i ^ adjoint, &offset)) continue;
            if (!direct) stage_in(bundle, offset, to[i]);
            from[i] = direct ? (const scalar *)bundle->from + (bundle->source.offset + offset) : to[i];
            if (direct) fetch_run(from[i] + bundle->source.ahead, length);
        }
        multiply_runs(from, to, factors[index], length);
    }
}

static void write_negated(const cvk_bundle *bundle, int64_t offset, const scalar *from, scalar *spare) {
    const int length = run_length(bundle);
    const bool direct = holds_runs(&bundle->target, length);
    scalar *to = direct ? (scalar *)bundle->to + (bundle->target.offset + offset) : spare;
    for (int lane = 0; lane < length; lane += CVK_LANES) vec_store(to + lane, -vec_load(from + lane));
    if (direct) fetch_run(to + bundle->target.ahead, length);
    if (!direct) stage_out(bundle, offset, spare);
}

static void write_column(const cvk_fourier_column *column, const cvk_complex *factors, complex_run *runs) {
    const cvk_bundle *bundle = &column->bundle;
    const cvk_fourier *fourier = column->fourier;
    const int length = run_length(bundle);
    const bool adjoint = fourier->adjoint, direct = holds_runs(&bundle->target, length);
    for (int index = 0; index < fourier->radix; index++) {
        complex_run *run = &runs[column->table->places[index]];
        scalar *to[2] = {run->part[0], run->part[1]};
        int64_t offsets[2] = {0};
        bool wanted[2];
        CVK_UNROLL
        for (int i = 0; i < 2; i++) {
            wanted[i] = find_part(column, !adjoint, index, i ^ adjoint, &offsets[i]);
            if (!wanted[i] || !direct) continue;
            to[i] = (scalar *)bundle->to + (bundle->target.offset + offsets[i]);
            fetch_run(to[i] + bundle->target.ahead, length);
        }
        multiply_runs((const scalar *const[]){run->part[0], run->part[1]}, to, factors[index], length);
        for (int i = 0; i < 2 && !direct; i++)
            if (wanted[i]) stage_out(bundle, offsets[i], to[i]);
        if (fourier->negated_copy) write_negated(bundle, offsets[0] + 2 * fourier->points.part, to[0], run->part[1]);
    }
}

static void fourier_column(const cvk_fourier_column *column) {
    alignas(CVK_CACHE_LINE) complex_run runs[CVK_LARGEST_RADIX];
    const cvk_fourier *fourier = column->fourier;
    const cvk_complex *before = column->table->before, *after = column->table->after + column->m * fourier->radix;
    read_column(column, fourier->adjoint ? after : before, runs);
    run_stages(runs, column->table, fourier->radix, run_length(&column->bundle));
    write_column(column, fourier->adjoint ? before : after, runs);
}

#endif
