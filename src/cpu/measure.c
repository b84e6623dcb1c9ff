/* The clock, and the processor's sustained rates. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/error.h"
#include "core/parallel.h"
#include "cpu/machine.h"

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

typedef struct probe probe;
struct probe {
    const cvk_cpu *cpu;
    double (*spin)(int64_t rounds);
    double (*work)(const probe *self, int64_t thread); /* returns how much it did */
    char *memory;
    int64_t bytes; /* that a thread copies, from the first half of its own memory to the second */
    double *rates; /* of each thread */
};

static double spin(const probe *self, int64_t thread) {
    (void)thread;
    return self->spin(SPIN_ROUNDS);
}

static double copy(const probe *self, int64_t thread) {
    char *mine = self->memory + 2 * thread * self->bytes;
    memcpy(mine + self->bytes, mine, self->bytes);
    return 2 * (double)self->bytes;
}

static void touch(const void *job, cvk_range threads) {
    const probe *self = job;
    memset(self->memory + 2 * threads.begin * self->bytes, 1, 2 * (threads.end - threads.begin) * self->bytes);
}

/* Each thread keeps its own time, so that waiting for a core that another program holds does not count. */
static void time_work(const void *job, cvk_range threads) {
    const probe *self = job;
    for (int64_t thread = threads.begin; thread < threads.end; thread++) {
        const double start = now(), amount = self->work(self, thread);
        self->rates[thread] = amount / (now() - start);
    }
}

/* The best of many short tries, since other programs can only slow one down. */
static double best_rate(probe job, double (*work)(const probe *, int64_t), double seconds) {
    const int32_t threads = job.cpu->threads;
    double rates[CVK_MAX_THREADS], best = 0;
    job.work = work;
    job.rates = rates;
    const double deadline = now() + seconds;
    do {
        cvk_parallel_for(threads, threads, time_work, &job);
        double total = 0;
        for (int32_t thread = 0; thread < threads; thread++) total += rates[thread];
        best = fmax(best, total);
    } while (now() < deadline);
    return best / threads * (double)cvk_min(threads, cvk_usable_processors());
}

/* The copy overflows L2 but not a large L3, which is where a layer's tensors are when it is run repeatedly. */
static cvk_status measure_copying(cvk_cpu *cpu) {
    probe job = {.cpu = cpu, .bytes = cvk_min(2 * cpu->l2_bytes, MAX_COPY_BYTES / cpu->threads)};
    job.memory = malloc(2 * job.bytes * cpu->threads);
    if (!job.memory) return CVK_OUT_OF_MEMORY();
    cvk_parallel_for(cpu->threads, cpu->threads, touch, &job);
    cpu->bytes_per_second = best_rate(job, copy, 0.05);
    free(job.memory);
    return CVK_OK;
}

cvk_status cvk_cpu_rates(cvk_backend *backend, int32_t type, cvk_rates *rates) {
    cvk_cpu *cpu = (cvk_cpu *)backend;
    const bool bytes = cvk_type_bytes(type) == 1;
    const cvk_amx_kernels *amx = cvk_amx_kernels_for(cpu, type);
    const probe products = {.cpu = cpu,
                            .spin = amx     ? amx->spin
                                    : bytes ? cpu->set.bytes->spin
                                            : cvk_cpu_kernels_for(cpu, type)->spin};
    double *flops = &cpu->flops_per_second[bytes ? CVK_I8 : amx ? type : cvk_sum_type(type)];
    pthread_mutex_lock(&cpu->rates_lock);
    const cvk_status status = cpu->bytes_per_second > 0 ? CVK_OK : measure_copying(cpu);
    /* Long enough to outlast a busy spell on a shared host, which would put the floor above real times. */
    if (*flops == 0) *flops = best_rate(products, spin, 0.25);
    *rates = (cvk_rates){*flops, cpu->bytes_per_second};
    pthread_mutex_unlock(&cpu->rates_lock);
    return status;
}
