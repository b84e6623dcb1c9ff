/* Writes the sums of one panel that AMX has left in L1. Its products are so fast that a short sum's time goes here, so
 * the common results have loops of their own. Follows a header of AMX's instructions. */
#ifndef CVK_CPU_KERNELS_AMX_FINISH_H
#define CVK_CPU_KERNELS_AMX_FINISH_H

#include "cpu/kernels/epilogue.h"

_Static_assert(CVK_AMX_PANEL == 2 * CVK_LANES && CVK_AMX_TERMS_BYTES == 2 * sizeof(channel_terms), "two vectors");

/* The common results are bf16 from floats, and bytes from integers through finite scales. Each step adds work. */
typedef enum {
    UNCOMMON,
    BARE,    /* floats with no epilogue, or integers with no `whole` term and no scale after the clamp */
    CLAMPED, /* any scales, bias and clamp */
    WITH_RESIDUAL
} writing;

typedef struct {
    const scalar *sums; /* [row][CVK_AMX_PANEL] */
    const int64_t *offsets;
    int64_t rows, lanes;
    char *out;
    const channel_terms *terms;
} finished_panel;

enum { COMMON_BYTES = SUMS_INTEGERS ? 1 : 2 };

static void load_terms(const cvk_finisher *finisher, cvk_range channels, void *terms) {
    for (channel_terms *next = terms; channels.begin < channels.end; channels.begin += CVK_LANES)
        *next++ =
            load_channel_terms(finisher, (lane_channels){channels.begin, 1, lanes_of(channels.end - channels.begin)});
}

#ifdef CVK_SUMS_I32

static bool is_any_lane_set(vec mask) {
    const vec none = vec_zero();
    return memcmp(&mask, &none, sizeof mask) != 0; // NOLINT(bugprone-suspicious-memory-comparison): integers
}

/* With no NaN to replace, the activation and the type's range make one clamp, ahead of the rounding. */
static writing choose_writing(const cvk_amx_block *block, run_terms *run) {
    const cvk_finisher *finisher = block->finisher;
    const float scale = (float)finisher->args.output_scale;
    /* A sum that a float would round saturates either way, but adding to it may wrap. */
    const bool may_wrap = finisher->stays_whole && (run->zero_point || cvk_uses(finisher, CVK_RESIDUAL));
    if (element_bytes(finisher->type) != 1 || may_wrap || run->activation > CVK_CLAMP ||
        !(scale > 0 && scale < INFINITY) || !(fabs(finisher->args.residual_scale) < 0x1p100))
        return UNCOMMON;
    vec_bits unbounded = {0}, whole = {0};
    const channel_terms *terms = block->terms;
    for (int64_t lane = 0; lane < block->lanes; lane += CVK_LANES, terms++) {
        unbounded |= (vec_bits)(terms->scale * 0 + terms->bias * 0 != 0);
        whole |= terms->whole;
    }
    if (is_any_lane_set(unbounded)) return UNCOMMON;
    const reals least = reals_broadcast((float)((finisher->type == CVK_I8 ? INT8_MIN : 0) - run->zero_point));
    run->low = reals_clamp(run->low * scale, least, least + UINT8_MAX);
    run->high = reals_clamp(run->high * scale, least, least + UINT8_MAX);
    return cvk_uses(finisher, CVK_RESIDUAL) ? WITH_RESIDUAL : scale != 1 || is_any_lane_set(whole) ? CLAMPED : BARE;
}

CVK_INLINE reals common_value(vec sum, const channel_terms *terms, writing how) {
    return how == BARE ? reals_fma(to_floats(sum), terms->scale, terms->bias) : scale_sum(sum, terms);
}

CVK_INLINE void store_common(void *to, const reals values[2], const run_terms *run, writing how) {
    vec rounded[2];
    CVK_UNROLL
    for (int i = 0; i < 2; i++)
        rounded[i] =
            (vec)(reals_clamp(how == BARE ? values[i] : values[i] * run->output_scale, run->low, run->high) + ROUNDER);
    store_byte_pair(to, rounded[0], rounded[1], run->zero_point);
}

#else

static writing choose_writing(const cvk_amx_block *block, run_terms *run) {
    const cvk_finisher *finisher = block->finisher;
    if (finisher->type != CVK_BF16 || run->activation > CVK_CLAMP) return UNCOMMON;
    return cvk_uses(finisher, CVK_RESIDUAL) ? WITH_RESIDUAL : cvk_has_epilogue(&finisher->epilogue) ? CLAMPED : BARE;
}

CVK_INLINE reals common_value(vec sum, const channel_terms *terms, writing how) {
    return how == BARE ? sum : scale_sum(sum, terms);
}

CVK_INLINE void store_common(void *to, const reals values[2], const run_terms *run, writing how) {
    if (how == BARE) {
        store_bf16_pair(to, values[0], values[1]);
    } else {
        store_bf16_pair(to, reals_clamp(values[0], run->low, run->high) * run->output_scale,
                        reals_clamp(values[1], run->low, run->high) * run->output_scale);
    }
}

#endif

/* What is left to write of a whole panel, between products. */
typedef struct {
    channel_terms terms[2];
    const scalar *sums;
    const int64_t *offsets, *end;
    char *out;
    const char *residuals;
    int32_t type;
} row_writer;

CVK_INLINE row_writer start_writing(const finished_panel *panel, const cvk_finisher *finisher, writing how) {
    return (row_writer){{panel->terms[0], panel->terms[1]},
                        panel->sums,
                        panel->offsets,
                        panel->offsets + panel->rows,
                        panel->out,
                        how == WITH_RESIDUAL ? cvk_residual_of(finisher, panel->out) : NULL,
                        finisher->type};
}

CVK_INLINE void write_common_row(const row_writer *writer, int64_t row, const run_terms *run, writing how) {
    if (__builtin_expect(writer->offsets[row] == CVK_NO_OUTPUT, 0)) return;
    const int32_t type = !SUMS_INTEGERS ? CVK_BF16 : writer->type == CVK_I8 ? CVK_I8 : CVK_U8;
    const int64_t at = writer->offsets[row] * COMMON_BYTES;
    reals values[2];
    CVK_UNROLL
    for (int64_t i = 0; i < 2; i++) {
        values[i] = common_value(vec_load(writer->sums + row * CVK_AMX_PANEL + i * CVK_LANES), &writer->terms[i], how);
        if (how != WITH_RESIDUAL) continue;
        const vec residual = load_whole(writer->residuals + at + i * CVK_LANES * COMMON_BYTES, type);
        values[i] = reals_fma(residual_value(residual, type, run), run->residual_scale, values[i]);
    }
    store_common(writer->out + at, values, run, how);
}

/* `count` is a power of two, from 2 to a tile's rows. */
CVK_INLINE void write_common_rows(row_writer *writer, int64_t count, const run_terms *run, writing how) {
    if (how == UNCOMMON || writer->offsets == writer->end) return;
    const int64_t *const end = writer->offsets + count;
    do {
        write_common_row(writer, 0, run, how);
        write_common_row(writer, 1, run, how);
        writer->sums += 2L * CVK_AMX_PANEL;
    } while ((writer->offsets += 2) != end);
}

static void write_bare_rows(const sum_rows *rows, int32_t type) {
    for (int64_t row = 0; row < rows->rows; row++) {
        for (int64_t lane = 0; lane < rows->lanes; lane += CVK_LANES) {
            void *to = output_at(rows->out, type, rows->offsets[row] + lane);
            const vec sum = vec_load(rows->sums + row * rows->sum_step + lane);
            if (is_sum_type(type)) {
                vec_store_first(to, sum, lanes_of(rows->lanes - lane));
            } else {
                store_result(to, type, 1, sum, lanes_of(rows->lanes - lane));
            }
        }
    }
}

/* Any result and epilogue, for each stretch of rows that have outputs. */
CVK_SHARED void write_any_rows(finished_panel panel, const cvk_finisher *finisher) {
    for (int64_t begin = 0, end; begin < panel.rows; begin = end + 1) {
        for (end = begin; end < panel.rows && panel.offsets[end] != CVK_NO_OUTPUT;) end++;
        const sum_rows rows = {.sums = panel.sums + begin * CVK_AMX_PANEL,
                               .sum_step = CVK_AMX_PANEL,
                               .rows = end - begin,
                               .lanes = panel.lanes,
                               .terms = panel.terms,
                               .out = panel.out,
                               .offsets = panel.offsets + begin,
                               .out_lane = 1};
        if (!cvk_has_epilogue(&finisher->epilogue)) {
            write_bare_rows(&rows, finisher->type);
        } else if (rows.rows) {
            finish_rows(finisher, &rows);
        }
    }
}

#endif
