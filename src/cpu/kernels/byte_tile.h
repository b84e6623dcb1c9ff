/* The matrix tile for 8-bit operands. Each step broadcasts a quad of channels per pixel against a row of the packed
 * filter.
 *
 * A tile first stages its pixels' input on the stack, in the form that the multiply wants and in whole quads. That is
 * paid once for all the blocks of a panel, and leaves the inner loop with no tails, conversions or row pointers.
 *
 * Follows a header that supplies:
 *     staged, OUTPUTS                 the type of a staged element, and how many outputs a vector of sums holds
 *     is_converted, stage_piece       whether and how staging changes the input
 *     SHIFTS                          whether that change adds a constant to each value
 *     broadcast_quad, load_weights, add_products, join_sums
 *     writer                          the i32 kernels that store the results */
#ifndef CVK_CPU_KERNELS_BYTE_TILE_H
#define CVK_CPU_KERNELS_BYTE_TILE_H

#include <stdalign.h>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cpu/kernels/bytes.h"

enum {
    MAX_ROWS = 6,
    MAX_VECTORS = 4,
    WRITTEN_PIXELS = 24,         /* at once: enough to pay for starting the epilogue, and few enough to stay in L1 */
    PARTS = CVK_LANES / OUTPUTS, /* vectors of sums that join into one of results */
    LARGEST_PIECE = CVK_VECTOR_BYTES / sizeof(staged), /* of the input that is staged at once */
    ROW_PITCH = CVK_MAX_BYTE_TERMS + CVK_CACHE_LINE    /* keeps the rows in different sets of the cache */
};

typedef struct {
    int rows, vectors;
    bool unsigned_filter;
} byte_shape;

/* Staged terms whose weights are adjacent. */
typedef struct {
    int64_t filter, terms;
} stretch;

typedef struct {
    alignas(CVK_CACHE_LINE) staged input[MAX_ROWS][ROW_PITCH];
    alignas(CVK_CACHE_LINE) scalar excess[CVK_MAX_TILE_WIDTH]; /* what shifting the input adds to each sum */
    const cvk_strip *strip;
    int64_t width;         /* the strip's lanes in whole blocks, and the pitch of its sums */
    const scalar *carried; /* the tile's sums from earlier parts, or NULL */
    scalar *to[MAX_ROWS];
    bool converts; /* staging changes the input */
    bool direct;   /* the sums are the results, and go straight there */
    int64_t terms; /* that are staged for each pixel */
    const char *ahead;
    int64_t ahead_step; /* bytes for each term */
    int32_t stretch_count;
    stretch stretches[CVK_MAX_CHUNK_TAPS];
} byte_job;

/* ---- Staging ---- */

/* The last piece overlaps the one before it, so nothing is read past `count`, which is at least one piece. */
CVK_INLINE void stage_pieces(staged *to, const uint8_t *const from[MAX_ROWS], int64_t at, int64_t count, int piece,
                             bool converts) {
    for (int64_t i = 0; i < count; i += piece) {
        const int64_t start = cvk_min(i, count - piece);
        CVK_UNROLL
        for (int64_t row = 0; row < MAX_ROWS; row++)
            stage_piece(to + row * ROW_PITCH + start, from[row] + (at + start), piece, converts);
    }
}

/* A last quad that is not whole is filled with repeats of its own channels. Their weights are zeros. */
CVK_INLINE void stage_tail(staged *to, const uint8_t *const from[MAX_ROWS], int64_t at, int64_t count, bool converts) {
    for (int64_t row = 0; row < MAX_ROWS; row++) {
        const uint8_t *first = from[row] + at;
        const uint8_t channels[CVK_QUAD] = {first[0], first[count / 2], first[count - 1], 0};
        stage_piece(to + row * ROW_PITCH, channels, CVK_QUAD, converts);
    }
}

CVK_INLINE void stage_runs(byte_job *job, const uint8_t *const from[MAX_ROWS], bool converts) {
    const cvk_run_start *run = job->strip->runs, *const end = run + job->strip->run_count;
    const int64_t terms = job->strip->run_terms, padded = cvk_round_up(terms, CVK_QUAD);
    for (staged *to = job->input[0]; run < end; run++, to += padded) {
        const int64_t at = run->in;
        /* A tail may be read with its surplus where that belongs to the next run, as in a stem. */
        const bool continues = run + 1 < end && run[1].in == at + terms && padded <= 2 * terms;
        const int64_t whole = continues ? padded : terms / CVK_QUAD * CVK_QUAD;
        if (whole >= LARGEST_PIECE) {
            stage_pieces(to, from, at, whole, LARGEST_PIECE, converts);
        } else if (whole >= 16) {
            stage_pieces(to, from, at, whole, 16, converts);
        } else {
            stage_pieces(to, from, at, whole, CVK_QUAD, converts);
        }
        if (whole < terms) stage_tail(to + whole, from, at + whole, terms - whole, converts);
    }
}

/* Rows past the strip's end repeat its last pixel. */
static void stage_tile(byte_job *job, int64_t pixel) {
    const cvk_strip *strip = job->strip;
    const uint8_t *from[MAX_ROWS];
    CVK_UNROLL
    for (int row = 0; row < MAX_ROWS; row++)
        from[row] = (const uint8_t *)strip->in + strip->in_offsets[cvk_min(pixel + row, strip->pixels - 1)];
    if (job->converts) {
        stage_runs(job, from, true);
    } else {
        stage_runs(job, from, false);
    }
}

/* ---- Multiplying ---- */

CVK_INLINE void add_quad(vec sums[MAX_ROWS][MAX_VECTORS], byte_shape shape, const staged *input,
                         const uint8_t *filter) {
    vec weights[MAX_VECTORS];
    CVK_UNROLL
    for (int64_t v = 0; v < shape.vectors; v++)
        weights[v] = load_weights(filter + v * OUTPUTS * CVK_QUAD, shape.unsigned_filter);
    CVK_UNROLL
    for (int64_t row = 0; row < shape.rows; row++) {
        const vec value = broadcast_quad(input + row * ROW_PITCH);
        CVK_UNROLL
        for (int v = 0; v < shape.vectors; v++)
            sums[row][v] = add_products(sums[row][v], value, weights[v], shape.unsigned_filter);
    }
}

CVK_INLINE void store_block(const byte_job *job, vec sums[MAX_ROWS][MAX_VECTORS], byte_shape shape, int64_t lane) {
    const int64_t width = job->width;
    const scalar *carried = job->carried;
    CVK_UNROLL
    for (int row = 0; row < shape.rows; row++) {
        scalar *to = job->to[row];
        CVK_UNROLL
        for (int64_t v = 0; v < shape.vectors; v += PARTS) {
            const int64_t at = lane + v * OUTPUTS;
            vec sum = join_sums(&sums[row][v]);
            if (SHIFTS) sum -= vec_load(job->excess + at);
            if (carried) sum += vec_load(carried + row * width + at);
            vec_store(to + at, sum);
        }
    }
}

/* The staged rows against each block of the panel. */
CVK_INLINE void multiply_blocks(const byte_job *job, byte_shape shape) {
    const int64_t block = (int64_t)shape.vectors * OUTPUTS, ahead_step = job->ahead_step * CVK_QUAD;
    for (int64_t lane = 0, start = 0; lane < job->width; lane += block, start += job->strip->filter_lane) {
        vec sums[MAX_ROWS][MAX_VECTORS];
        CVK_UNROLL
        for (int row = 0; row < shape.rows; row++) {
            CVK_UNROLL
            for (int v = 0; v < shape.vectors; v++) sums[row][v] = vec_zero();
        }
        const staged *input = job->input[0];
        const char *ahead = job->ahead + start;
        const stretch *part = job->stretches;
        do {
            const uint8_t *filter = (const uint8_t *)job->strip->filter + start + part->filter;
            const staged *end = input + part->terms;
            do {
                __builtin_prefetch(ahead, 0, 2);
                ahead += ahead_step;
                add_quad(sums, shape, input, filter);
                filter += block * CVK_QUAD;
                input += CVK_QUAD;
            } while (input != end);
        } while (++part < job->stretches + job->stretch_count);
        store_block(job, sums, shape, lane);
    }
}

/* Makes the count of rows a constant. */
CVK_INLINE void multiply_rows(const byte_job *job, int rows, int vectors, bool unsigned_filter) {
    switch (rows) {
    case 1: multiply_blocks(job, (byte_shape){1, vectors, unsigned_filter}); break;
    case 2: multiply_blocks(job, (byte_shape){2, vectors, unsigned_filter}); break;
    case 3: multiply_blocks(job, (byte_shape){3, vectors, unsigned_filter}); break;
    case 4: multiply_blocks(job, (byte_shape){4, vectors, unsigned_filter}); break;
    case 5: multiply_blocks(job, (byte_shape){5, vectors, unsigned_filter}); break;
    default: multiply_blocks(job, (byte_shape){MAX_ROWS, vectors, unsigned_filter}); break;
    }
}

/* ---- A strip ---- */

typedef void multiplier(const byte_job *job, int rows);

/* Joins the runs whose weights follow one another. */
static void list_stretches(byte_job *job, int64_t block) {
    const cvk_strip *strip = job->strip;
    const int64_t terms = cvk_round_up(strip->run_terms, CVK_QUAD);
    int32_t count = 0;
    for (int32_t i = 0; i < strip->run_count; i++) {
        if (i == 0 || strip->runs[i].filter != strip->runs[i - 1].filter + terms * block)
            job->stretches[count++] = (stretch){strip->runs[i].filter, 0};
        job->stretches[count - 1].terms += terms;
    }
    job->stretch_count = count;
    job->terms = terms * strip->run_count;
}

/* Shifting the input adds to each sum what a pixel of zeros then gives. Padding is skipped, so that depends on which
 * taps the strip holds. */
static void find_excess(byte_job *job, multiplier *multiply) {
    memset(job->input[0], 0x80, job->terms * sizeof(staged));
    job->carried = NULL;
    job->to[0] = job->excess;
    multiply(job, 1);
}

/* Staging would wait for each miss of the next tile's input. */
static void fetch_input(const cvk_strip *strip, int64_t pixel) {
    const int64_t end = cvk_min(pixel + MAX_ROWS, strip->pixels);
    for (const cvk_run_start *run = strip->runs; run < strip->runs + strip->run_count; run++)
        for (int64_t row = pixel; row < end; row++)
            for (int64_t i = 0; i < strip->run_terms; i += CVK_CACHE_LINE)
                __builtin_prefetch((const char *)strip->in + (strip->in_offsets[row] + run->in + i), 0, 2);
}

/* `base` is the panel's output or its residual. */
static void fetch_rows(const cvk_strip *strip, const char *base, cvk_range pixels) {
    const int64_t bytes = cvk_type_bytes(strip->out_type);
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel++)
        for (int64_t i = 0; i < strip->lanes * bytes; i += CVK_CACHE_LINE)
            __builtin_prefetch(base + (strip->out_offsets[pixel] * bytes + i));
}

static void run_tile(byte_job *job, multiplier *multiply, cvk_range pixels, int64_t slot) {
    const cvk_strip *strip = job->strip;
    scalar *const sums = strip->sums;
    const int rows = (int)(pixels.end - pixels.begin);
    stage_tile(job, pixels.begin);
    if (strip->cold_input && strip->run_terms >= CVK_CACHE_LINE / 2) fetch_input(strip, pixels.end);
    if (strip->last) fetch_rows(strip, strip->out, pixels);
    if (strip->last && strip->finisher && cvk_uses(strip->finisher, CVK_RESIDUAL))
        fetch_rows(strip, cvk_residual_of(strip->finisher, strip->out), pixels);
    job->carried = strip->first ? NULL : sums + pixels.begin * job->width;
    for (int row = 0; row < rows; row++)
        job->to[row] = job->direct ? (scalar *)strip->out + strip->out_offsets[pixels.begin + row]
                                   : sums + (slot + row) * job->width;
    multiply(job, rows);
    job->ahead += job->ahead_step * job->terms;
}

/* Their sums lie at the start of the strip's. */
static void write_pixels(const byte_job *job, cvk_range pixels) {
    cvk_strip part = *job->strip;
    part.pixels = (int32_t)(pixels.end - pixels.begin);
    part.out_offsets += pixels.begin;
    writer->write_strip(&part, job->width);
}

static const char *run_strip(const cvk_strip *strip, multiplier *multiply, int64_t vectors, bool unsigned_filter) {
    const int64_t block = vectors * OUTPUTS;
    byte_job job;
    job.strip = strip;
    job.width = cvk_round_up(strip->lanes, block);
    if (strip->run_count == 0) {
        memset(strip->sums, 0, strip->pixels * job.width * sizeof(scalar));
        writer->write_strip(strip, job.width);
        return strip->ahead;
    }
    job.converts = is_converted(strip->in_type == CVK_U8, unsigned_filter);
    job.direct = strip->last && job.width == strip->lanes && strip->out_type == CVK_I32 && !strip->finisher;
    job.ahead = strip->ahead;
    /* The strip's step is for sums across the panel, and this one for bytes across a block. */
    job.ahead_step = cvk_ceil_div(strip->ahead_step * block, job.width * (int64_t)sizeof(scalar));
    list_stretches(&job, block);
    if (SHIFTS) memset(job.excess, 0, sizeof job.excess);
    if (SHIFTS && job.converts) find_excess(&job, multiply);

    for (int64_t pixel = 0, written = 0; pixel < strip->pixels;) {
        /* The last two tiles share the rest evenly: a tile of few rows waits on the latency of its own sums. */
        const int64_t left = strip->pixels - pixel;
        const int64_t rows = left >= 2LL * MAX_ROWS ? MAX_ROWS : left > MAX_ROWS ? (left + 1) / 2 : left;
        run_tile(&job, multiply, (cvk_range){pixel, pixel + rows}, pixel - written);
        pixel += rows;
        if (!strip->last || job.direct || (pixel - written < WRITTEN_PIXELS && pixel < strip->pixels)) continue;
        write_pixels(&job, (cvk_range){written, pixel});
        written = pixel;
    }
    return job.ahead;
}

/* ---- Instances. A tile needs rows * vectors + vectors + 1 vector registers, and one more without VNNI. ---- */

static void multiply_2(const byte_job *job, int rows) { multiply_rows(job, rows, 2, false); }
static void multiply_unsigned(const byte_job *job, int rows) { multiply_rows(job, rows, 2, true); }
static const char *bytes_6x2(const cvk_strip *strip) { return run_strip(strip, multiply_2, 2, false); }
static const char *unsigned_6x2(const cvk_strip *strip) { return run_strip(strip, multiply_unsigned, 2, true); }

#if CVK_VECTOR_BYTES == 64 /* 32 registers */
static void multiply_4(const byte_job *job, int rows) { multiply_rows(job, rows, 4, false); }
static void multiply_1(const byte_job *job, int rows) { multiply_rows(job, rows, 1, false); }
static const char *bytes_6x4(const cvk_strip *strip) { return run_strip(strip, multiply_4, 4, false); }
static const char *bytes_6x1(const cvk_strip *strip) { return run_strip(strip, multiply_1, 1, false); }

#define BYTE_TILES .tiles = {{MAX_ROWS, 4, bytes_6x4}, {MAX_ROWS, 2, bytes_6x2}, {MAX_ROWS, 1, bytes_6x1}}
#else
#define BYTE_TILES .tiles = {{MAX_ROWS, 2, bytes_6x2}}
#endif

static double spin(int64_t rounds) {
    enum { CHAINS = 12 }; /* more than the units' count times their latency */
    volatile scalar opaque = 1;
    const vec factor = vec_broadcast(opaque);
    vec chains[CHAINS];
    CVK_UNROLL
    for (int i = 0; i < CHAINS; i++) chains[i] = vec_broadcast(opaque);
    for (int64_t round = 0; round < rounds; round++) {
        CVK_UNROLL
        for (int i = 0; i < CHAINS; i++) chains[i] = add_products(chains[i], factor, factor, false);
    }
    CVK_UNROLL
    for (int i = 1; i < CHAINS; i++) chains[0] += chains[i];
    for (int lane = 0; lane < CVK_LANES; lane++) opaque += chains[0][lane];
    return 2.0 * CHAINS * OUTPUTS * CVK_QUAD * (double)rounds;
}

/* The rest of a cvk_byte_kernels' initialiser. */
#define CVK_BYTE_INSTANCES .outputs = OUTPUTS, BYTE_TILES, .unsigned_tile = {MAX_ROWS, 2, unsigned_6x2}, .spin = spin

#endif
