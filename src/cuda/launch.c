/* From a chosen step to a launch: compiling, encoding tensor maps, and filling in each run's addresses. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/parallel.h"
#include "core/types.h"
#include "cuda/backend.h"
#include "cuda/choice/choice.h"
#include "cuda/clock.h"

typedef struct {
    uint64_t key;
    const cvk_step *step;
    bool failed;
} wanted_program;

static int by_key(const void *a, const void *b) {
    const uint64_t first = ((const wanted_program *)a)->key, second = ((const wanted_program *)b)->key;
    return (first > second) - (first < second);
}

static void program_of(const cvk_cuda *cuda, const cvk_step *step, cvk_program *program) {
    cvk_launch unused;
    cvk_gpu_configure(&cuda->gpu, step, program, &unused);
}

/* Lists each program that the cache lacks, once. */
static int64_t find_missing(cvk_cuda *cuda, int64_t count, const cvk_step *steps, wanted_program *missing) {
    int64_t found = 0, distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        cvk_program program;
        program_of(cuda, &steps[i], &program);
        missing[found] = (wanted_program){.key = cvk_cache_key(&cuda->cache, &program), .step = &steps[i]};
        found += !cvk_cache_holds(&cuda->cache, missing[found].key);
    }
    qsort(missing, found, sizeof *missing, by_key);
    for (int64_t i = 0; i < found; i++)
        if (!distinct || missing[i].key != missing[distinct - 1].key) missing[distinct++] = missing[i];
    return distinct;
}

static cvk_status build(cvk_cuda *cuda, const cvk_step *step) {
    cvk_program program;
    program_of(cuda, step, &program);
    return cvk_cache_build(&cuda->cache, &program);
}

typedef struct {
    cvk_cuda *cuda;
    wanted_program *programs;
    int64_t count;
    atomic_int_fast64_t *next;
} build_queue;

/* Compile times vary, so threads take programs as they come free and not by their share. */
static void build_until_none_left(const void *job, cvk_range share) {
    (void)share;
    const build_queue *queue = job;
    for (int64_t i; (i = atomic_fetch_add(queue->next, 1)) < queue->count;)
        queue->programs[i].failed = build(queue->cuda, queue->programs[i].step) != CVK_OK;
}

cvk_status cvk_cuda_compile(cvk_backend *backend, int64_t count, const cvk_step *steps) {
    cvk_cuda *cuda = (cvk_cuda *)backend;
    wanted_program *missing = malloc(count * sizeof *missing);
    if (!missing) return CVK_OUT_OF_MEMORY();
    const int64_t distinct = find_missing(cuda, count, steps, missing);
    atomic_int_fast64_t next = 0;
    const build_queue queue = {cuda, missing, distinct, &next};
    if (distinct) cvk_parallel_for(backend->info.threads, distinct, build_until_none_left, &queue);

    /* A failure's message stays with its thread, so this one repeats the first. */
    cvk_status status = CVK_OK;
    for (int64_t i = 0; status == CVK_OK && i < distinct; i++)
        if (missing[i].failed) status = build(cuda, missing[i].step);
    free(missing);
    return status;
}

typedef struct {
    cvk_cached *kernel;
    cvk_launch launch;
    cu_tensor_map maps[CVK_MAPS];
} prepared_launch;

static cvk_status encode_map(const cvk_driver *driver, const cvk_map_layout *layout, int promotion, cu_tensor_map *to) {
    _Alignas(128) cu_tensor_map map;
    void *placeholder = &map; /* any aligned address: each run replaces it */
    const int64_t bytes = cvk_type_bytes(layout->type), row_bytes = layout->box[0] * bytes;
    /* As tf32, TMA rounds what it loads. */
    const int type = layout->type == CVK_TF32 ? CU_MAP_TFLOAT32
                     : bytes == 4             ? CU_MAP_UINT32
                     : bytes == 2             ? CU_MAP_UINT16
                                              : CU_MAP_UINT8;
    const int swizzle = layout->unswizzled ? 0
                        : row_bytes == 128 ? CU_MAP_SWIZZLE_128
                        : row_bytes == 64  ? CU_MAP_SWIZZLE_64
                                           : CU_MAP_SWIZZLE_32;
    if (layout->im2col)
        CVK_TRY(CVK_CU(driver, cuTensorMapEncodeIm2col, &map, type, layout->rank, placeholder, layout->sizes,
                       layout->strides, layout->lower, layout->upper, layout->box[0], layout->box[1], layout->steps, 0,
                       swizzle, promotion, 0));
    else
        CVK_TRY(CVK_CU(driver, cuTensorMapEncodeTiled, &map, type, layout->rank, placeholder, layout->sizes,
                       layout->strides, layout->box, layout->steps, 0, swizzle, promotion, 0));
    *to = map;
    return CVK_OK;
}

static cvk_status prepare(cvk_cuda *cuda, const cvk_step *step, prepared_launch *prepared) {
    cvk_program program;
    cvk_gpu_configure(&cuda->gpu, step, &program, &prepared->launch);
    for (int i = 0; i < CVK_MAPS; i++)
        if (prepared->launch.maps[i].rank)
            CVK_TRY(encode_map(&cuda->driver, &prepared->launch.maps[i],
                               i >= CVK_MAP_RESULT ? CU_MAP_NO_PROMOTION : CU_MAP_PROMOTE_128, &prepared->maps[i]));
    return cvk_cache_load(&cuda->cache, &program, &prepared->kernel);
}

static void release(void *prepared) { cvk_cache_release(((prepared_launch *)prepared)->kernel); }

cvk_status cvk_cuda_prepare(cvk_backend *backend, cvk_step *step) {
    cvk_cuda *cuda = (cvk_cuda *)backend;
    if (!(step->prepared = calloc(1, sizeof(prepared_launch)))) return CVK_OUT_OF_MEMORY();
    step->release = release;
    CVK_TRY(cvk_cuda_enter(cuda));
    return cvk_cuda_leave(cuda, prepare(cuda, step, step->prepared));
}

static cvk_finish finish_of(const cvk_primitive *primitive, const cvk_epilogue_args *given) {
    cvk_finish finish = {given->bias,
                         given->channel_scales,
                         given->residual,
                         given->filter_sums,
                         .x_zero_point = given->x_zero_point,
                         .y_zero_point = given->y_zero_point};
    const cvk_epilogue *epilogue = cvk_epilogue_of(primitive);
    if (!epilogue) return finish;
    finish.channels = epilogue->channels;
    if ((primitive->kind == CVK_REARRANGE ? primitive->move.to : primitive->conv.out.place).type == CVK_F64)
        finish.wide_scalars = (cvk_wide_scalars){
            given->scale, given->residual_scale, given->output_scale, {epilogue->clamp[0], epilogue->clamp[1]}};
    else
        finish.scalars = (cvk_scalars){(float)given->scale,
                                       (float)given->residual_scale,
                                       (float)given->output_scale,
                                       {(float)epilogue->clamp[0], (float)epilogue->clamp[1]}};
    return finish;
}

static cvk_status run(const cvk_driver *driver, const cvk_step *step, const cvk_operands *operands, void *stream) {
    const prepared_launch *prepared = step->prepared;
    const cvk_launch *launch = &prepared->launch;
    cvk_kernel_arguments arguments = launch->arguments;
    arguments.addresses = (cvk_addresses){operands->a, operands->b, operands->result, operands->table,
                                          finish_of(&step->primitive, &operands->epilogue)};

    _Alignas(128) cu_tensor_map maps[CVK_MAPS];
    char *const tensors[CVK_MAPS] = {(char *)operands->a, (char *)operands->b, operands->result,
                                     (char *)operands->epilogue.residual};
    memcpy(maps, prepared->maps, sizeof maps);
    for (int i = 0; i < CVK_MAPS; i++)
        if (launch->maps[i].rank)
            CVK_TRY(CVK_CU(driver, cuTensorMapReplaceAddress, &maps[i], tensors[i] + launch->maps[i].offset));

    cu_launch_attribute attributes[] = {{.id = CU_LAUNCH_CLUSTER_SIZE, .cluster = {1, launch->cluster, 1}},
                                        {.id = CU_LAUNCH_OVERLAP, .allowed = true}};
    const cu_launch_config config = {
        .grid = {launch->blocks[0], launch->blocks[1], 1},
        .block = {launch->threads, 1, 1},
        .shared_bytes = launch->shared_bytes,
        .stream = stream,
        .attributes = attributes + (launch->cluster <= 1),
        .attribute_count = (launch->cluster > 1) + launch->starts_early,
    };
    void *parameters[] = {maps, &arguments};
    /* A stream of the caller's may be capturing a graph, and may be gone by the time that there is reason to wait. */
    if (stream && !prepared->kernel->is_pinned && !cvk_is_timing_stream(stream)) prepared->kernel->is_pinned = true;
    return CVK_CU(driver, cuLaunchKernelEx, &config, prepared->kernel->function, parameters + !launch->takes_maps,
                  NULL);
}

cvk_status cvk_cuda_run(cvk_backend *backend, const cvk_step *step, const cvk_operands *operands, void *stream) {
    const cvk_cuda *cuda = (cvk_cuda *)backend;
    CVK_TRY(cvk_cuda_enter(cuda));
    return cvk_cuda_leave(cuda, run(&cuda->driver, step, operands, stream));
}
