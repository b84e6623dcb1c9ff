/* The descriptors in a record of cuDNN's log, which the legacy and the graph API print much alike. */
#include "readers/cudnn_record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const cudnn_field *next_child(const cudnn_field *parent, const cudnn_field *previous) {
    const cudnn_field *field = (previous ? previous : parent) + 1;
    while (previous && field->indent > previous->indent) field++;
    return field->indent > parent->indent ? field : NULL;
}

const cudnn_field *find_child(const cudnn_field *parent, const char *name) {
    const cudnn_field *child = parent ? next_child(parent, NULL) : NULL;
    while (child && strcmp(child->name, name) != 0) child = next_child(parent, child);
    return child;
}

static const char *child_value(const cudnn_field *parent, const char *name) {
    const cudnn_field *child = find_child(parent, name);
    return child ? child->value : "";
}

/* An enumerator has its number after it. */
static bool is_word(const char *value, const char *word) { return spells(value, strcspn(value, " "), word); }

bool child_is(const cudnn_field *parent, const char *name, const char *word) {
    return is_word(child_value(parent, name), word);
}

double child_number(const cudnn_field *parent, const char *name, double otherwise) {
    const char *value = child_value(parent, name);
    return *value ? strtod(value, NULL) : otherwise;
}

/* Reads [1,2,3]. Returns how many numbers there are, or 0 with the reason. */
static int parse_list(const cudnn_field *parent, const char *name, int64_t values[MAX_DIMS], message *why) {
    const char *text = child_value(parent, name), *at = text;
    if (!*text) return refuse(why, "%s has no %s", parent->name, name);
    int count = 0;
    for (char *end; count < MAX_DIMS && *at == (count ? ',' : '['); at = end) {
        values[count++] = strtoll(at + 1, &end, 10);
        if (end == at + 1 || values[count - 1] == INT64_MAX) break;
    }
    if (count && strcmp(at, "]") == 0) return count;
    return refuse(why, "%s of %s is '%s', not a list of up to %d numbers", name, parent->name, text, MAX_DIMS);
}

/* Also how many channels make one element. */
static bool parse_type(const cudnn_field *descriptor, int32_t *type, int64_t *lanes, message *why) {
    static const struct {
        const char *name;
        int32_t type, lanes;
    } known[] = {
        {"CUDNN_DATA_FLOAT", CVK_F32, 1},     {"CUDNN_DATA_DOUBLE", CVK_F64, 1}, {"CUDNN_DATA_HALF", CVK_F16, 1},
        {"CUDNN_DATA_BFLOAT16", CVK_BF16, 1}, {"CUDNN_DATA_INT8", CVK_I8, 1},    {"CUDNN_DATA_UINT8", CVK_U8, 1},
        {"CUDNN_DATA_INT32", CVK_I32, 1},     {"CUDNN_DATA_INT8x4", CVK_I8, 4},  {"CUDNN_DATA_UINT8x4", CVK_U8, 4},
        {"CUDNN_DATA_INT8x32", CVK_I8, 32},
    };
    const char *value = child_value(descriptor, find_child(descriptor, "type") ? "type" : "dataType");
    if (!*value) return refuse(why, "%s has no data type", descriptor->name);
    for (int i = 0; i < COUNT_OF(known); i++) {
        if (!is_word(value, known[i].name)) continue;
        *type = known[i].type;
        *lanes = known[i].lanes;
        return true;
    }
    return refuse(why, "%s has the type %s, which convkit lacks", descriptor->name, value);
}

/* Gaps between rows or samples are not kept: only which axis is innermost. */
static bool parse_order(const cudnn_field *descriptor, cudnn_tensor *tensor, message *why) {
    if (*child_value(descriptor, "format")) {
        tensor->layout = child_is(descriptor, "format", "CUDNN_TENSOR_NHWC") ? CVK_NHWC : CVK_NCHW;
        return true;
    }
    int64_t strides[MAX_DIMS] = {0};
    if (!parse_list(descriptor, "strideA", strides, why)) return false;
    if (strides[1] == 1 && tensor->dims[1] > 1)
        tensor->layout = CVK_NHWC;
    else if (strides[tensor->count - 1] == 1 || tensor->dims[tensor->count - 1] == 1)
        tensor->layout = CVK_NCHW;
    return true;
}

bool parse_cudnn_tensor(const cudnn_field *parent, const char *name, cudnn_tensor *tensor, message *why) {
    const cudnn_field *descriptor = find_child(parent, name);
    int64_t lanes = 1;
    *tensor = (cudnn_tensor){0};
    if (!descriptor) return refuse(why, "%s is missing", name);
    if (!parse_type(descriptor, &tensor->type, &lanes, why)) return false;
    tensor->count = parse_list(descriptor, "dimA", tensor->dims, why);
    if (!tensor->count || !parse_order(descriptor, tensor, why)) return false;
    const double vector = child_number(descriptor, "vectCount", 1); /* the graph API's way to say INT8x4 */
    if (vector == 4 || vector == 32) lanes = (int64_t)vector;
    if (lanes == 1) return vector == 1 || refuse(why, "%s has a vectCount other than 4 or 32", name);
    tensor->layout = lanes == 4 ? CVK_NCHW_VECT_C4 : CVK_NCHW_VECT_C32;
    return !__builtin_mul_overflow(tensor->dims[1], lanes, &tensor->dims[1]) ||
           refuse(why, "%s has too many channels", name);
}

static bool parse_axes(const cudnn_field *descriptor, const char *name, int64_t rank, int64_t *values, message *why) {
    int64_t list[MAX_DIMS];
    const int count = parse_list(descriptor, name, list, why);
    if (!count) return false;
    if (count != rank) return refuse(why, "%s has %d values, but the input has %" PRId64 " axes", name, count, rank);
    memcpy(values, list, (size_t)count * sizeof *values);
    return true;
}

static bool parse_window(const cudnn_field *descriptor, cvk_problem *shape, message *why) {
    if (!descriptor) return refuse(why, "convDesc is missing");
    const bool has_one_pad = find_child(descriptor, "padA");
    return parse_axes(descriptor, has_one_pad ? "padA" : "lowerPadA", shape->rank, shape->pad_begin, why) &&
           parse_axes(descriptor, has_one_pad ? "padA" : "upperPadA", shape->rank, shape->pad_end, why) &&
           parse_axes(descriptor, "strideA", shape->rank, shape->stride, why) &&
           parse_axes(descriptor, "dilationA", shape->rank, shape->dilation, why);
}

/* The graph API has no group count: the filter's channels tell. */
static bool take_sizes(const cudnn_tensor *x, const cudnn_tensor *w, conv_case *item, message *why) {
    if (x->count < 3 || w->count != x->count)
        return refuse(why, "the input has %d dimensions and the filter %d", x->count, w->count);
    if (w->dims[1] < 1 || x->dims[1] % w->dims[1])
        return refuse(why, "the input's %" PRId64 " channels are no multiple of the filter's %" PRId64, x->dims[1],
                      w->dims[1]);
    *item = new_case(x->count - 2);
    cvk_problem *shape = &item->shape;
    shape->n = x->dims[0];
    shape->c = x->dims[1];
    shape->k = w->dims[0];
    shape->groups = shape->c / w->dims[1];
    memcpy(shape->input, x->dims + 2, sizeof shape->input);
    memcpy(shape->filter, w->dims + 2, sizeof shape->filter);
    return true;
}

/* This catches a call that cuDNN refused, and lines of two records that ran together. A shape that is not valid is
 * left for the check that every case gets. */
static bool check_output(const cvk_problem *shape, const cudnn_tensor *y, message *why) {
    int64_t dims[MAX_DIMS] = {shape->n, shape->k};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!shape->stride[axis] || !shape->dilation[axis]) return true; /* the library would read 1 */
    if (cvk_output_shape(shape, dims + 2) != CVK_OK) return true;
    if (y->count == shape->rank + 2 && !memcmp(dims, y->dims, (size_t)y->count * sizeof *dims)) return true;
    return refuse(why, "the output's dimA should give n %" PRId64 ", k %" PRId64 " and the size %s", shape->n, shape->k,
                  short_axes_text(dims + 2, shape->rank).text);
}

bool parse_cudnn_convolution(const cudnn_field *parent, int32_t pass, conv_case *item, message *why) {
    static const char *const names[][TENSOR_COUNT] = {[CVK_FORWARD] = {"xDesc", "wDesc", "yDesc"},
                                                      [CVK_BACKWARD_DATA] = {"dxDesc", "wDesc", "dyDesc"},
                                                      [CVK_BACKWARD_FILTER] = {"xDesc", "dwDesc", "dyDesc"}};
    cudnn_tensor tensors[TENSOR_COUNT];
    for (int i = 0; i < TENSOR_COUNT; i++)
        if (!parse_cudnn_tensor(parent, names[pass][i], &tensors[i], why)) return false;
    const cudnn_tensor *x = &tensors[TENSOR_X], *w = &tensors[TENSOR_W], *y = &tensors[TENSOR_Y];
    const cudnn_field *window = find_child(parent, "convDesc");
    if (!take_sizes(x, w, item, why) || !parse_window(window, &item->shape, why)) return false;
    const double groups = (double)item->shape.groups;
    if (child_number(window, "groupCount", groups) != groups)
        return refuse(why, "groupCount is %s, but the channels give %.0f", child_value(window, "groupCount"), groups);
    item->aspects[ASPECT_OP] = uniform_choice(pass);
    item->aspects[ASPECT_TYPE] = (choice){true, {x->type, w->type, y->type}};
    set_layouts(item, (int32_t[]){x->layout, w->layout, y->layout});
    return check_output(&item->shape, y, why);
}
