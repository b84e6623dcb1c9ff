/* Modules, each of which holds one kernel, and launches. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/driver.h"
#include "image.h"

enum { DEFAULT_SHARED_BYTES = 48 * 1024, MOST_BLOCKS_Y_Z = 65535, PARAMETER_BYTES = 4096, PARAMETER_ALIGNMENT = 64 };

/* It serves as its function's handle too. */
typedef struct {
    void *library;
    const twin_kernel *kernel;
    int most_shared_bytes;
} loaded_module;

static cu_result open_image(const twin_image *image, void **library) {
    char path[] = TWIN_FOLDER "/module-XXXXXX";
    const int file = mkstemp(path);
    if (file < 0) return TWIN_FAIL(CU_INVALID_IMAGE, "cannot create %s", path);
    const bool written = write(file, image + 1, image->bytes) == (ssize_t)image->bytes;
    close(file);
    *library = written ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    return *library ? 0 : TWIN_FAIL(CU_INVALID_IMAGE, "%s", written ? dlerror() : "cannot write the module");
}

cu_result cuModuleLoadData(void **module, const void *image) {
    TWIN_TRY(twin_permit_unsafe_call());
    if (strcmp(image, TWIN_IMAGE_MARK) != 0)
        return TWIN_FAIL(CU_INVALID_IMAGE, "the twin's compiler did not make this");
    loaded_module opened = {.most_shared_bytes = DEFAULT_SHARED_BYTES};
    TWIN_TRY(open_image(image, &opened.library));
    if (!(*module = malloc(sizeof opened))) {
        dlclose(opened.library);
        return TWIN_OUT_OF_MEMORY();
    }
    memcpy(*module, &opened, sizeof opened);
    return 0;
}

cu_result cuModuleUnload(void *module) {
    TWIN_TRY(twin_require_no_capture());
    dlclose(((loaded_module *)module)->library);
    free(module);
    return 0;
}

cu_result cuModuleGetFunction(void **function, void *module, const char *name) {
    loaded_module *loaded = *function = module;
    const twin_kernel *kernel = dlsym(loaded->library, name);
    if (!kernel) return TWIN_FAIL(CU_NOT_FOUND, "the module has no kernel %s", name);
    TWIN_REQUIRE(kernel->architecture == twin_current_card().architecture, "%s is for sm_%d", name,
                 kernel->architecture);
    loaded->kernel = kernel;
    return 0;
}

cu_result cuFuncSetAttribute(void *function, int attribute, int value) {
    TWIN_REQUIRE(attribute == CU_FUNCTION_MAX_DYNAMIC_SHARED, "the twin lacks the function attribute %d", attribute);
    TWIN_REQUIRE(value >= 0 && value <= twin_shared_per_block(twin_current_card()),
                 "a block cannot have %d bytes of shared memory", value);
    ((loaded_module *)function)->most_shared_bytes = value;
    return 0;
}

static cu_result read_cluster(const cu_launch_config *config, twin_grid *grid) {
    const unsigned *sides = (const unsigned[]){1, 1, 1};
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const cu_launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_OVERLAP) continue; /* a permission, which the twin does not use */
        TWIN_REQUIRE(attribute->id == CU_LAUNCH_CLUSTER_SIZE, "the twin lacks the launch attribute %d", attribute->id);
        TWIN_REQUIRE(grid->kernel->architecture >= 90, "sm_%d has no clusters", grid->kernel->architecture);
        sides = attribute->cluster;
    }
    uint64_t blocks = 1;
    for (int axis = 0; axis < 3; axis++) {
        TWIN_REQUIRE(sides[axis] && config->grid[axis] % sides[axis] == 0, "the cluster does not divide the grid");
        TWIN_REQUIRE((blocks *= sides[axis]) <= TWIN_MOST_CLUSTER_BLOCKS, "the cluster has too many blocks");
        grid->cluster[axis] = (int)sides[axis];
    }
    return 0;
}

static cu_result read_config(const cu_launch_config *config, const loaded_module *function, twin_grid *grid) {
    const unsigned threads = config->block[0];
    TWIN_REQUIRE(config->block[1] == 1 && config->block[2] == 1, "the twin's blocks have one axis");
    TWIN_REQUIRE(threads && threads <= TWIN_MOST_THREADS && (int)threads <= function->kernel->most_threads,
                 "%u threads are outside the kernel's launch bounds", threads);
    TWIN_REQUIRE(config->shared_bytes <= (unsigned)function->most_shared_bytes,
                 "%u bytes of shared memory are over the kernel's %d", config->shared_bytes,
                 function->most_shared_bytes);
    *grid = (twin_grid){.kernel = function->kernel,
                        .threads = (int)threads,
                        .shared_bytes = (int)config->shared_bytes,
                        .is_allocated = twin_is_allocated};
    for (int axis = 0; axis < 3; axis++) {
        TWIN_REQUIRE(config->grid[axis] && config->grid[axis] <= (axis ? MOST_BLOCKS_Y_Z : INT32_MAX),
                     "a grid cannot have %u blocks on axis %d", config->grid[axis], axis);
        grid->blocks[axis] = (int)config->grid[axis];
    }
    return read_cluster(config, grid);
}

/* A graph keeps a copy, so it holds no pointer to itself. */
typedef struct {
    twin_grid grid;
    int offsets[TWIN_MOST_PARAMETERS];
    char parameters[PARAMETER_BYTES];
} queued_launch;

static cu_result run(const void *data) {
    const queued_launch *launch = data;
    TWIN_TRY(twin_count_launch());
    _Alignas(PARAMETER_ALIGNMENT) char aligned[PARAMETER_BYTES];
    void *parameters[TWIN_MOST_PARAMETERS];
    memcpy(aligned, launch->parameters, sizeof aligned);
    for (int i = 0; i < TWIN_MOST_PARAMETERS; i++) parameters[i] = aligned + launch->offsets[i];
    twin_grid grid = launch->grid;
    grid.parameters = parameters;
    const char *failure = twin_run_grid(&grid);
    return failure ? TWIN_FAIL(CU_LAUNCH_FAILED, "%s", failure) : 0;
}

cu_result cuLaunchKernelEx(const cu_launch_config *config, void *function, void **parameters, void **extra) {
    queued_launch launch = {0};
    TWIN_REQUIRE(!extra, "the twin takes parameters one by one");
    TWIN_TRY(read_config(config, function, &launch.grid));
    const int *sizes = launch.grid.kernel->parameter_bytes;
    for (int i = 0, used = 0; i < TWIN_MOST_PARAMETERS && sizes[i]; i++) {
        TWIN_REQUIRE(used + sizes[i] <= PARAMETER_BYTES, "the parameters take over %d bytes", PARAMETER_BYTES);
        memcpy(launch.parameters + used, parameters[i], sizes[i]);
        launch.offsets[i] = used;
        used += (sizes[i] + PARAMETER_ALIGNMENT - 1) / PARAMETER_ALIGNMENT * PARAMETER_ALIGNMENT;
    }
    return twin_enqueue(config->stream, run, &launch, sizeof launch);
}
