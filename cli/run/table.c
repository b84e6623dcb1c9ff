#include "run/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Longer names and shapes are shown whole, and push their own line's columns out. */
enum { MAX_COLUMN_WIDTH = 32 };

static const char shape_heading[] = "n c>k input filter", label_heading[] = "algo";

message variant_text_in(const trial *work, const char *layout) {
    const conv_case *item = &work->item;
    message text = choice_text(ASPECT_OP, item->aspects[ASPECT_OP]);
    append(&text, " %s %s", choice_text(ASPECT_TYPE, item->aspects[ASPECT_TYPE]).text, layout);
    if (item->fused) append(&text, " %s", fusion_text(item->fused).text);
    return text;
}

message variant_text(const trial *work) {
    return variant_text_in(work, choice_text(ASPECT_LAYOUT, work->item.aspects[ASPECT_LAYOUT]).text);
}

message contender_text(const contender *which) {
    message text = {""};
    append(&text, "%s", which->algorithm);
    if (which->kernel) {
        char *shown = printable(which->kernel);
        append(&text, ":%s", shown);
        free(shown);
    }
    return text;
}

int decimals_for(double value) { return value < 1 ? 3 : value < 100 ? 2 : value < 1000; }

/* Such as "64 3>64 224x224 7x7/2": what sets the cost, in little room. */
static message shape_text(const conv_case *item) {
    const cvk_problem *shape = &item->shape;
    message text = {""};
    append(&text, "%" PRId64 " %" PRId64 ">%" PRId64, shape->n, shape->c, shape->k);
    if (shape->groups > 1) append(&text, "g%" PRId64, shape->groups);
    append(&text, " %s %s", case_field(item, COLUMN_INPUT).text, case_field(item, COLUMN_FILTER).text);
    message stride = short_axes_text(shape->stride, shape->rank);
    if (strcmp(stride.text, "1") != 0) append(&text, "/%s", stride.text);
    return text;
}

static int screen_width(const char *text) {
    wchar_t wide[sizeof(message)];
    size_t count = mbstowcs(wide, text, COUNT_OF(wide));
    return count == (size_t)-1 || wcswidth(wide, count) < 0 ? (int)strlen(text) : wcswidth(wide, count);
}

static void widen(int *width, const char *text) {
    int needed = screen_width(text);
    if (needed > *width && needed <= MAX_COLUMN_WIDTH) *width = needed;
}

static void measure_cases(table *state, const session *run) {
    widen(&state->name_width, "case");
    widen(&state->shape_width, shape_heading);
    for (size_t i = 0; i < run->cases.count; i++) {
        widen(&state->name_width, run->cases.cases[i].name);
        widen(&state->shape_width, shape_text(&run->cases.cases[i]).text);
    }
}

/* The families, and so the labels, differ by op. */
static void measure_labels(table *state, const trial *work) {
    state->label_width = (int)strlen(label_heading);
    for (size_t i = 0; i < work->contender_count; i++)
        widen(&state->label_width, contender_text(&work->contenders[i]).text);
}

static void print_cell(FILE *out, const char *text, int width) {
    int spare = width - screen_width(text);
    fprintf(out, "%s%*s ", text, spare > 0 ? spare : 0, "");
}

static void print_cells(const table *state, FILE *out, const char *name, const char *shape, const char *label) {
    if (state->is_grouped) {
        fputs("  ", out);
    } else {
        print_cell(out, name, state->name_width + 1);
        print_cell(out, shape, state->shape_width);
    }
    if (label) print_cell(out, label, state->label_width);
}

void begin_line(table *state, const session *run, const trial *work, const contender *which) {
    const bool labelled = state->is_grouped || work->contender_count > 1;
    const message section = variant_text(work), label = contender_text(which);
    if (!state->name_width) measure_cases(state, run);
    if (strcmp(section.text, state->section.text) != 0) {
        state->section = section;
        measure_labels(state, work);
        fprintf(run->table, "\n%s%s%s\n", section.text, labelled ? "" : " ", labelled ? "" : label.text);
        print_cells(state, run->table, "case", shape_heading, labelled ? label_heading : NULL);
        fprintf(run->table, "%s\n", state->headings.text);
    }
    if (state->is_grouped && which == work->contenders)
        fprintf(run->table, "%s: %s\n", work->item.name, shape_text(&work->item).text);
    print_cells(state, run->table, work->item.name, shape_text(&work->item).text, labelled ? label.text : NULL);
}

void put_outcome(FILE *out, const entry *which) {
    fprintf(out, "%s: ", status_name(which->result.status));
    put_printable(out, which->result.note.text);
}

void print_outcome(FILE *out, const entry *which) {
    put_outcome(out, which);
    fputc('\n', out);
}

void print_counts(FILE *out, const char *library, const size_t counts[STATUS_COUNT]) {
    fprintf(out, "%s:", library);
    for (entry_status status = 0; status < STATUS_COUNT; status++)
        fprintf(out, "%s %zu %s", status ? "," : "", counts[status], status_name(status));
    fputc('\n', out);
}

void print_stopped_kernels(FILE *out, const trial *work, const contender *which) {
    for (size_t i = 0; which->count > 1 && i < which->count; i++) {
        const entry *kernel = &work->entries[which->first + i];
        if (kernel->result.status == STATUS_OK) continue;
        fprintf(out, "  %s ", kernel->listed_kernel);
        print_outcome(out, kernel);
    }
}
