/* Plants a NaN, and then an infinity, in each round's `a`, and sees which outputs it reaches. */
#include <math.h>

#include "check/checker.h"
#include "check/result.h"

/* Half of the coordinates lie on a border, where kernels mask what they have loaded. */
static check_point planted_point(const check_view *a, uint64_t key, int64_t round) {
    check_point point = {{[AXIS_ROUND] = round}};
    for (int32_t axis = AXIS_N; axis < AXES; axis++) {
        uint64_t bits = check_hash(key, round * AXES + axis);
        point.at[axis] = bits % 4 == 0 ? 0 : bits % 4 == 1 ? a->size[axis] - 1 : (int64_t)(bits / 4 % a->size[axis]);
    }
    return point;
}

static bool shares_image_and_group(const check_shape *shape, const int64_t *planted, const int64_t *out) {
    int64_t group = planted[AXIS_C] / check_group_channels(shape, shape->tensors[CHECK_A]);
    if (check_sums_pixels(shape)) return out[AXIS_N] / shape->group_k == group;
    return out[AXIS_N] == planted[AXIS_N] &&
           out[AXIS_C] / check_group_channels(shape, shape->tensors[CHECK_OUT]) == group;
}

static bool joins(const check_shape *shape, const check_axis *axis, int64_t planted, int64_t out) {
    if (check_sums_pixels(shape)) return check_partner(axis, CHECK_Y, planted, out) != CHECK_NONE;
    bool is_forward = shape->tensors[CHECK_OUT] == CHECK_Y;
    int64_t reach =
        is_forward ? planted - check_input_position(axis, out, 0) : out - check_input_position(axis, planted, 0);
    return reach >= 0 && reach % axis->dilation == 0 && reach / axis->dilation < axis->filter;
}

/* For an output of the same image and group. */
static bool reads(const check_shape *shape, const int64_t *planted, const int64_t *out) {
    if (check_sums_pixels(shape) && out[AXIS_C] != planted[AXIS_C] % shape->group_c) return false;
    for (int32_t axis = AXIS_D; axis <= AXIS_W; axis++)
        if (!joins(shape, check_axis_of(shape, axis), planted[axis], out[axis])) return false;
    return true;
}

typedef struct {
    const checker *check;
    const check_subject *subject;
    double value;
    uint64_t key;
} planting;

static void judge_run(const planting *plant, const check_walk *run, const double *values, const check_point *planted) {
    const check_shape *shape = shape_of(plant->check);
    const check_view *a = check_view_of(shape, CHECK_A);
    /* An activation may turn an infinity into a number. */
    bool must_show = isnan(plant->value) || shape->activation == CVK_IDENTITY;
    check_point point = run->point;
    for (int64_t i = 0; i < run->count; i++, point.at[check_run_axis(run->view)]++) {
        bool is_near = shares_image_and_group(shape, planted->at, point.at);
        bool is_reached = is_near && reads(shape, planted->at, point.at);
        if (isfinite(values[i]) ? !is_reached || !must_show : plant->subject->transform ? is_near : is_reached)
            continue;
        check_catch(plant->check->device.result, CHECK_GUARDS, "%s is %g, and %s the %g in %s",
                    check_place_at(shape, CHECK_OUT, run->offset + i).text, values[i],
                    is_reached ? "reads" : "does not read", plant->value,
                    check_place_at(shape, CHECK_A, check_view_offset(a, planted)).text);
        return;
    }
}

static bool judge_outputs(const planting *plant) {
    const check_device *device = &plant->check->device;
    const output *written = &plant->check->outputs[MAIN];
    const check_view *out = view_of(written), *a = check_view_of(&written->shape, CHECK_A);
    int64_t size = out->element_bytes, window = device->window_bytes / size;
    check_point planted = planted_point(a, plant->key, 0);
    for (int64_t begin = 0; begin < out->length; begin += window) {
        int64_t end = check_min(begin + window, out->length);
        if (!check_download(device, written->memory + begin * size, (end - begin) * size)) return false;
        check_walk run = check_walk_start(out, begin, end);
        while (device->result->status == CHECK_OK && check_walk_next(&run)) {
            double values[CHECK_LONGEST_RUN];
            if (!run.count) continue;
            if (run.point.at[AXIS_ROUND] != planted.at[AXIS_ROUND])
                planted = planted_point(a, plant->key, run.point.at[AXIS_ROUND]);
            check_decode(out->type, device->window + (run.offset - begin) * size, run.count, values);
            judge_run(plant, &run, values, &planted);
        }
    }
    return true;
}

static bool run_planted(checker *check, const pass *run, const planting *plant) {
    const check_view *a = check_view_of(shape_of(check), CHECK_A);
    double element;
    check_encode(a->type, &plant->value, 1, &element);
    bool runs = check_load_inputs(check, run);
    for (int64_t round = 0; runs && round < a->size[AXIS_ROUND]; round++) {
        check_point point = planted_point(a, plant->key, round);
        runs =
            check_copy(&check->device, run->inputs->memory[CHECK_A] + check_view_offset(a, &point) * a->element_bytes,
                       &element, a->element_bytes);
    }
    runs = runs && check_launch_pass(check, run) && judge_outputs(plant);
    run->inputs->holds = NULL;
    return runs;
}

bool check_guard_nans(checker *check, const pass *run) {
    if (check_has_integers(shape_of(check)) || !shape_of(check)->has_filter) return true;
    const double values[] = {NAN, INFINITY};
    for (int32_t i = 0; i < 2; i++) {
        uint64_t key = check_hash(check_key(check->seed, STREAM_SAMPLES), UINT64_MAX - i);
        if (!run_planted(check, run, &(planting){check, run->subject, values[i], key})) return false;
    }
    return true;
}
