#include "show.h"

#include <inttypes.h>

#include "check/check.h"

static void print_list(FILE *file, const char *name, const int64_t *values, int64_t count) {
    fprintf(file, ",%s", name);
    for (int64_t i = 0; i < count; i++) fprintf(file, "%c%" PRId64, i ? 'x' : '=', values[i]);
}

static void print_features(FILE *file, const cvk_problem *problem) {
    static const char *const features[] = {
        "bias gradient", "accumulates",  "scale",        "channel scales",   "bias", "residual", "residual scale",
        "output scale",  "x zero point", "y zero point", "filter per sample"};
    static const char *const activations[] = {"identity", "relu", "clamp", "hswish", "silu", "gelu"};
    for (size_t i = 0; i < sizeof features / sizeof *features; i++)
        if (problem->features >> i & 1) fprintf(file, "; %s", features[i]);
    if (problem->activation) fprintf(file, "; %s", activations[problem->activation]);
    if (problem->activation == CVK_CLAMP) fprintf(file, " to [%g, %g]", problem->clamp[0], problem->clamp[1]);
    fputc('\n', file);
}

void print_problem(FILE *file, uint64_t seed, const cvk_problem *problem) {
    static const char *const types[] = {"default", "f32", "f16", "bf16", "f64", "tf32", "i8", "u8", "i32"};
    static const char *const layouts[] = {"as x", "nhwc", "nchw", "", "nchw_vect_c4", "nchw_vect_c32", "gnhwc"};
    static const char *const passes[] = {"forward", "backward-data", "backward-filter", "im2col", "col2im"};
    fprintf(file, "seed %" PRIu64 ", %s: n=%" PRId64 ",c=%" PRId64 ",k=%" PRId64 ",groups=%" PRId64, seed,
            passes[problem->operation], problem->n, problem->c, problem->k, problem->groups);
    print_list(file, "input", problem->input, problem->rank);
    print_list(file, "filter", problem->filter, problem->rank);
    print_list(file, "stride", problem->stride, problem->rank);
    print_list(file, "pad", problem->pad_begin, problem->rank);
    print_list(file, "pad_end", problem->pad_end, problem->rank);
    print_list(file, "dilation", problem->dilation, problem->rank);
    const cvk_tensor *tensors[] = {&problem->x, &problem->w, &problem->y};
    for (check_tensor i = 0; i < CHECK_TENSORS; i++) {
        fprintf(file, "; %c: %s", "xwy"[i], types[tensors[i]->type]);
        if (tensors[i]->layout == CVK_STRIDED)
            print_list(file, " strides", tensors[i]->strides, problem->rank + 2);
        else
            fprintf(file, ", %s", layouts[tensors[i]->layout]);
    }
    if (problem->bias_type) fprintf(file, "; bias: %s", types[problem->bias_type]);
    print_features(file, problem);
}
