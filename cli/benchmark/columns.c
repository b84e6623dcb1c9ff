#include "benchmark/columns.h"

#include "benchmark/arguments.h"
#include "readers/cudnn_benchmark.h"

#include <inttypes.h>

/* Scripts find the columns by the original's titles, so its slips are kept. */
static const struct {
    const char *title;
    int32_t operation;
    const char *family;
    const char *misspelling; /* of WORKSPACE, in the table with times */
} columns[] = {
    {"FWD_GEMM", CVK_FORWARD, "gemm", NULL},
    {"FWD_IMPLICIT_GEMM", CVK_FORWARD, "implicit_gemm", NULL},
    {"FWD_PRECOMP_GEMM", CVK_FORWARD, "precomp_gemm", NULL},
    {"FWD_DIRECT", CVK_FORWARD, "direct", "WROKSPACE"},
    {"FWD_FFT", CVK_FORWARD, "fft", NULL},
    {"FWD_FFT_TILING", CVK_FORWARD, "fft_tiling", NULL},
    {"FWD_WINOGRAD", CVK_FORWARD, "winograd", NULL},
    {"FWD_WINOGRAD_NONFUSED", CVK_FORWARD, "winograd_nonfused", NULL},
    {"BWD_FILTER_ALGO_0", CVK_BACKWARD_FILTER, "implicit_gemm_atomic", "WORKPACE"},
    {"BWD_FILTER_ALGO_1", CVK_BACKWARD_FILTER, "implicit_gemm", NULL},
    {"BWD_FILTER_ALGO_3", CVK_BACKWARD_FILTER, "precomp_gemm_atomic", NULL},
    {"BWD_FILTER_FFT", CVK_BACKWARD_FILTER, "fft", NULL},
    {"BWD FILTER FFT_TILING", CVK_BACKWARD_FILTER, "fft_tiling", NULL},
    {"BWD_DATA_ALGO_0", CVK_BACKWARD_DATA, "gemm", NULL},
    {"BWD_DATA_ALGO_1", CVK_BACKWARD_DATA, "implicit_gemm", NULL},
    {"BWD_DATA_FFT", CVK_BACKWARD_DATA, "fft", NULL},
    {"BWD_DATA_FFT_TILING", CVK_BACKWARD_DATA, "fft_tiling", NULL},
    {"BWD_DATA_WINOGRAD", CVK_BACKWARD_DATA, "winograd", NULL},
    {"BWD_DATA_WINOGRAD_NONFUSED", CVK_BACKWARD_DATA, "winograd_nonfused", NULL},
};

word_list column_families(const options *settings, int32_t operation) {
    (void)settings;
    word_list families = {0};
    for (int i = 0; i < COUNT_OF(columns); i++)
        if (columns[i].operation == operation) families.items[families.count++] = columns[i].family;
    return families;
}

void put_table_header(FILE *out, bool is_timed) {
    fputs("input_format\toutput_format\tfilter_format", out);
    for (int field = 0; field < BENCHMARK_FIELDS; field++) fprintf(out, "\t%s", benchmark_field_name(field));
    for (int i = 0; i < COUNT_OF(columns); i++) {
        const char *title = columns[i].title, *misspelling = columns[i].misspelling;
        if (is_timed)
            fprintf(out, "\t%s\t%s %s", title, title, misspelling ? misspelling : "WORKSPACE");
        else
            fprintf(out, "\t%s%s", title, i ? " WORKSPACE" : "");
    }
    fputc('\n', out);
}

void put_case_cells(FILE *out, const conv_case *item) {
    const int32_t *layouts = item->aspects[ASPECT_LAYOUT].values;
    fprintf(out, "%s\t%s\t%s\t", format_name(layouts[0]), format_name(layouts[2]), format_name(layouts[1]));
    for (int field = 0; field < BENCHMARK_FIELDS; field++) fprintf(out, "%" PRId64 "\t", benchmark_field(item, field));
}

void put_algorithm_cells(FILE *out, const entry *which, bool is_timed) {
    const entry_status status = which->result.status;
    if (status == STATUS_UNSUPPORTED)
        fputs(is_timed ? "n/a\t\t" : "n/a\t", out);
    else if (is_timed && status == STATUS_OK)
        fprintf(out, "%g\t%" PRIu64 "\t", 1e6 * which->result.seconds, which->workspace_bytes);
    else if (is_timed)
        fprintf(out, "-\t%" PRIu64 "\t", which->workspace_bytes);
    else if (status == STATUS_OK)
        fprintf(out, "%" PRIu64 "\t", which->workspace_bytes);
    else
        fputs("-\t", out);
}
