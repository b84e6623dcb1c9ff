/* Kernel choice: pure functions from a primitive and a card to the kernels that accept it, and to their launches. */
#ifndef CVK_CUDA_CHOICE_CHOICE_H
#define CVK_CUDA_CHOICE_CHOICE_H

#include "core/backend.h"
#include "cuda/choice/gpu.h"
#include "cuda/choice/program.h"
#include "cuda/kernels/arguments.h"
#include "cuda/kernels/banded_arguments.h"
#include "cuda/kernels/depthwise_arguments.h"
#include "cuda/kernels/groups_arguments.h"
#include "cuda/kernels/halo_arguments.h"
#include "cuda/kernels/halo_correlate_arguments.h"
#include "cuda/kernels/planes_arguments.h"
#include "cuda/kernels/stem_arguments.h"
#include "cuda/kernels/strips_arguments.h"
#include "cuda/kernels/sums_arguments.h"
#include "cuda/kernels/transpose_arguments.h"

enum { CVK_MAP_A, CVK_MAP_B, CVK_MAP_RESULT, CVK_MAP_RESIDUAL, CVK_MAPS }; /* as in cvk_operands */

/* A TMA tensor map, all but its address. Axes go innermost first. */
typedef struct {
    uint32_t rank; /* 0 if the kernel does not use this map */
    int32_t type;
    uint64_t sizes[5], strides[4]; /* strides in bytes, from the second axis on */
    int64_t offset;                /* bytes from the operand's address to the map's */
    uint32_t box[5], steps[5];
    bool unswizzled; /* else a row of the box takes 32, 64 or 128 bytes, and is swizzled over those */
    bool im2col;     /* then the box is (channels, pixels) */
    int lower[3], upper[3];
} cvk_map_layout;

typedef union {
    cvk_addresses addresses; /* what each of the others starts with */
    cvk_banded_arguments banded;
    cvk_matrix_arguments matrix;
    cvk_groups_arguments groups;
    cvk_depthwise_arguments depthwise;
    cvk_halo_arguments halo;
    cvk_halo_correlate_arguments halo_correlate;
    cvk_narrow_arguments narrow;
    cvk_stem_arguments stem;
    cvk_stencil_arguments stencil;
    cvk_strips_arguments strips;
    cvk_sums_arguments sums;
    cvk_move_arguments move;
    cvk_transpose_arguments transpose;
    cvk_planes_arguments planes;
    cvk_winograd_arguments winograd;
    cvk_transform_arguments transform;
    cvk_fourier_arguments fourier;
    cvk_windows_arguments windows;
} cvk_kernel_arguments;

typedef struct {
    unsigned blocks[2], threads, shared_bytes;
    unsigned cluster;  /* blocks along y that form one; 0 or 1 for none */
    bool starts_early; /* the kernel itself waits for the launch ahead of it */
    bool takes_maps;   /* as a parameter before the arguments */
    bool fixes_sizes;  /* the arguments are compiled in, even if the step does not ask for that */
    bool is_matrix;    /* they are a cvk_matrix_arguments */
    cvk_map_layout maps[CVK_MAPS];
    cvk_kernel_arguments arguments; /* without their addresses */
} cvk_launch;

/* A back end that tells the solvers what these kernels like. Its `info` is empty. */
cvk_backend cvk_gpu_backend(const cvk_backend_ops *ops);

void cvk_gpu_list_kernels(const cvk_gpu *gpu, const cvk_primitive *primitive, cvk_kernel_sink *sink, void *user);
void cvk_gpu_configure(const cvk_gpu *gpu, const cvk_step *step, cvk_program *program, cvk_launch *launch);

/* ---- For the files in this folder, each of which speaks for one file of device code ---- */

typedef struct {
    const cvk_gpu *gpu;
    cvk_kernel_sink *sink;
    void *user;
    int32_t source; /* the index of the cvk_kernel_source that is listing */
} cvk_listing;

enum {
    CVK_MATRIX_KINDS = 1 << CVK_CONTRACT | 1 << CVK_CORRELATE,
    CVK_TABLE_KINDS = 1 << CVK_TABULATE_CONTRACT | 1 << CVK_TABULATE_CORRELATE
};

typedef struct {
    const char *name;
    uint32_t kinds; /* a bit for each cvk_primitive_kind */
    void (*list)(const cvk_listing *listing, const cvk_primitive *primitive);
    /* `choice` is what cvk_list_kernel was given. The launch starts as zeros. */
    void (*configure)(const cvk_gpu *gpu, const cvk_step *step, const void *choice, cvk_program *program,
                      cvk_launch *launch);
} cvk_kernel_source;

#define CVK_SOURCE(name) extern const cvk_kernel_source cvk_##name##_source;
#include "cuda/choice/sources.h"
#undef CVK_SOURCE

enum { CVK_CHOICE_BYTES = sizeof((cvk_kernel){0}.config) - sizeof(int32_t) };

/* Offers a kernel, with up to CVK_CHOICE_BYTES of int32_t fields that say how it was chosen. */
void cvk_list_kernel(const cvk_listing *listing, cvk_kernel *kernel, const void *choice, size_t choice_bytes);

cvk_divisor cvk_make_divisor(int64_t value);
cvk_wide_divisor cvk_make_wide_divisor(int64_t value);
cvk_strides cvk_strides_of(const cvk_view *view);
cvk_definition cvk_definition_of(const cvk_conv *conv);

/* Whether the view's channels are contiguous, and it starts and steps by multiples of `bytes`. */
bool cvk_view_is_aligned(const cvk_view *view, int64_t bytes);

/* For a kernel that waits for the launch ahead of it before it touches memory. */
static inline bool cvk_may_start_early(const cvk_gpu *gpu, const cvk_step *step) {
    return step->follows_closely && gpu->architecture >= CVK_HOPPER;
}

/* For kernels that loop over what the grid does not cover. */
unsigned cvk_blocks_for(int64_t items, int64_t per_block);

/* The most parts, up to `wanted`, that equal shares of the steps fill with none left empty. */
int64_t cvk_even_splits(int64_t steps, int64_t wanted);

/* The time of two things that overlap, but not perfectly. */
double cvk_overlapped(double a, double b);

/* What any kernel takes to start and drain. */
#define CVK_LAUNCH_SECONDS 2.45e-6

/* What is left of that for a copy, which overlaps the launch before or after it. */
#define CVK_MOVE_START_SECONDS (0.45 * CVK_LAUNCH_SECONDS)

#endif
