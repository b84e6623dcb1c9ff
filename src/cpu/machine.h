/* The processor as the CPU back end's files see it. */
#ifndef CVK_CPU_MACHINE_H
#define CVK_CPU_MACHINE_H

#include <pthread.h>

#include "core/backend.h"
#include "core/types.h"
#include "cpu/kernels/amx.h"
#include "cpu/kernels/bytes.h"

typedef struct {
    cvk_backend backend;
    cvk_kernel_set set;
    int32_t threads;
    int64_t l1_bytes, l2_bytes; /* of one core */
    char device[16], model[64];

    pthread_mutex_t rates_lock;
    double bytes_per_second, flops_per_second[CVK_I32 + 1]; /* by the type that is multiplied; zero until measured */
} cvk_cpu;

/* The kernels that read `type`. */
static inline const cvk_cpu_kernels *cvk_cpu_kernels_for(const cvk_cpu *cpu, int32_t type) {
    const int32_t sum = cvk_sum_type(type);
    return sum == CVK_F32 ? cpu->set.f32 : sum == CVK_F64 ? cpu->set.f64 : cpu->set.i32;
}

/* NULL if AMX is missing, or does not multiply `type`. */
static inline const cvk_amx_kernels *cvk_amx_kernels_for(const cvk_cpu *cpu, int32_t type) {
    return type == CVK_BF16 ? cpu->set.amx_bf16 : cvk_type_bytes(type) == 1 ? cpu->set.amx_bytes : NULL;
}

/* Fills in the kernels, the caches and backend.info. Arguments and errors are those of cvk_cpu_open. */
cvk_status cvk_cpu_detect(cvk_cpu *cpu, const char *instruction_set, int32_t threads);

/* ---- The cost model. Its unit is one core's cycle. ---- */

/* Work that also moves `bytes` to or from beyond L2. */
double cvk_cpu_cycles(double work_cycles, double bytes);

/* Loading or storing a vector of which `count` lanes exist. */
double cvk_cpu_access_cycles(const cvk_cpu *cpu, int32_t type, int64_t step, int64_t count);

/* Applying an epilogue, or none, to a vector. */
double cvk_cpu_epilogue_cycles(const cvk_epilogue *epilogue);

/* One term of a matrix tile. */
double cvk_cpu_tile_cycles(const cvk_cpu_kernels *kernels, int32_t rows, int32_t vectors);

/* Work that is not worth waking the other threads for runs on the caller's alone. */
int32_t cvk_cpu_threads_for(const cvk_cpu *cpu, double total_cycles);

/* Whether a plan with this estimate may have a step on several threads. */
bool cvk_cpu_is_worth_threads(const cvk_cpu *cpu, double seconds);

/* The time of `items` equal pieces of work. */
double cvk_cpu_seconds(int32_t threads, int64_t items, double item_cycles);

/* What using `bytes` of each pixel counts as. A thin slice brings its neighbours along, which other threads want. */
double cvk_cpu_slice_bytes(const cvk_view *view, double bytes);

/* Whether the images are too large to wait in the threads' L2. Fetching those that do only takes time. */
bool cvk_cpu_images_are_far(const cvk_cpu *cpu, const cvk_conv *conv);

/* The wait for `bytes` that one step writes and the next one reads, on other threads. */
double cvk_cpu_handover_seconds(const cvk_cpu *cpu, int32_t threads, double bytes);

/* For partial sums of a filter's gradient: how many may be asked for, and about how long adding them takes. */
int64_t cvk_cpu_most_partials(const cvk_conv *conv);
double cvk_cpu_partials_seconds(const cvk_cpu *cpu, const cvk_conv *conv, int64_t partials);

/* ---- Measuring ---- */

cvk_status cvk_cpu_time(cvk_backend *backend, int32_t count, const cvk_batch *batches, int32_t repeats,
                        double *seconds);
cvk_status cvk_cpu_rates(cvk_backend *backend, int32_t type, cvk_rates *rates);

#endif
