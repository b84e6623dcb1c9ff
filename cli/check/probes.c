#include "check/probes.h"

#include <stdlib.h>

#include "check/device.h"

enum {
    RANDOM_SAMPLES = 4096,
    FACE_SAMPLES = 32,       /* on each of the two outermost layers of each face of y */
    TILE_SAMPLES = 256,      /* more than a tile has pixels or channels */
    MOST_SAMPLES = 8192,     /* above the sum of all kinds */
    TAP_COST = 8,            /* the reference's work for a tap, counted in products */
    SMALL_COST = 1 << 26,    /* likewise */
    SMALL_OUTPUTS = 1 << 20, /* limits the memory that probes take */
    WANTED_OUTPUTS = 1000,   /* a tiny case takes several rounds to reach this many... */
    ROUNDS_BYTES = 8 << 20,  /* ...unless its tensors would pass this */
    CACHED_VALUES = 1 << 22,
    PARALLEL_COST = 1 << 18
};

static double reference_cost(const check_shape *shape, int64_t outputs) {
    return (double)outputs * (double)shape->taps * (double)(shape->group_c + TAP_COST);
}

bool check_is_small(const check_shape *shape) {
    int64_t outputs = shape->views[CHECK_Y].count;
    return outputs <= RANDOM_SAMPLES || (outputs <= SMALL_OUTPUTS && reference_cost(shape, outputs) <= SMALL_COST);
}

int64_t check_rounds(const check_shape *shape) {
    int64_t bytes = 0;
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++) bytes += check_view_bytes(&shape->views[tensor]);
    return check_max(1, check_min(check_divide_up(WANTED_OUTPUTS, shape->views[CHECK_Y].count), ROUNDS_BYTES / bytes));
}

static void choose_all(const check_view *y, check_probes *probes) {
    for (check_walk walk = check_walk_start(y, 0, y->length); check_walk_next(&walk);)
        for (int64_t i = 0; i < walk.count; i++) probes->items[probes->count++].offset = walk.offset + i;
}

typedef struct {
    const check_shape *shape;
    const check_view *y;
    check_probes *probes;
    uint64_t key, draws;
} sampler;

static check_point random_point(sampler *from) {
    check_point point;
    for (int32_t axis = 0; axis < AXES; axis++)
        point.at[axis] = (int64_t)(check_hash(from->key, from->draws++) % from->y->size[axis]);
    return point;
}

/* A point outside y stands for the nearest inside. */
static void add(sampler *to, check_point point) {
    for (int32_t axis = 0; axis < AXES; axis++)
        point.at[axis] = check_max(0, check_min(point.at[axis], to->y->size[axis] - 1));
    to->probes->items[to->probes->count++].offset = check_view_offset(to->y, &point);
}

static void add_corners(sampler *to) {
    for (int32_t corner = 0; corner < 1 << AXES; corner++) {
        check_point point;
        for (int32_t axis = 0; axis < AXES; axis++) point.at[axis] = corner >> axis & 1 ? INT64_MAX : 0;
        add(to, point);
    }
}

/* The borders of the image, the first and last images, and the first and last channels. */
static void add_faces(sampler *to) {
    for (int32_t axis = AXIS_N; axis < AXES; axis++) {
        const int64_t layers[] = {0, 1, to->y->size[axis] - 2, to->y->size[axis] - 1};
        for (int32_t i = 0; i < 4 * FACE_SAMPLES; i++) {
            check_point point = random_point(to);
            point.at[axis] = layers[i % 4];
            add(to, point);
        }
    }
}

/* The last row and the last column of the matrix of pixels by channels. */
static void add_last_tile(sampler *to) {
    const check_view *y = to->y;
    for (int64_t back = 0; back < TILE_SAMPLES; back++) {
        const int64_t indices[] = {y->count - 1 - back, y->count - 1 - back * y->size[AXIS_C]};
        for (int32_t i = 0; i < 2 && indices[i] >= 0; i++) {
            check_point point;
            for (int32_t axis = 0; axis < AXES; axis++)
                point.at[axis] = indices[i] / y->index_step[axis] % y->size[axis];
            add(to, point);
        }
    }
}

static int64_t output_reading(const check_axis *axis, int64_t input) { return (input + axis->pad) / axis->stride; }

/* An output that is this element of y, or that reads this element of x or w or one close to it. */
static check_point output_near(sampler *from, check_tensor tensor, check_point element) {
    const check_shape *shape = from->shape;
    check_point point = element;
    if (tensor == CHECK_W) {
        point = random_point(from);
        point.at[AXIS_C] = element.at[AXIS_N];
    } else if (tensor == CHECK_X) {
        point.at[AXIS_C] = element.at[AXIS_C] / shape->group_c * shape->group_k;
        point.at[AXIS_D] = output_reading(&shape->d, element.at[AXIS_D]);
        point.at[AXIS_H] = output_reading(&shape->h, element.at[AXIS_H]);
        point.at[AXIS_W] = output_reading(&shape->w, element.at[AXIS_W]);
    }
    return point;
}

/* Both sides of where 32-bit offsets overflow, signed or not, in elements or in bytes. */
static void add_overflow_points(sampler *to, check_tensor tensor) {
    const check_view *view = &to->shape->views[tensor];
    for (int64_t limit = (1LL << 31) / view->element_bytes; limit <= 1LL << 32 && limit < view->length; limit *= 2)
        for (int64_t offset = limit - 2; offset < limit + 2; offset++)
            add(to, output_near(to, tensor, check_view_locate(view, view->origin + offset)));
}

static int compare_offsets(const void *a, const void *b) {
    int64_t first = ((const check_probe *)a)->offset, second = ((const check_probe *)b)->offset;
    return (first > second) - (first < second);
}

static void choose_samples(const check_shape *shape, uint64_t seed, check_probes *probes) {
    sampler to = {.shape = shape, .y = &shape->views[CHECK_Y], .probes = probes};
    to.key = check_key(seed, STREAM_SAMPLES);
    add_corners(&to);
    add_faces(&to);
    add_last_tile(&to);
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++) add_overflow_points(&to, tensor);
    for (int32_t i = 0; i < RANDOM_SAMPLES; i++) add(&to, random_point(&to));
    qsort(probes->items, probes->count, sizeof *probes->items, compare_offsets);
}

/* NULL where it would not pay or does not fit: the reference then generates the values that it reads. */
static float *cache_values(const check_source *source, int64_t count, double reads) {
    float *values = count <= CACHED_VALUES && (double)count <= reads ? malloc(count * sizeof *values) : NULL;
    if (!values) return NULL;
#pragma omp parallel for if (count > PARALLEL_COST)
    for (int64_t first = 0; first < count; first += CHECK_LONGEST_RUN)
        check_generate(source, first, 1, check_min(count - first, CHECK_LONGEST_RUN), values + first);
    return values;
}

static void compute_sums(const check_shape *shape, const check_data *data, check_probes *probes) {
    double cost = reference_cost(shape, probes->count);
    float *x_values = cache_values(&data->x, shape->views[CHECK_X].count, cost);
    float *w_values = cache_values(&data->w, shape->views[CHECK_W].count, cost);
    check_operand x = {x_values, data->x}, w = {w_values, data->w};
#pragma omp parallel for if (cost > PARALLEL_COST)
    for (int64_t i = 0; i < probes->count; i++) {
        check_point output = check_view_locate(&shape->views[CHECK_Y], probes->items[i].offset);
        probes->items[i].sum = check_reference(shape, &x, &w, &output);
    }
    free(x_values);
    free(w_values);
}

bool check_make_probes(const check_shape *shape, const check_data *data, uint64_t seed, check_probes *probes,
                       check_result *result) {
    bool is_small = check_is_small(shape);
    int64_t capacity = is_small ? shape->views[CHECK_Y].count : MOST_SAMPLES;
    *probes = (check_probes){.items = check_host_alloc(capacity, sizeof *probes->items, result)};
    if (!probes->items) return false;
    if (is_small)
        choose_all(&shape->views[CHECK_Y], probes);
    else
        choose_samples(shape, seed, probes);
    compute_sums(shape, data, probes);
    return true;
}
