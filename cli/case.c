#include "case.h"

#include "csv.h"

#include <inttypes.h>
#include <string.h>

const char *column_name(column which) {
    static const char *const names[COLUMN_ASPECTS] = {"name",   "n",      "c",   "k",       "groups",  "input",
                                                      "filter", "stride", "pad", "pad_end", "dilation"};
    if (which == COLUMN_FUSE) return "fuse";
    return which < COLUMN_ASPECTS ? names[which] : aspect_name((aspect)(which - COLUMN_ASPECTS));
}

void settle_matrix_layout(conv_case *item) {
    int32_t *layouts = item->aspects[ASPECT_LAYOUT].values;
    const bool is_blocked = layouts[0] == CVK_NCHW_VECT_C4 || layouts[0] == CVK_NCHW_VECT_C32;
    if (is_rearrangement(item->aspects[ASPECT_OP].values[0]) && is_blocked && layouts[2] == layouts[0])
        layouts[2] = CVK_NCHW;
}

cvk_problem case_problem(const conv_case *item) {
    cvk_problem problem = item->shape;
    cvk_tensor *tensors[] = {&problem.x, &problem.w, &problem.y};
    problem.operation = item->aspects[ASPECT_OP].values[0];
    for (int i = 0; i < COUNT_OF(tensors); i++) {
        tensors[i]->type = item->aspects[ASPECT_TYPE].values[i];
        tensors[i]->layout = item->aspects[ASPECT_LAYOUT].values[i];
    }
    if (problem.operation == CVK_FORWARD) apply_fusion(item->fused, &problem);
    return problem;
}

static message axes_text(const int64_t *values, int64_t count) {
    message text = {""};
    for (int axis = 0; axis < count; axis++) append(&text, "%s%" PRId64, axis ? "x" : "", values[axis]);
    return text;
}

message short_axes_text(const int64_t *values, int64_t rank) {
    bool alike = memcmp(values, values + 1, (size_t)(rank - 1) * sizeof *values) == 0;
    return axes_text(values, alike ? 1 : rank);
}

int64_t *shape_values(cvk_problem *shape, column which) {
    int64_t *const values[] = {&shape->n,     &shape->c,     &shape->k,        &shape->groups, shape->input,
                               shape->filter, shape->stride, shape->pad_begin, shape->pad_end, shape->dilation};
    return values[which - COLUMN_N];
}

message case_field(const conv_case *item, column which) {
    cvk_problem shape = item->shape;
    message text = {""};
    if (which == COLUMN_NAME)
        append(&text, "%s", item->name);
    else if (which < COLUMN_ASPECTS)
        text = axes_text(shape_values(&shape, which), which < COLUMN_INPUT ? 1 : shape.rank);
    else if (which == COLUMN_FUSE)
        text = fusion_text(item->fused);
    else
        text = choice_text((aspect)(which - COLUMN_ASPECTS), item->aspects[which - COLUMN_ASPECTS]);
    return text;
}

static void append_unusual(message *text, const char *label, const int64_t *values, const int64_t *usual,
                           int64_t rank) {
    if (memcmp(values, usual, (size_t)rank * sizeof *values) == 0) return;
    append(text, "%s%s", label, short_axes_text(values, rank).text);
}

message case_shape_name(const conv_case *item) {
    static const int64_t zeros[3] = {0}, ones[3] = {1, 1, 1};
    const cvk_problem *shape = &item->shape;
    message text = {""};
    append(&text, "n%" PRId64 "c%" PRId64 "k%" PRId64, shape->n, shape->c, shape->k);
    append_unusual(&text, "g", &shape->groups, ones, 1);
    append(&text, "i%sf%s", case_field(item, COLUMN_INPUT).text, case_field(item, COLUMN_FILTER).text);
    append_unusual(&text, "s", shape->stride, ones, shape->rank);
    append_unusual(&text, "p", shape->pad_begin, zeros, shape->rank);
    append_unusual(&text, "e", shape->pad_end, shape->pad_begin, shape->rank);
    append_unusual(&text, "d", shape->dilation, ones, shape->rank);
    return text;
}

message case_argument(const conv_case *item) {
    message text = {""};
    for (column i = COLUMN_N; i < COLUMN_ASPECTS; i++)
        append(&text, "%s%s=%s", i == COLUMN_N ? "" : ",", column_name(i), case_field(item, i).text);
    return text;
}

void put_case_header(FILE *out, int count) {
    for (int i = 0; i < count; i++) fprintf(out, "%s%s", i ? "," : "", column_name((column)i));
}

void put_case(FILE *out, const conv_case *item, int count) {
    for (int i = 0; i < count; i++) {
        if (i) fputc(',', out);
        csv_put_text(out, case_field(item, (column)i).text);
    }
}
