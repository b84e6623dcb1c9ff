/* The twin's libnvrtc. It gives a program to the host's C++ compiler, with the twin's device.cuh for the real one.
 *
 * CONVKIT_TWIN_MUTATION="FILE|OLD|NEW" plants a fault: it replaces a text that occurs once in a kernel source. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "image.h"

enum { SUCCESS, OUT_OF_MEMORY, COMPILATION_FAILED = 6 };

/* The library keeps the texts until it destroys the program. */
typedef struct {
    const char *text, *const *headers, *const *names;
    int header_count;
    char folder[sizeof TWIN_FOLDER "/compile-XXXXXX"];
    char log[4096];
    twin_image *image;
} program;

static const char *mutation(void) {
    const char *text = getenv("CONVKIT_TWIN_MUTATION");
    return text ? text : "";
}

/* The library's cache is keyed by the version. This one is like no release's, and changes with the twin's sources, the
 * host's compiler and the mutation. */
int nvrtcVersion(int *major, int *minor) {
    uint32_t hash = TWIN_HASH;
    for (const char *at = mutation(); *at; at++) hash = (hash ^ (unsigned char)*at) * 0x1000193U;
    *major = 13;
    *minor = (int)(hash >> 2 | 1U << 30);
    return SUCCESS;
}

__attribute__((format(printf, 2, 3))) static bool fail(program *unit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(unit->log, sizeof unit->log, format, arguments);
    va_end(arguments);
    return false;
}

static FILE *open_file(program *unit, const char *name, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", unit->folder, name);
    FILE *file = fopen(path, mode);
    if (!file) fail(unit, "cannot open %s", path);
    return file;
}

__attribute__((format(printf, 3, 4))) static bool write_file(program *unit, const char *name, const char *format, ...) {
    FILE *file = open_file(unit, name, "we");
    if (!file) return false;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    return fclose(file) == 0 || fail(unit, "cannot write %s", name);
}

static bool write_mutated_header(program *unit) {
    char name[64], old[256];
    int used = 0, index = 0;
    if (sscanf(mutation(), "%63[^|]|%255[^|]|%n", name, old, &used) != 2 || !used)
        return fail(unit, "CONVKIT_TWIN_MUTATION must be FILE|OLD|NEW");
    while (index < unit->header_count && strcmp(unit->names[index], name) != 0) index++;
    const char *text = index < unit->header_count ? unit->headers[index] : "", *found = strstr(text, old);
    if (!found || strstr(found + 1, old))
        return fail(unit, "CONVKIT_TWIN_MUTATION: %s does not hold '%s' exactly once", name, old);
    return write_file(unit, name, "%.*s%s%s", (int)(found - text), text, mutation() + used, found + strlen(old));
}

static bool write_sources(program *unit, int architecture) {
    for (int i = 0; i < unit->header_count; i++)
        if (strcmp(unit->names[i], "device.cuh") != 0 && !write_file(unit, unit->names[i], "%s", unit->headers[i]))
            return false;
    if (*mutation() && !write_mutated_header(unit)) return false;
    const char *include = strstr(unit->text, "#include");
    char kernel[64];
    if (!include || sscanf(include, "#include \"%63[^.]", kernel) != 1) return fail(unit, "no kernel is included");
    return write_file(unit, "program.cpp",
                      "#define __CUDA_ARCH__ %d0\n#define TWIN_KERNEL cvk_%s\n%s#include \"export.cuh\"\n",
                      architecture, kernel, unit->text);
}

static bool run_compiler(program *unit) {
    static const char include[] = "-I" TWIN_KERNELS, driver[] = TWIN_FOLDER "/libcuda.so.1";
    /* clang-format off */
    static const char *const command[] = {
        TWIN_CXX, "-std=c++17", "-O1", "-w", "-Wfatal-errors", "-pipe", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-exceptions",
        "-fvisibility=hidden", "-fPIC", "-shared", "-nostdinc", "-nostdlib", include, "program.cpp", driver,
        "-o", "program.so", NULL};
    /* clang-format on */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, unit->folder);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    pid_t child;
    int status;
    const int error = posix_spawn(&child, *command, &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error) return fail(unit, "cannot start %s: %s", *command, strerror(error));
    if (waitpid(child, &status, 0) == child && status == 0) return true;
    FILE *log = open_file(unit, "log", "re");
    if (!log) return false;
    unit->log[fread(unit->log, 1, sizeof unit->log - 1, log)] = '\0';
    fclose(log);
    return false;
}

static bool read_image(program *unit) {
    FILE *file = open_file(unit, "program.so", "re");
    if (!file) return false;
    struct stat facts;
    twin_image *image = unit->image = fstat(fileno(file), &facts) ? NULL : malloc(sizeof *image + facts.st_size);
    if (image) *image = (twin_image){TWIN_IMAGE_MARK, facts.st_size};
    const bool whole = image && fread(image + 1, image->bytes, 1, file);
    fclose(file);
    return whole || fail(unit, "cannot read the compiler's output");
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static bool compile(program *unit, int architecture) {
    if (!architecture) return fail(unit, "no option names the architecture");
    if (!mkdtemp(unit->folder)) return fail(unit, "cannot create %s", unit->folder);
    const bool compiled = write_sources(unit, architecture) && run_compiler(unit) && read_image(unit);
    nftw(unit->folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    return compiled;
}

int nvrtcCreateProgram(program **unit, const char *text, const char *name, int header_count, const char *const *headers,
                       const char *const *names) {
    (void)name;
    if (!(*unit = malloc(sizeof **unit))) return OUT_OF_MEMORY;
    **unit = (program){text, headers, names, header_count, .folder = TWIN_FOLDER "/compile-XXXXXX"};
    return SUCCESS;
}

int nvrtcCompileProgram(program *unit, int option_count, const char *const *options) {
    static const char target[] = "-arch=sm_";
    int architecture = 0;
    for (int i = 0; i < option_count; i++)
        if (!strncmp(options[i], target, strlen(target)))
            architecture = (int)strtol(options[i] + strlen(target), NULL, 10);
    return compile(unit, architecture) ? SUCCESS : COMPILATION_FAILED;
}

int nvrtcGetCUBINSize(const program *unit, size_t *bytes) {
    *bytes = sizeof *unit->image + unit->image->bytes;
    return SUCCESS;
}

int nvrtcGetCUBIN(const program *unit, char *to) {
    memcpy(to, unit->image, sizeof *unit->image + unit->image->bytes);
    return SUCCESS;
}

int nvrtcGetProgramLogSize(const program *unit, size_t *bytes) {
    *bytes = strlen(unit->log) + 1;
    return SUCCESS;
}

int nvrtcGetProgramLog(const program *unit, char *to) {
    memcpy(to, unit->log, strlen(unit->log) + 1);
    return SUCCESS;
}

int nvrtcDestroyProgram(program **unit) {
    free((*unit)->image);
    free(*unit);
    *unit = NULL;
    return SUCCESS;
}
