/* `fourier`: a thread takes the RADIX samples and points of one tile and one m, which are its two levels. TWIDDLED is
 * for an `inner` over 1 and SPACED for a `spacing` over 1. REAL, ADJOINT and NEGATED_COPY are as in cvk_fourier. */
constexpr int TURN = 4 * RADIX;

#include "butterflies.cuh"
#include "lines.cuh"

typedef cvk_fourier_arguments arguments;
typedef sum_of<IN_TYPE> real;
typedef complex<real> number;

constexpr int SIGN = ADJOINT ? -1 : 1;

/* A thread's samples. Part 1 is the imaginary one. */
template <class T> class samples {
    const arguments &args;
    T *first;
    int m;
    span inside;

  public:
    DEVICE samples(const arguments &args, T *tile, const line &own)
        : args(args), first(tile - args.samples.pad * args.samples.stride), m((int)own.levels[1]),
          inside(args.samples, own.levels[0], args.length) {}

    /* False if it is left out. */
    DEVICE bool find(int j, int part, T *&address) const {
        int index = (j + (REAL ? part * RADIX : 0)) * (TWIDDLED ? args.inner : 1) + (TWIDDLED ? m : 0);
        const bool whole = !SPACED || take_digit(index, args.spacing) == 0;
        address = first + index * args.samples.stride + (REAL ? 0 : part * args.sample_part);
        return whole && inside.holds(index);
    }
};

DEVICE void twiddle(number (&points)[RADIX], const arguments &args, int m) {
#pragma unroll
    for (int k = 0; k < RADIX && TWIDDLED; k++) {
        number factor;
        sine_and_cosine((real)(SIGN * m * (4 * k + REAL)) / (real)(2 * RADIX * args.inner), factor.im, factor.re);
        points[k] = points[k] * factor;
    }
}

/* The quarter of a frequency step that real samples are shifted by. */
DEVICE void twist(number (&values)[RADIX]) {
    unrolled<REAL ? RADIX : 0>([&](auto j) { values[j.value] = rotated<SIGN * j.value>(values[j.value]); });
}

#if ADJOINT

DEVICE void run_pass(const arguments &args, const line &own) {
    const real *from = (const real *)args.at.a + own.from;
    number points[RADIX], values[RADIX];
#pragma unroll
    for (int k = 0; k < RADIX; k++, from += args.point_stride)
        points[k] = {load_fresh(from), load_fresh(from + args.point_part)};
    twiddle(points, args, (int)own.levels[1]);
    fourier_transform<RADIX, SIGN>(points, values);
    twist(values);

    const samples<OUT_TYPE> tile(args, (OUT_TYPE *)args.at.result + own.to, own);
#pragma unroll
    for (int part = 0; part < 2; part++)
#pragma unroll
        for (int j = 0; j < RADIX; j++) {
            OUT_TYPE *to;
            if (tile.find(j, part, to)) *to = narrow<OUT_TYPE>((part ? values[j].im : values[j].re) * (real)args.scale);
        }
}

#else

DEVICE void run_pass(const arguments &args, const line &own) {
    const samples<const IN_TYPE> tile(args, (const IN_TYPE *)args.at.a + own.from, own);
    number values[RADIX], points[RADIX];
#pragma unroll
    for (int part = 0; part < 2; part++)
#pragma unroll
        for (int j = 0; j < RADIX; j++) {
            const IN_TYPE *from;
            (part ? values[j].im : values[j].re) = widen(tile.find(j, part, from) ? load_fresh(from) : IN_TYPE{});
        }
    twist(values);
    fourier_transform<RADIX, SIGN>(values, points);
    twiddle(points, args, (int)own.levels[1]);

    real *to = (real *)args.at.result + own.to;
#pragma unroll
    for (int k = 0; k < RADIX; k++, to += args.point_stride) {
        to[0] = points[k].re * (real)args.scale;
        to[args.point_part] = points[k].im * (real)args.scale;
        if (NEGATED_COPY) to[2 * args.point_part] = -(points[k].re * (real)args.scale);
    }
}

#endif

KERNEL(THREADS, RADIX * sizeof(real) > 100 ? 2 : RADIX * sizeof(real) > 60 ? 3 : 4)
cvk_fourier(PARAMETER arguments given) {
    const arguments &args = resolve(given);
    for_own_lines(args.lines, [&](const line &own) { run_pass(args, own); });
}
