/* The CPU's table of back-end operations. */
#include "cpu/cpu.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/parallel.h"
#include "cpu/methods.h"

static const cvk_cpu_method *const methods[] = {
    &cvk_cpu_contract,
    &cvk_cpu_contract_thin,
    &cvk_cpu_contract_bytes,
    &cvk_cpu_correlate,
    &cvk_cpu_stencil_panels,
    &cvk_cpu_stencil_bands,
    &cvk_cpu_dots,
    &cvk_cpu_rearrange,
    &cvk_cpu_transform,
    &cvk_cpu_fourier,
    &cvk_cpu_unfold,
    &cvk_cpu_unfold_pixels,
    &cvk_cpu_unfold_planes,
    &cvk_cpu_fold,
    &cvk_cpu_winograd,
    &cvk_cpu_contract_staged,
    &cvk_cpu_contract_planes,
    &cvk_cpu_transform_runs,
    &cvk_cpu_slide,
    &cvk_cpu_slide_gradient,
    &cvk_cpu_amx,
    NULL,
};

/* The entries of cvk_kernel.config. */
enum { METHOD, VARIANT };

static void list_kernels(const cvk_backend *backend, const cvk_primitive *primitive, cvk_kernel_sink *sink,
                         void *user) {
    const cvk_cpu *cpu = (const cvk_cpu *)backend;
    for (int32_t index = 0; methods[index]; index++) {
        const cvk_cpu_method *method = methods[index];
        if (method->kind != primitive->kind) continue;
        for (int32_t variant = 0; variant < method->variants; variant++) {
            cvk_kernel kernel = {.config = {[METHOD] = index, [VARIANT] = variant}};
            cvk_cpu_plan plan;
            if (method->plan(cpu, primitive, variant, &kernel, &plan)) sink(user, &kernel);
        }
    }
}

static cvk_status prepare(cvk_backend *backend, cvk_step *step) {
    cvk_cpu_plan head = {.partial_stride = step->partial_stride};
    const int32_t *config = step->kernel.config;
    cvk_kernel again = {0};
    if (!methods[config[METHOD]]->plan((const cvk_cpu *)backend, &step->primitive, config[VARIANT], &again, &head))
        return CVK_FAIL(CVK_UNSUPPORTED, "kernel %s does not accept its step", step->kernel.name);
    cvk_cpu_plan *plan = step->prepared = malloc(sizeof head + head.table_bytes);
    if (!plan) return CVK_OUT_OF_MEMORY();
    *plan = head;
    if (plan->tabulate) plan->tabulate(&step->primitive, plan);
    return CVK_OK;
}

static cvk_status run(cvk_backend *backend, const cvk_step *step, const cvk_operands *operands, void *stream) {
    (void)stream;
    methods[step->kernel.config[METHOD]]->run((const cvk_cpu *)backend, &step->primitive, step->prepared, operands);
    return CVK_OK;
}

static void run_together(cvk_backend *backend, double seconds, void (*runs)(const void *job), const void *job) {
    const cvk_cpu *cpu = (const cvk_cpu *)backend;
    if (cvk_cpu_is_worth_threads(cpu, seconds)) {
        cvk_parallel_region(cpu->threads, runs, job);
    } else {
        runs(job);
    }
}

static cvk_status allocate(cvk_backend *backend, uint64_t bytes, void **memory) {
    (void)backend;
    if (bytes <= PTRDIFF_MAX && posix_memalign(memory, 256, bytes) == 0) return CVK_OK;
    return CVK_FAIL(CVK_NO_MEMORY, "cannot allocate %" PRIu64 " bytes of host memory", bytes);
}

static void release(cvk_backend *backend, void *memory) {
    (void)backend;
    free(memory);
}

static cvk_status copy(cvk_backend *backend, void *to, const void *from, uint64_t bytes, void *stream) {
    (void)backend, (void)stream;
    memmove(to, from, bytes);
    return CVK_OK;
}

static cvk_status fill(cvk_backend *backend, void *to, uint8_t byte, uint64_t bytes, void *stream) {
    (void)backend, (void)stream;
    memset(to, byte, bytes);
    return CVK_OK;
}

/* Every call has finished by the time it returns. */
static cvk_status wait_for(cvk_backend *backend, void *stream) {
    (void)backend, (void)stream;
    return CVK_OK;
}

static void destroy(cvk_backend *backend) {
    pthread_mutex_destroy(&((cvk_cpu *)backend)->rates_lock);
    free(backend);
}

static const cvk_backend_ops ops = {.list_kernels = list_kernels,
                                    .prepare = prepare,
                                    .run = run,
                                    .run_together = run_together,
                                    .alloc = allocate,
                                    .free = release,
                                    .copy = copy,
                                    .fill = fill,
                                    .wait = wait_for,
                                    .time = cvk_cpu_time,
                                    .rates = cvk_cpu_rates,
                                    .destroy = destroy};

cvk_status cvk_cpu_open(const char *instruction_set, int32_t threads, cvk_backend **backend) {
    cvk_cpu *cpu = malloc(sizeof *cpu);
    if (!cpu) return CVK_OUT_OF_MEMORY();
    *cpu = (cvk_cpu){
        .backend = {.ops = &ops,
                    .kernel_version = 1,
                    .contract_types = 1U << CVK_F32 | 1U << CVK_F64 | 1U << CVK_I32 | 1U << CVK_I8 | 1U << CVK_U8,
                    .alignment = 1,
                    .finishes_winograd = true,
                    .fourier_row_terms = 512}};
    const cvk_status status = cvk_cpu_detect(cpu, instruction_set, threads);
    if (status != CVK_OK) {
        free(cpu);
        return status;
    }
    if (cpu->set.amx_bf16) cpu->backend.plain_contract_types = 1U << CVK_BF16;
    pthread_mutex_init(&cpu->rates_lock, NULL);
    *backend = &cpu->backend;
    return CVK_OK;
}
