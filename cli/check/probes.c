#include "check/probes.h"

#include <stdlib.h>

#include "check/device.h"

enum {
    RANDOM_SAMPLES = 4096,
    FACE_SAMPLES = 32,   /* on each of the two outermost layers of each face of the result */
    TILE_SAMPLES = 256,  /* more than a tile has pixels or channels */
    MOST_SAMPLES = 8192, /* above the sum of all kinds */
    FEWEST_SAMPLES = 32,
    SAMPLED_PRODUCTS = 1 << 27, /* in all the samples of a dw */
    TAP_COST = 8,               /* the reference's work for a tap, counted in products */
    PIXEL_COST = 2,             /* likewise, for a product of backward-filter */
    SMALL_COST = 1 << 26,       /* likewise */
    SMALL_OUTPUTS = 1 << 20,    /* limits the memory that probes take */
    WANTED_OUTPUTS = 1000,      /* a tiny case takes several rounds to reach this many... */
    MOST_ROUNDS = 64,           /* ...but no more than this... */
    ROUNDS_BYTES = 8 << 20,     /* ...and its tensors may not pass this */
    CACHED_VALUES = 1 << 22,
    NEARBY_VALUES = 1 << 18,
    PARALLEL_COST = 1 << 18
};

static double reference_cost(const check_shape *shape, int64_t outputs) {
    if (check_sums_pixels(shape)) return (double)outputs * (double)shape->products * PIXEL_COST;
    return (double)outputs * ((double)shape->taps * TAP_COST + (double)shape->products);
}

/* A sample of dw reads a whole channel of x and one of dy, so long sums get fewer. */
static int64_t sample_limit(const check_shape *shape) {
    if (!check_sums_pixels(shape)) return MOST_SAMPLES;
    return check_max(FEWEST_SAMPLES, check_min(SAMPLED_PRODUCTS / shape->products, MOST_SAMPLES));
}

bool check_is_small(const check_shape *shape) {
    const check_view *out = check_view_of(shape, CHECK_OUT);
    int64_t outputs = out->count / out->size[AXIS_ROUND];
    return shape->is_bias || outputs <= check_min(RANDOM_SAMPLES, sample_limit(shape)) ||
           (outputs <= SMALL_OUTPUTS && reference_cost(shape, outputs) <= SMALL_COST);
}

int64_t check_rounds(const check_shape *shape) {
    if (!check_is_small(shape)) return 1;
    int64_t bytes = 0, outputs = check_view_of(shape, CHECK_OUT)->count;
    for (check_tensor tensor = 0; tensor < CHECK_ALL_TENSORS; tensor++)
        bytes += check_view_bytes(&shape->views[tensor]);
    return check_max(1,
                     check_min(check_divide_up(WANTED_OUTPUTS, outputs), check_min(MOST_ROUNDS, ROUNDS_BYTES / bytes)));
}

static void choose_all(const check_view *out, check_probes *probes) {
    for (check_walk walk = check_walk_start(out, 0, out->length); check_walk_next(&walk);)
        for (int64_t i = 0; i < walk.count; i++) probes->items[probes->count++].offset = walk.offset + i;
}

typedef struct {
    const check_shape *shape;
    const check_view *out;
    check_probes *probes;
    uint64_t key, draws;
} sampler;

static check_point random_point(sampler *from) {
    check_point point;
    for (int32_t axis = 0; axis < AXES; axis++)
        point.at[axis] = (int64_t)(check_hash(from->key, from->draws++) % from->out->size[axis]);
    return point;
}

/* A point outside the result stands for the nearest inside. */
static void add(sampler *to, check_point point) {
    for (int32_t axis = 0; axis < AXES; axis++)
        point.at[axis] = check_max(0, check_min(point.at[axis], to->out->size[axis] - 1));
    to->probes->items[to->probes->count++].offset = check_view_offset(to->out, &point);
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
        const int64_t layers[] = {0, 1, to->out->size[axis] - 2, to->out->size[axis] - 1};
        for (int32_t i = 0; i < 4 * FACE_SAMPLES; i++) {
            check_point point = random_point(to);
            point.at[axis] = layers[i % 4];
            add(to, point);
        }
    }
}

/* The last row and the last column of the matrix of pixels by channels. */
static void add_last_tile(sampler *to) {
    const check_view *out = to->out;
    for (int64_t back = 0; back < TILE_SAMPLES; back++) {
        const int64_t indices[] = {out->count - 1 - back, out->count - 1 - back * out->size[AXIS_C]};
        for (int32_t i = 0; i < 2 && indices[i] >= 0; i++) {
            check_point point;
            for (int32_t axis = 0; axis < AXES; axis++)
                point.at[axis] = indices[i] / out->index_step[axis] % out->size[axis];
            add(to, point);
        }
    }
}

/* A position in the result, x or y, that is joined to this one of the other or to one close to it. */
static int64_t position_near(const check_axis *axis, check_tensor out, int64_t position) {
    return out == CHECK_Y ? (position + axis->pad) / axis->stride : check_input_position(axis, position, 0);
}

/* An output that is this element, or that reads it or one close to it. */
static check_point output_near(sampler *from, check_tensor tensor, check_point element) {
    const check_shape *shape = from->shape;
    check_tensor out = shape->tensors[CHECK_OUT];
    if (tensor == out) return element;
    int64_t all_k = shape->groups * shape->group_k;
    int64_t k = element.at[tensor == CHECK_W ? AXIS_N : AXIS_C] % all_k, c = element.at[AXIS_C];
    if (tensor == CHECK_X)
        k = c / shape->group_c * shape->group_k;
    else
        c = k / shape->group_k * shape->group_c + (tensor == CHECK_W ? c : 0);

    check_point point = random_point(from);
    point.at[AXIS_C] = out == CHECK_Y ? k : out == CHECK_X ? c : c % shape->group_c;
    if (out == CHECK_W) {
        point.at[AXIS_N] = k;
    } else if (tensor != CHECK_W) {
        point.at[AXIS_N] = element.at[AXIS_N];
        for (int32_t axis = AXIS_D; axis <= AXIS_W; axis++)
            point.at[axis] = position_near(check_axis_of(shape, axis), out, element.at[axis]);
    } else if (check_has(shape, CVK_FILTER_PER_SAMPLE)) {
        point.at[AXIS_N] = element.at[AXIS_N] / all_k;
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

/* Drops repeats from sorted samples, and then keeps at most `limit`, evenly from the first to the last. */
static void prune(check_probes *probes, int64_t limit) {
    check_probe *items = probes->items;
    int64_t distinct = 1;
    for (int64_t i = 1; i < probes->count; i++)
        if (items[i].offset != items[distinct - 1].offset) items[distinct++] = items[i];
    probes->count = check_min(distinct, limit);
    for (int64_t i = 1; i < probes->count; i++) items[i] = items[i * (distinct - 1) / (probes->count - 1)];
}

static void choose_samples(const check_shape *shape, uint64_t seed, check_probes *probes) {
    sampler to = {.shape = shape, .out = check_view_of(shape, CHECK_OUT), .probes = probes};
    to.key = check_key(seed, STREAM_SAMPLES);
    add_corners(&to);
    add_faces(&to);
    add_last_tile(&to);
    for (check_tensor tensor = 0; tensor < CHECK_TENSORS; tensor++) add_overflow_points(&to, tensor);
    for (int32_t i = 0; i < RANDOM_SAMPLES; i++) add(&to, random_point(&to));
    qsort(probes->items, probes->count, sizeof *probes->items, compare_offsets);
    prune(probes, sample_limit(shape));
}

/* NULL where it would not pay or does not fit: the reference then generates the values that it reads. */
static double *cache_values(const check_source *source, int64_t count, double reads) {
    double *values = count <= CACHED_VALUES && (double)count <= reads ? malloc(count * sizeof *values) : NULL;
    if (!values) return NULL;
#pragma omp parallel for if (count > PARALLEL_COST)
    for (int64_t first = 0; first < count; first += CHECK_LONGEST_RUN)
        check_generate(source, first, 1, check_min(count - first, CHECK_LONGEST_RUN), values + first);
    return values;
}

static void compute_sums(const check_shape *shape, const check_data *data, check_probes *probes) {
    const check_view *out = check_view_of(shape, CHECK_OUT);
    double cost = reference_cost(shape, probes->count);
    /* Values a pixel apart come sooner from the hash than from memory, unless a processor's cache holds them. */
    int64_t values = check_view_of(shape, CHECK_A)->count + check_view_of(shape, CHECK_B)->count;
    double reads = check_sums_pixels(shape) && values > NEARBY_VALUES ? 0 : cost;
    double *a_values = cache_values(&data->of[CHECK_A], check_view_of(shape, CHECK_A)->count, reads);
    double *b_values = cache_values(&data->of[CHECK_B], check_view_of(shape, CHECK_B)->count, reads);
    check_operand a = {a_values, data->of[CHECK_A]}, b = {b_values, data->of[CHECK_B]};
#pragma omp parallel for if (cost > PARALLEL_COST)
    for (int64_t i = 0; i < probes->count; i++) {
        check_point output = check_view_locate(out, probes->items[i].offset);
        double old = 0;
        if (shape->accumulates) check_generate(&data->of[CHECK_OUT], check_view_index(out, &output), 1, 1, &old);
        check_sum sum = check_reference(shape, &a, &b, &output);
        probes->items[i].products = sum.products;
        probes->items[i].expected = check_has_epilogue(shape) ? check_apply_epilogue(shape, data, sum.value, &output)
                                                              : (check_output){.value = sum.value + old, .gain = 1};
    }
    free(a_values);
    free(b_values);
}

bool check_make_probes(const check_shape *shape, const check_data *data, uint64_t seed, check_probes *probes,
                       check_result *result) {
    const check_view *out = check_view_of(shape, CHECK_OUT);
    bool is_small = check_is_small(shape);
    *probes =
        (check_probes){.items = check_host_alloc(is_small ? out->count : MOST_SAMPLES, sizeof(check_probe), result)};
    if (!probes->items) return false;
    if (is_small)
        choose_all(out, probes);
    else
        choose_samples(shape, seed, probes);
    compute_sums(shape, data, probes);
    return true;
}
