/* SPDX-License-Identifier: MIT
 *
 * convkit: convolution on GPUs and CPUs. Describe a problem, make a plan for it, and run the plan as often as you like.
 *
 * - Every struct that starts with `size` must have it set to sizeof the struct. Such structs only grow at the end, and
 *   zero is the default of every field, so a program keeps working with later releases.
 * - A call that fails returns a status and leaves a message in cvk_last_error(). The library never exits, and prints
 *   nothing unless CONVKIT_LOG asks.
 * - The caller owns all memory that a run touches.
 *
 * A context reads these environment variables when it is created:
 *
 *     CONVKIT_CACHE_DIR  the folder of the compiled kernels and the tuning file
 *     CONVKIT_LOG        1 writes each new plan to standard error, as a `convkit bench` command that repeats it
 *     CONVKIT_ALGO       the algorithm, or the recipe, of every plan whose options name neither, nor a kernel
 *     CONVKIT_FIND_MODE  for plans whose options have neither flag: `hybrid` adds CVK_MEASURE, `estimate` adds
 *                        CVK_IGNORE_STORED, `normal` adds both, and `fast`, the default, none */
#ifndef CONVKIT_H
#define CONVKIT_H

#include <stdint.h>

#define CVK_VERSION_MAJOR 0
#define CVK_VERSION_MINOR 1
#define CVK_VERSION_PATCH 0
#define CVK_VERSION (CVK_VERSION_MAJOR * 10000 + CVK_VERSION_MINOR * 100 + CVK_VERSION_PATCH)

#if defined(__GNUC__)
#define CVK_API __attribute__((visibility("default")))
#else
#define CVK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    CVK_OK,
    CVK_INVALID,     /* an argument is wrong */
    CVK_UNSUPPORTED, /* the problem is valid, but no plan meets the options */
    CVK_NO_MEMORY,
    CVK_NO_DEVICE, /* the device, its driver or its compiler is missing */
    CVK_FAILED     /* the driver or the compiler reported an error */
} cvk_status;

/* CVK_VERSION of the library that is loaded. */
CVK_API uint32_t cvk_version(void);

/* The cause of this thread's last failure, naming the field or limit at fault. Valid until its next convkit call. */
CVK_API const char *cvk_last_error(void);

/* ---- Problems ---- */

/* The operations, and what cvk_args calls their tensors. A gradient has the shape, type and layout that the problem
 * gives for its tensor. Backward-data is also the transposed convolution of dy.
 *
 * The last two ignore k and w, and take y for a matrix that holds every window of x, with zeros for the padding. It has
 * x's type, and its layout is one of three, for a tap r and a channel c within its group:
 *
 *     CVK_NHWC   [n][output pixel][group][r][c]
 *     CVK_GNHWC  [group][n][output pixel][r][c]
 *     CVK_NCHW   [n][group][c][r][output pixel], as in PyTorch's unfold */
enum {
    CVK_FORWARD,         /* a = x,  b = w,  out = y */
    CVK_BACKWARD_DATA,   /* a = dy, b = w,  out = dx, with zeros where no window reaches */
    CVK_BACKWARD_FILTER, /* a = x,  b = dy, out = dw */
    CVK_IM2COL,          /* a = x,          out = y */
    CVK_COL2IM           /* a = y,          out = x: each element is the sum of the entries that im2col gives it */
};

/* Features of backward-filter. */
enum {
    CVK_BIAS_GRADIENT = 1, /* also sums dy over the batch and the pixels, into k contiguous values */
    CVK_ACCUMULATE = 2     /* adds to what the gradients hold already, before the one rounding */
};

/* Features of the forward pass. All but the last make up its epilogue, which takes the fields of cvk_args by the same
 * names. A term is left out unless its feature is set:
 *
 *     v = (sum + integer bias[k]) * (scale * channel_scales[k]) + float bias[k]
 *     v = (residual - y_zero_point) * residual_scale + v
 *     y = activation(v) * output_scale + y_zero_point
 *
 * It is computed in f32, or for f64 in f64. On integers each of the first two lines is one fused multiply-add, and an
 * integer y is rounded to nearest even before its zero point is added. If nothing there needs a fraction (no scale, no
 * float bias or y, and no activation but ReLU) it all stays in wrapping i32. */
enum {
    CVK_SCALE = 4,
    CVK_CHANNEL_SCALES = 8,
    CVK_BIAS = 16,
    CVK_RESIDUAL = 32,
    CVK_RESIDUAL_SCALE = 64,
    CVK_OUTPUT_SCALE = 128,
    /* Integers only. The sum is over (x - x_zero_point) * w, and padding reads as x_zero_point, as in ONNX's
     * QLinearConv and ConvInteger. y_zero_point needs an integer y. */
    CVK_X_ZERO_POINT = 256,
    CVK_Y_ZERO_POINT = 512,
    /* Sample i has a filter of its own: w has n * k output channels, and the sample uses those from i * k on. The bias
     * and the scales are shared. */
    CVK_FILTER_PER_SAMPLE = 1024
};

/* A NaN stays one, until an integer y makes it 0 before the zero point. */
enum {
    CVK_IDENTITY,
    CVK_RELU,
    CVK_CLAMP,  /* to problem.clamp[0] and [1] */
    CVK_HSWISH, /* v * min(max(v + 3, 0), 6) / 6 */
    CVK_SILU,   /* v / (1 + exp(-v)) */
    CVK_GELU    /* v * (1 + erf(v / sqrt(2))) / 2. Like SiLU, it may be off by 2^-21 |v| in f32. */
};

/* The two operands and the result take their types from one line:
 *
 *     operands                   sums           result
 *     f32, tf32, f16, bf16       f32            any of those four
 *     f64                        f64            f64
 *     i8, u8, i32, forward only  i32, wrapping  any but f64: an integer result saturates
 *
 * CVK_TF32 is f32 in memory. If both operands have it, a kernel may round or cut them to 11 significant bits. */
enum { CVK_F32 = 1, CVK_F16, CVK_BF16, CVK_F64, CVK_TF32, CVK_I8, CVK_U8, CVK_I32 };

/* The names hold at every rank. For the filter, read N as the output channel and C as the channel within a group. */
enum {
    CVK_NHWC = 1,
    CVK_NCHW,
    CVK_STRIDED,
    CVK_NCHW_VECT_C4,  /* [N][C / 4][H][W][4]. The last block has room for 4; lanes past C are not read or written. */
    CVK_NCHW_VECT_C32, /* the same by 32 */
    CVK_GNHWC          /* [group][N][H][W][C / groups]; for the filter the same as CVK_NHWC */
};

typedef struct {
    int32_t type;       /* 0 is CVK_F32 for x, and x's type for w and y, but CVK_I8 for w beside CVK_U8 */
    int32_t layout;     /* 0 is CVK_NHWC for x, and x's layout for w and y */
    int64_t strides[5]; /* CVK_STRIDED only: in elements, for N, C and then each spatial axis; none negative */
} cvk_tensor;

/* y[n, k, p] = sum over taps r, and channels c of k's group, of x[n, c, p * stride + r * dilation - pad_begin] *
 * w[k, c, r], with zeros outside x. A sum is rounded to the result's type once, to nearest even. */
typedef struct {
    uint32_t size;
    int32_t operation;
    int64_t rank;    /* spatial axes, 1 to 3; the arrays below use their first `rank` entries, outermost first */
    int64_t n, c, k; /* batch, and input and output channels of all groups together, as in the forward pass */
    int64_t groups;  /* 0 is 1 */
    int64_t input[3], filter[3];
    int64_t stride[3], dilation[3];   /* 0 is 1 */
    int64_t pad_begin[3], pad_end[3]; /* set both: neither is the other's default */
    cvk_tensor x, w, y;               /* the elements of the one that is written may not overlap */
    uint32_t features;
    /* A float of the result's sum type, or on integers i32 or a float of 32 or 16 bits. 0 is w's type, or on integers
     * i32. */
    int32_t bias_type;
    int32_t activation; /* forward only */
    uint32_t reserved;  /* 0 */
    double clamp[2];
} cvk_problem;

/* Validates the problem and writes the `rank` spatial sizes of y. Needs no device. */
CVK_API cvk_status cvk_output_shape(const cvk_problem *problem, int64_t output[3]);

/* Likewise writes the bytes that x, w and y each span, from the first element to the end of the last. */
CVK_API cvk_status cvk_tensor_bytes(const cvk_problem *problem, uint64_t bytes[3]);

/* The families of algorithms for an operation, by index from 0; NULL past the last. */
CVK_API const char *cvk_algorithm_name(int32_t operation, int32_t index);

/* ---- Devices ---- */

/* One device and its compiled kernels. Threads may share it. On a GPU it uses the device's primary CUDA context, and
 * every call restores the caller's current context. */
typedef struct cvk_context cvk_context;

typedef struct {
    uint32_t size;
    int32_t threads;       /* CPU threads for runs, or for compiling GPU kernels; 0 is OpenMP's default */
    const char *device;    /* "cpu", "cpu:portable", "cpu:avx2", "cpu:avx512", "cuda", "cuda:N"; NULL is the best */
    const char *cache_dir; /* NULL is $CONVKIT_CACHE_DIR, else the user's cache folder; "" keeps nothing on disk */
} cvk_context_options;

typedef struct { /* the strings belong to the context */
    uint32_t size;
    int32_t threads;
    const char *device;    /* in full, such as "cpu:avx2" or "cuda:0" */
    const char *model;     /* the processor's or card's name */
    const char *driver;    /* versions of the driver and the kernel compiler; "" on a CPU */
    const char *cache_dir; /* "" if there is none */
    const char *note;      /* why a GPU was passed over when the best device was asked for; else "" */
    uint64_t memory_bytes;
    uint64_t l2_bytes;
    int32_t is_gpu;
    int32_t ordinal;         /* the N of "cuda:N" */
    const char *tuning_file; /* where measured plans are stored; "" without a cache folder */
    const char
        *cache_note; /* the first trouble so far with the folder of compiled kernels, which costs only time; or "" */
} cvk_context_info;

/* `options` may be NULL. Destroy a context after its plans and buffers, and after any CUDA graph that captured
 * a run. Such a graph does not need the plan. Destroying or freeing NULL does nothing. */
CVK_API cvk_status cvk_context_create(const cvk_context_options *options, cvk_context **context);
CVK_API cvk_status cvk_context_describe(const cvk_context *context, cvk_context_info *info);
CVK_API void cvk_context_destroy(cvk_context *context);

/* ---- Plans ---- */

/* Immutable: threads and streams may run one plan at once, each with a workspace of its own. */
typedef struct cvk_plan cvk_plan;

/* A plan is the one that the tuning file holds for this device, problem and options, if there is one. If not, it is the
 * best by estimate, or with CVK_MEASURE the fastest, which is then stored. */
enum {
    CVK_MEASURE = 1,        /* time the likely candidates, on buffers of the planner's own, and keep the fastest */
    CVK_PACKED_FILTER = 2,  /* runs take the output of cvk_pack_filter in place of w; only where b is w */
    CVK_NO_WORKSPACE = 4,   /* a workspace limit of zero */
    CVK_UNALIGNED = 8,      /* GPU tensors may be aligned to their element only, not to 16 bytes */
    CVK_ALLOW_ATOMICS = 16, /* sums may be added in an order that varies; naming an _atomic family also allows it */
    /* No Winograd or FFT, which round more and spread a NaN over a whole tile. Without this flag f32, tf32 and f64
     * plans may use them, 16-bit plans do only if `algorithm` or `recipe` names them, and integer plans never do. */
    CVK_NO_TRANSFORMS = 32,
    CVK_IGNORE_STORED = 64 /* estimate, or measure and store anew, whatever the tuning file holds */
};

typedef struct {
    uint32_t size;
    uint32_t flags;
    /* Bytes. 0 is the device's memory less the problem's three tensors. A GPU plan which is chosen by estimate and not
     * named below then also stays within the size of those tensors, if any plan does. */
    uint64_t workspace_limit;
    /* A family from cvk_algorithm_name; NULL is any. A list such as "winograd,direct" allows each that the operation
     * has, and "-fft,-winograd" all but those. With "default" in the list, any serves where the named have no plan;
     * "tuned" does the same and adds CVK_MEASURE. */
    const char *algorithm;
    const char *kernel; /* a glob that the main kernel's name must match, such as "general*"; NULL is any */
    const char *recipe; /* repeat the plan that had this recipe; NULL is any */
} cvk_plan_options;

enum { CVK_DETERMINISTIC = 1, CVK_USES_MATRIX_UNITS = 2, CVK_USES_WINOGRAD = 4, CVK_USES_FFT = 8 };

/* How a plan was chosen. */
enum { CVK_ESTIMATED, CVK_MEASURED, CVK_STORED };

typedef struct { /* the strings belong to the plan */
    uint32_t size;
    uint32_t traits; /* CVK_DETERMINISTIC: results repeat bit for bit */
    uint64_t workspace_bytes;
    uint64_t packed_filter_bytes; /* 0 without CVK_PACKED_FILTER */
    const char *algorithm;        /* the family */
    const char *kernel;           /* the kernel that does the multiplying */
    const char *recipe;           /* every choice that the plan made; it may change between releases */
    double estimated_seconds;     /* the cost model's figure, which ranks plans and promises nothing */
    /* With Winograd or FFT: the length of a tile's transform on each of the problem's axes, or 1 for none. Else 0. */
    int64_t transform_length[3];
    double measured_seconds; /* of a measured or stored plan, when it won; else 0 */
    int32_t origin;
    int32_t store_error; /* the errno that kept it out of the tuning file, or 0. Its context still knows it. */
} cvk_plan_info;

/* `options` may be NULL. Compiles the GPU kernels that are not cached yet. */
CVK_API cvk_status cvk_plan_create(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                                   cvk_plan **plan);
CVK_API cvk_status cvk_plan_describe(const cvk_plan *plan, cvk_plan_info *info);
CVK_API void cvk_plan_destroy(cvk_plan *plan);

/* Calls `visit` for each plan that the options allow, best estimate first, whatever is stored, and compiles nothing.
 * `info` and its strings last for that call only. */
CVK_API cvk_status cvk_list_plans(cvk_context *context, const cvk_problem *problem, const cvk_plan_options *options,
                                  void (*visit)(void *user, const cvk_plan_info *info), void *user);

/* Compiles, in parallel, what cvk_plan_create would compile for each problems[i] with options[i]. `options` and its
 * entries may be NULL. A problem that has no plan is passed over: cvk_plan_create says why. A measured plan still
 * compiles its finalists. */
CVK_API cvk_status cvk_precompile(cvk_context *context, int64_t count, const cvk_problem *const *problems,
                                  const cvk_plan_options *const *options);

/* Measures and stores what cvk_plan_create would with CVK_MEASURE, for the same arguments as above. It is much quicker
 * than one plan after another, since all compile together. A problem that cannot be measured is passed over too. */
CVK_API cvk_status cvk_tune(cvk_context *context, int64_t count, const cvk_problem *const *problems,
                            const cvk_plan_options *const *options);

/* ---- Runs: these two never allocate, compile or wait for the GPU, so a CUDA graph can capture them ---- */

typedef struct {
    uint32_t size;
    uint32_t reserved; /* 0 */
    void *stream;      /* a CUstream or cudaStream_t; unused on the CPU, where a run returns when it is done */
    const void *a, *b; /* see the operations */
    void *out;         /* may not overlap the other buffers, but for the residual */
    void *workspace;   /* aligned to 16 bytes; its contents do not matter */
    uint64_t workspace_bytes;
    void *bias_gradient; /* with CVK_BIAS_GRADIENT */
    /* Each with its feature. The scalars are rounded to f32, unless the problem is f64. The arrays are aligned as
     * tensors are. */
    double scale, residual_scale, output_scale;
    const void *bias;                   /* k contiguous values of bias_type */
    const void *channel_scales;         /* k contiguous f32, or f64 for f64 */
    const void *residual;               /* laid out and aligned as y; either `out` itself or apart from it */
    int32_t x_zero_point, y_zero_point; /* in the range of the tensor's type */
} cvk_args;

CVK_API cvk_status cvk_run(const cvk_plan *plan, const cvk_args *args);

/* Fills `packed`, of packed_filter_bytes and aligned to 16. It serves only plans with the same problem and recipe, and
 * is not a file format. */
CVK_API cvk_status cvk_pack_filter(const cvk_plan *plan, const void *filter, void *packed, void *stream);

/* ---- Memory, for callers without a CUDA runtime ---- */

/* Aligned to 256 bytes. Zero bytes give NULL. Freeing may wait for the GPU, so do it while no CUDA graph is captured.
 */
CVK_API cvk_status cvk_alloc(cvk_context *context, uint64_t bytes, void **memory);
CVK_API void cvk_free(cvk_context *context, void *memory);

/* Either side may be host or device memory. Both calls are queued on the stream: cvk_wait before the host reads. */
CVK_API cvk_status cvk_copy(cvk_context *context, void *to, const void *from, uint64_t bytes, void *stream);
CVK_API cvk_status cvk_fill(cvk_context *context, void *to, uint8_t byte, uint64_t bytes, void *stream);
CVK_API cvk_status cvk_wait(cvk_context *context, void *stream);

/* ---- Measuring: one clock for the tuner, the benchmark and its peers ---- */

typedef struct {
    uint32_t size;
    int32_t buffer_sets; /* calls rotate through this many; 0 is 1 */
    /* Queues one call on the given set. On a GPU the context is current and the stream may be capturing a graph. */
    cvk_status (*launch)(void *user, int32_t buffer_set, void *stream);
    void *user;
    double seconds; /* result: the median time of one call */
    double spread;  /* result: the samples' interquartile range over their median */
} cvk_timing;

/* Waits for the default stream, warms each job up, then takes `repeats` samples of each (0 is 9), the jobs taking
 * turns. A sample is a batch of calls, on a GPU one replay of a graph; a call over 20 ms is a sample by itself. */
CVK_API cvk_status cvk_time(cvk_context *context, int32_t count, cvk_timing *const *jobs, int32_t repeats);

typedef struct {
    uint32_t size;
    int32_t buffer_sets;  /* how many a timing should rotate through, so that a GPU's L2 does not serve the data */
    double flops;         /* two for each product; 0 for im2col and col2im */
    double bytes;         /* that must move: a stride wider than the filter skips input */
    double floor_seconds; /* the slower of arithmetic and memory at the device's sustained rates */
} cvk_roofline;

/* On a CPU the first call measures the device's rates, which takes a fraction of a second. */
CVK_API cvk_status cvk_problem_roofline(cvk_context *context, const cvk_problem *problem, cvk_roofline *roofline);

#ifdef __cplusplus
}
#endif
#endif
