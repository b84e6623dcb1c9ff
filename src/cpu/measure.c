/* The clock, and the processor's sustained rates. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/error.h"
#include "cpu/machine.h"
#include "cpu/parallel.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

cvk_status cvk_cpu_time(cvk_backend *backend, int32_t count, const cvk_batch *batches, int32_t repeats,
                        double *seconds) {
    (void)backend;
    for (int64_t repeat = 0; repeat < repeats; repeat++) {
        for (int64_t batch = 0; batch < count; batch++) {
            const cvk_timing *job = batches[batch].job;
            const int64_t launches = batches[batch].launches, sets = cvk_max(job->buffer_sets, 1);
            const double start = now();
            for (int64_t i = 0; i < launches; i++)
                CVK_TRY(job->launch(job->user, (int32_t)((repeat * launches + i) % sets), NULL));
            seconds[batch * repeats + repeat] = now() - start;
        }
    }
    return CVK_OK;
}

enum { SPIN_ROUNDS = 200000, MAX_COPY_BYTES = 32 << 20 };

typedef struct {
    const cvk_cpu *cpu;
    char *memory;
    int64_t bytes; /* that a thread copies, from the first half of its own memory to the second */
} probe;

static void spin(const void *job, cvk_range threads) {
    const probe *self = job;
    self->cpu->kernels->spin(SPIN_ROUNDS * (threads.end - threads.begin));
}

static void touch(const void *job, cvk_range threads) {
    const probe *self = job;
    memset(self->memory + 2 * threads.begin * self->bytes, 1, 2 * (threads.end - threads.begin) * self->bytes);
}

static void copy(const void *job, cvk_range threads) {
    const probe *self = job;
    for (int64_t i = threads.begin; i < threads.end; i++)
        memcpy(self->memory + (2 * i + 1) * self->bytes, self->memory + 2 * i * self->bytes, self->bytes);
}

/* The best of many short tries, since other programs can only slow one down. */
static double best_seconds(const probe *job, void (*body)(const void *, cvk_range)) {
    const double deadline = now() + 0.04;
    double best = INFINITY, start;
    do {
        start = now();
        cvk_parallel_for(job->cpu->threads, job->cpu->threads, body, job);
        best = fmin(best, now() - start);
    } while (start < deadline);
    return best;
}

/* The copy overflows L2 but not a large L3, which is where a layer's tensors are when it is run repeatedly. */
static cvk_status measure_rates(cvk_cpu *cpu) {
    probe job = {.cpu = cpu, .bytes = cvk_min(2 * cpu->l2_bytes, MAX_COPY_BYTES / cpu->threads)};
    const int64_t moved = 2 * job.bytes * cpu->threads;
    job.memory = malloc(moved);
    if (!job.memory) return CVK_OUT_OF_MEMORY();
    cvk_parallel_for(cpu->threads, cpu->threads, touch, &job);
    cpu->rates.bytes_per_second = (double)moved / best_seconds(&job, copy);
    cpu->rates.flops_per_second = cpu->kernels->spin(SPIN_ROUNDS) * cpu->threads / best_seconds(&job, spin);
    free(job.memory);
    return CVK_OK;
}

cvk_status cvk_cpu_rates(cvk_backend *backend, int32_t type, cvk_rates *rates) {
    (void)type; /* every type is multiplied as f32 */
    cvk_cpu *cpu = (cvk_cpu *)backend;
    pthread_mutex_lock(&cpu->rates_lock);
    const cvk_status status = cpu->rates.flops_per_second > 0 ? CVK_OK : measure_rates(cpu);
    *rates = cpu->rates;
    pthread_mutex_unlock(&cpu->rates_lock);
    return status;
}
