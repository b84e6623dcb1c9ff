#include "run/coverage.h"

#include "run/recipes.h"

#include <stdlib.h>
#include <string.h>

enum { OPERATIONS = CVK_COL2IM + 1, NAME_WIDTH = 24 };

typedef struct coverage_row {
    bool is_kernel; /* or else a family */
    char name[64];
    size_t counts[OPERATIONS];
} row;

static int compare_rows(const void *a, const void *b) {
    const row *first = a, *second = b;
    return first->is_kernel != second->is_kernel ? first->is_kernel - second->is_kernel
                                                 : strcmp(first->name, second->name);
}

static row *row_for(coverage *seen, bool is_kernel, const char *name) {
    row wanted = {.is_kernel = is_kernel};
    snprintf(wanted.name, sizeof wanted.name, "%.*s", is_kernel ? kernel_kind_length(name) : (int)strlen(name), name);
    for (size_t i = 0; i < seen->count; i++)
        if (!compare_rows(&seen->rows[i], &wanted)) return &seen->rows[i];
    seen->rows = grow(seen->rows, seen->count, sizeof *seen->rows);
    seen->rows[seen->count] = wanted;
    return &seen->rows[seen->count++];
}

void coverage_add(coverage *seen, const trial *done) {
    for (const entry *which = done->entries; which < done->entries + done->entry_count; which++) {
        cvk_plan_info info = {.size = sizeof info};
        const bool has_verdict = which->result.status == STATUS_OK || which->result.status == STATUS_WRONG;
        if (!has_verdict || !which->plan || cvk_plan_describe(which->plan, &info) != CVK_OK) continue;
        row_for(seen, false, info.algorithm)->counts[done->problem.operation]++;
        row_for(seen, true, info.kernel)->counts[done->problem.operation]++;
    }
}

static message operation_text(int32_t operation) { return choice_text(ASPECT_OP, uniform_choice(operation)); }

void coverage_print(coverage *seen, FILE *out) {
    if (seen->count) qsort(seen->rows, seen->count, sizeof *seen->rows, compare_rows);
    for (const row *line = seen->rows; line && line < seen->rows + seen->count; line++) {
        if (line == seen->rows || line->is_kernel != line[-1].is_kernel) {
            fprintf(out, "\n%-*s", NAME_WIDTH, line->is_kernel ? "kernel" : "family");
            for (int32_t i = 0; i < OPERATIONS; i++) fprintf(out, " %s", operation_text(i).text);
            fputc('\n', out);
        }
        fprintf(out, "%-*s", NAME_WIDTH, line->name);
        for (int32_t i = 0; i < OPERATIONS; i++)
            fprintf(out, " %*zu", (int)strlen(operation_text(i).text), line->counts[i]);
        fputc('\n', out);
    }
}

void coverage_free(coverage *seen) { free(seen->rows); }
