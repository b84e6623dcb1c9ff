/* `fourier` against the sum that defines it. */
#include <complex.h>

#include "cases.h"
#include "kernel_check.h"

typedef struct {
    int64_t tile, m;
    line_start line;
} column;

/* Returns false if that part of z[j * inner + m] is not in memory. */
static bool find_sample(const cvk_fourier *fourier, column at, int64_t j, int part, int64_t *offset) {
    const cvk_tiling *samples = &fourier->samples;
    const int64_t s = j * fourier->inner + at.m + (fourier->real ? fourier->radix * fourier->inner * part : 0);
    const int64_t i = s / fourier->spacing, coordinate = at.tile * samples->step + i - samples->pad;
    *offset = at.tile * samples->tile_stride + (i - samples->pad) * samples->stride;
    *offset += fourier->real ? 0 : part * fourier->sample_part;
    return s % fourier->spacing == 0 && s < fourier->length && coordinate >= 0 && coordinate < samples->extent;
}

static bool find_part(const cvk_fourier *fourier, bool written, column at, int64_t index, int part, int64_t *offset) {
    *offset = index * fourier->points.k + at.m * fourier->points.m + at.tile * fourier->points.tile +
              part * fourier->points.part;
    const bool exists = written != fourier->adjoint || find_sample(fourier, at, index, part, offset);
    *offset += written ? at.line.to : at.line.from;
    return exists;
}

static void compute_column(const kernel_check *check, column at, const double complex *roots) {
    const cvk_fourier *fourier = &check->primitive.fourier;
    double complex terms[CVK_LARGEST_RADIX] = {0};
    int64_t offset;
    for (int i = 0; i < 2 * fourier->radix; i++)
        if (find_part(fourier, false, at, i / 2, i % 2, &offset))
            terms[i / 2] += get_element(&check->from, offset) * (i % 2 ? I : 1);
    for (int64_t out = 0; out < fourier->radix; out++) {
        double complex sum = 0;
        for (int64_t in = 0; in < fourier->radix; in++) {
            const int64_t j = fourier->adjoint ? out : in, k = fourier->adjoint ? in : out;
            sum += terms[in] *
                   roots[(j * fourier->inner + at.m) * (4 * k + fourier->real) % (4 * fourier->inner * fourier->radix)];
        }
        const double parts[] = {creal(sum), cimag(sum), -creal(sum)};
        for (int part = 0; part < 2 + fourier->negated_copy; part++)
            if (find_part(fourier, true, at, out, part, &offset))
                set_element(&check->expected, offset, fourier->scale * parts[part]);
    }
}

enum { LONGEST_INNER = 4 };

static void compute_reference(const kernel_check *check) {
    const cvk_fourier *fourier = &check->primitive.fourier;
    const int64_t quarters = 4 * fourier->inner * fourier->radix;
    double complex roots[4 * LONGEST_INNER * CVK_LARGEST_RADIX];
    for (int64_t i = 0; i < quarters; i++)
        roots[i] = (double complex)cexpl((fourier->adjoint ? -2 : 2) * M_PIl * I * i / quarters);
    const int64_t extents[] = {fourier->tiles, fourier->inner, cvk_move_elements(&fourier->lines)};
    int64_t index[CVK_COUNT(extents)] = {0};
    do {
        compute_column(check, (column){index[0], index[1], line_at(&fourier->lines, index[2])}, roots);
    } while (next_index(CVK_COUNT(extents), extents, index));
}

static tensor lay_out_side(cvk_fourier *fourier, bool written, uint64_t *state) {
    cvk_move *lines = &fourier->lines;
    strided_axis axes[MOST_AXES];
    int rank = 0;
    for (cvk_move_axis *line = lines->axes + lines->rank - 1; line >= lines->axes; line--)
        axes[rank++] = (strided_axis){line->extent, written ? &line->to : &line->from};
    cvk_place *place = written ? &lines->to : &lines->from;
    if (written == fourier->adjoint) {
        axes[rank++] = (strided_axis){fourier->real ? 1 : 2, &fourier->sample_part};
        axes[rank++] = (strided_axis){fourier->samples.extent, &fourier->samples.stride};
    } else {
        place->type = cvk_sum_type(place->type);
        axes[rank++] = (strided_axis){2 + fourier->negated_copy, &fourier->points.part};
        axes[rank++] = (strided_axis){fourier->tiles, &fourier->points.tile};
        axes[rank++] = (strided_axis){fourier->inner, &fourier->points.m};
        axes[rank++] = (strided_axis){fourier->radix, &fourier->points.k};
    }
    return lay_out_axes(place->type, rank, axes, test_draw(state, 0, 1), state);
}

static cvk_fourier draw_fourier(bool wide, uint64_t *state) {
    static const int32_t radices[] = {1, 2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16, 18, 20, 24, 25, 27, 30, 32, 36, 40};
    cvk_fourier fourier = {.lines = draw_lines(wide ? CVK_F64 : CVK_F32, state)};
    do {
        fourier.radix = radices[test_draw(state, 0, CVK_COUNT(radices) - 1)];
    } while (wide && fourier.radix > CVK_LARGEST_F64_RADIX);
    fourier.tiles = test_draw(state, 1, 2);
    fourier.inner = test_draw(state, 0, 1) ? 1 : test_draw(state, 2, LONGEST_INNER);
    fourier.real = test_draw(state, 0, 1);
    fourier.adjoint = test_draw(state, 0, 1);
    fourier.negated_copy = !fourier.adjoint && test_draw(state, 0, 1);
    fourier.scale = 1 / (double)test_draw(state, 1, 3);
    const int64_t samples = (1 + fourier.real) * fourier.inner * fourier.radix;
    fourier.length = test_draw(state, 0, 1) ? samples : test_draw(state, 1, samples);
    fourier.spacing = test_draw(state, 0, 2) ? 1 : test_draw(state, 2, 3);
    const int64_t elements = cvk_ceil_div(fourier.length, fourier.spacing);
    fourier.samples.step = fourier.adjoint ? elements : test_draw(state, 1, elements);
    fourier.samples.pad = test_draw(state, -1, 2);
    fourier.samples.extent =
        cvk_max((fourier.tiles - 1) * fourier.samples.step + elements + test_draw(state, -3, 1), 1);
    return fourier;
}

static void test_seed(cvk_cpu *const cpus[SET_COUNT], uint64_t seed) {
    uint64_t state = seed;
    const bool wide = seed % 4 == 0;
    kernel_check check = {.seed = seed, .primitive = {.kind = CVK_FOURIER, .fourier = draw_fourier(wide, &state)}};
    cvk_fourier *fourier = &check.primitive.fourier;
    check.from = lay_out_side(fourier, false, &state);
    check.expected = check.to = lay_out_side(fourier, true, &state);
    fourier->samples.tile_stride = fourier->samples.step * fourier->samples.stride;
    map_tensor(&check.expected, false);
    fill_tensor(&check.from, 0x1p-4, &state);
    compute_reference(&check);
    /* Eight units in the last place of a typical sum, whose terms are up to 4. */
    check.tolerance = 8 * (wide ? 0x1p-52 : 0x1p-23) * 4 * sqrt(fourier->radix) * fourier->scale;
    check_all_kernels(cpus, &check);
}

int main(void) { return test_seeds(500, test_seed); }
