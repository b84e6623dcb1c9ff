/* What the planner needs from a device. Solvers see back ends only through this. */
#ifndef CVK_CORE_BACKEND_H
#define CVK_CORE_BACKEND_H

#include <stdbool.h>

#include "convkit.h"
#include "core/primitives.h"

enum { CVK_KERNEL_NAME_BYTES = 48 };

/* One way to carry out a primitive. The requests after `config` change what its step is given. */
typedef struct {
    char name[CVK_KERNEL_NAME_BYTES]; /* unique among the kernels offered for one primitive */
    double seconds;                   /* the cost model's estimate */
    bool uses_matrix_units;
    int64_t scratch_bytes;
    int32_t config[24]; /* the back end's own */

    /* If not 0, the filter is packed first, in its sum type, as [group][k / block][d][h][w][c][block] with zeros past
     * k. Its view then steps a whole block with `outer`. Not for the correlating kinds. */
    int32_t filter_block;

    /* If over 1, the packed filter keeps its own type and holds this many neighbouring channels together, with zeros
     * past c: [group][k / block][d][h][w][c / depth][block][depth]. Its view's `channel` then steps `depth` of them. */
    int32_t filter_depth;

    /* If not 0, the taps and channels of such a filter are packed as the channels of a single tap, with zeros up to a
     * multiple of this. conv.taps and conv.c stay as they are. */
    int32_t filter_terms;

    /* CVK_WINOGRAD: the outputs along a side of its tile, 2 or 4. It has a filter_block, and the packed filter holds
     * the tile's points where h and w would be; conv.taps stay as they are. */
    int32_t winograd_outputs;

    /* If over 1, the kernel writes that many partial sums in the sum type, with no epilogue, and a later step adds
     * them. The view that it writes is then dense, with a copy every `partial_stride` elements. It is channels last, or
     * with `keeps_order` has its axes in the order of the result's. Not with upsampling or atomics. */
    int32_t partials;
    bool keeps_order;

    /* If not 0, an earlier step fills a table of this size. */
    int64_t table_bytes;
} cvk_kernel;

typedef struct {
    cvk_primitive primitive;
    cvk_kernel kernel;
    int64_t partial_stride;
    int64_t scratch_offset; /* bytes into the workspace */
    bool filter_only;       /* cvk_pack_filter can do it ahead of the runs */
    bool once;              /* its result serves all rounds of a run */
    bool follows_closely;   /* the step before it is of the same run, so their launches may overlap */
    bool independent;       /* it shares nothing that is written with the steps before it, so it need not wait */
    bool fixed_shape;       /* a back end that compiles may build every size in */
    void *prepared;         /* the back end's own, from malloc; the plan frees it */
    void (*release)(void *prepared); /* if not NULL, called before that */
} cvk_step;

/* A run's part of a step's epilogue. A scale whose feature is not set is 1, and such a zero point 0. */
typedef struct {
    double scale, residual_scale, output_scale;
    const void *bias, *channel_scales;
    const void *residual; /* goes with the step's `result` */
    const int32_t *filter_sums;
    int32_t x_zero_point, y_zero_point;
} cvk_epilogue_args;

/* The addresses of a step's places in one run: what it reads, and what it writes.
 *
 *                            a       b        result
 *     a cvk_conv             in      filter   out
 *     correlating it         in      out      filter
 *     unfolding it           in      NULL     out
 *     folding it             out     NULL     in
 *     tabulating it          NULL    NULL     table
 *     a cvk_move, or lines   from    NULL     to */
typedef struct {
    const void *a, *b;
    void *result;
    void *scratch; /* aligned to 16 bytes, with arbitrary contents */
    const void *table;
    cvk_epilogue_args epilogue;
} cvk_operands;

/* `launches` calls of a job, rotating through its buffer sets, timed as one. */
typedef struct {
    const cvk_timing *job;
    int32_t launches;
} cvk_batch;

typedef struct {
    double flops_per_second, bytes_per_second;
} cvk_rates;

typedef struct cvk_backend cvk_backend;
typedef void cvk_kernel_sink(void *user, const cvk_kernel *kernel);

/* Every entry is thread-safe. */
typedef struct {
    /* Offers each kernel that accepts the primitive: a pure and quick function of it and the device. */
    void (*list_kernels)(const cvk_backend *, const cvk_primitive *, cvk_kernel_sink *sink, void *user);
    /* Optional: does the slow part of `prepare` for many steps in parallel. */
    cvk_status (*compile)(cvk_backend *, int64_t count, const cvk_step *steps);
    /* Optional: fills step->prepared. */
    cvk_status (*prepare)(cvk_backend *, cvk_step *);
    /* Never allocates, compiles or waits for a GPU. */
    cvk_status (*run)(cvk_backend *, const cvk_step *, const cvk_operands *, void *stream);
    /* Optional, for a back end whose runs cannot fail: calls `runs`, which may take about `seconds`, so that all its
     * steps share one start of the threads. */
    void (*run_together)(cvk_backend *, double seconds, void (*runs)(const void *job), const void *job);

    /* As the public functions of the same names; `bytes` is never 0. */
    cvk_status (*alloc)(cvk_backend *, uint64_t bytes, void **memory);
    void (*free)(cvk_backend *, void *memory);
    cvk_status (*copy)(cvk_backend *, void *to, const void *from, uint64_t bytes, void *stream);
    cvk_status (*fill)(cvk_backend *, void *to, uint8_t byte, uint64_t bytes, void *stream);
    cvk_status (*wait)(cvk_backend *, void *stream);

    /* Runs the batches in turn, `repeats` times, and writes the time of each to seconds[batch * repeats + repeat]. */
    cvk_status (*time)(cvk_backend *, int32_t count, const cvk_batch *batches, int32_t repeats, double *seconds);
    /* Sustained rates for products of `type`, which may be CVK_TF32: what no kernel should beat. */
    cvk_status (*rates)(cvk_backend *, int32_t type, cvk_rates *rates);

    /* Optional: as cvk_context_info.cache_note. */
    const char *(*cache_note)(const cvk_backend *);

    void (*destroy)(cvk_backend *);
} cvk_backend_ops;

/* A back end's own struct starts with this one. */
struct cvk_backend {
    const cvk_backend_ops *ops;
    cvk_context_info info;   /* but for the notes and the paths, which the context fills */
    int32_t multiprocessors; /* of a GPU */
    /* Stored plans serve one version. Raise it when a change to the kernels or solvers could change a winner. */
    int32_t kernel_version;
    /* Bit (1 << type) for each type that `contract` and `correlate` read and write; the three sum types are among them.
     * Given operands of one such type, or of i8 and u8, dense channels-last views, and sizes of any real use, at least
     * one kernel accepts, `tabulated` or not and with atomics or not. Integers are never correlated. */
    uint32_t contract_types;
    uint32_t plain_contract_types; /* further ones that `contract` alone takes, if it has taps and no upsampling */
    int32_t vector_bytes;   /* `contract` loads faster when the channels fill multiples of this; 0 if it does not */
    int32_t alignment;      /* bytes asked of the caller's tensors; 1 if an element's own will do */
    bool finishes_winograd; /* CVK_WINOGRAD takes an epilogue */
    /* If not 0, an FFT can pay under a small filter too, from this many taps along W times channels. */
    int32_t fourier_row_terms;
};

#endif
