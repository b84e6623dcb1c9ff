#include "cpu/staging.h"

#include <stdalign.h>

/* What is transposed at a time for an epilogue on planes. */
enum { FINISHED_PLANES = 16, FINISHED_BYTES = 1024 };

/* The excess is overwritten. */
enum { LISTED_AT_ONCE = 4 };

cvk_image_part cvk_part_of(const cvk_view *view, const void *tensor, int64_t offset, int64_t rows, int64_t columns,
                           int64_t channels) {
    cvk_image_part part = {.first = (char *)tensor + offset * cvk_type_bytes(view->place.type),
                           .type = view->place.type,
                           .rows = rows,
                           .columns = columns,
                           .channels = channels,
                           .row_step = view->axis[CVK_H],
                           .column_step = view->axis[columns == 1 && rows > 1 ? CVK_H : CVK_W],
                           .channel_step = view->channel};
    if (part.row_step == columns * part.column_step) {
        part.columns *= rows;
        part.rows = 1;
    }
    return part;
}

/* One row of a part. The epilogue wants its sums adjacent where the results are. */
static void finish_planes(const cvk_cpu_kernels *kernels, const cvk_image_part *row, cvk_staged_part from,
                          const cvk_finisher *finisher, int64_t channel) {
    alignas(CVK_CACHE_LINE) char planes[FINISHED_PLANES * FINISHED_BYTES];
    const int64_t length = FINISHED_BYTES / kernels->sum_bytes;
    cvk_image_part sums = {planes, cvk_sum_type(row->type), .rows = 1, .column_step = 1, .channel_step = length};
    for (int64_t c = 0; c < row->channels; c += FINISHED_PLANES) {
        for (int64_t i = 0; i < row->columns; i += length) {
            sums.channels = cvk_min(row->channels - c, FINISHED_PLANES);
            sums.columns = cvk_min(row->columns - i, length);
            kernels->staging->write_part(
                &sums, (cvk_staged_part){(char *)from.sums + (i * from.pitch + c) * kernels->sum_bytes, from.pitch});
            const cvk_patch patch = {.from = planes,
                                     .to = (char *)row->first + (c * row->channel_step + i) * cvk_type_bytes(row->type),
                                     .outer = {sums.channels, length, row->channel_step, .channel = 1},
                                     .inner = {sums.columns, 1, 1, .channel = 0}};
            kernels->finish_patch(finisher, &patch, channel + c);
        }
    }
}

void cvk_write_results(const cvk_cpu_kernels *kernels, const cvk_image_part *part, cvk_staged_part from,
                       const cvk_finisher *finisher, int64_t channel) {
    if (!finisher) {
        kernels->staging->write_part(part, from);
        return;
    }
    cvk_image_part row = *part;
    for (int64_t i = 0; i < part->rows; i++) {
        row.first = (char *)part->first + i * part->row_step * cvk_type_bytes(part->type);
        if (cvk_is_transposed(part, false)) {
            finish_planes(kernels, &row, from, finisher, channel);
        } else {
            const cvk_patch patch = {.from = from.sums,
                                     .to = row.first,
                                     .outer = {row.columns, from.pitch, row.column_step, .channel = 0},
                                     .inner = {row.channels, 1, row.channel_step, .channel = 1}};
            kernels->finish_patch(finisher, &patch, channel);
        }
        from.sums = (char *)from.sums + part->columns * from.pitch * kernels->sum_bytes;
    }
}

double cvk_staging_cycles(const cvk_cpu *cpu, const cvk_view *view, int64_t rows, int64_t columns, int64_t channels,
                          bool reads) {
    const int32_t type = view->place.type;
    const int64_t lanes = cvk_cpu_kernels_for(cpu, type)->lanes;
    const cvk_image_part part = cvk_part_of(view, "", 0, rows, columns, channels);
    const double vectors = (double)cvk_ceil_div(channels, lanes);
    if (reads && channels < lanes && part.channel_step == 1 && part.column_step == channels && channels > 1)
        return (double)channels / (double)lanes * cvk_cpu_access_cycles(cpu, type, 1, channels * part.columns);
    if (!cvk_is_transposed(&part, reads))
        return 2 + vectors * cvk_cpu_access_cycles(cpu, type, part.channel_step, channels);
    /* A square takes a round of shuffles for each bit of a lane's index, and about half hide behind the loads. */
    const int64_t span = (part.columns - 1) * part.column_step + 1;
    const double line = cvk_cpu_access_cycles(cpu, type, 1, span) + __builtin_ctzll(lanes) / 2.0;
    return vectors * line * (double)cvk_round_up(span, lanes) / (double)part.columns;
}

static void list_lines(cvk_fetch_list *list, const cvk_image_part *part, const char *first) {
    const int64_t bytes = cvk_type_bytes(part->type);
    const bool planar = cvk_is_transposed(part, true);
    if (!planar && part->channel_step != 1) return;
    const int64_t runs = planar ? part->channels : part->columns;
    const int64_t run_step = (planar ? part->channel_step : part->column_step) * bytes;
    const int64_t last_byte = (planar ? (part->columns - 1) * part->column_step : part->channels - 1) * bytes;
    const void **to = list->end, **const limit = list->next + CVK_FETCHED_LINES - LISTED_AT_ONCE;
    const int64_t rows = part->rows, row_step = part->row_step * bytes;
    for (int64_t run = 0; run < runs && to < limit; run++) {
        for (int64_t row = 0; row < rows; row++) {
            const char *start = first + run * run_step + row * row_step;
            const uint64_t later_lines = ((uintptr_t)start % CVK_CACHE_LINE + last_byte) / CVK_CACHE_LINE;
            const void **const end = to + cvk_min((int64_t)later_lines + 1, limit - to);
            for (const char *line = start; to < end; to += LISTED_AT_ONCE) {
                for (int i = 0; i < LISTED_AT_ONCE; i++, line += CVK_CACHE_LINE) to[i] = line;
                __asm__("" : "+r"(line)); /* vectorising costs these short loops more than it saves */
            }
            to = end;
        }
    }
    list->end = to;
}

void cvk_fetch_part(cvk_fetch_list *list, const cvk_image_part *part, const cvk_finisher *finisher) {
    list_lines(list, part, part->first);
    if (finisher && cvk_uses(finisher, CVK_RESIDUAL) && finisher->args.residual != finisher->result)
        list_lines(list, part, cvk_residual_of(finisher, part->first));
}

void cvk_pace_fetches(cvk_fetch_list *list, int64_t tiles) {
    *list->end = list->next;
    list->per_tile = cvk_ceil_div(list->end - list->next, cvk_max(tiles, 1));
}
