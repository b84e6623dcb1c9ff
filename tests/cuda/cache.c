/* What the kernel cache compiles, and what it finds again. */
#include "cuda/cache.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "described.h"
#include "expect.h"

static cvk_nvrtc nvrtc;
static int (*real_compile)(void *, int, const char *const *);
static int compilations;

static int count_and_compile(void *program, int count, const char *const *options) {
    compilations++;
    return real_compile(program, count, options);
}

static void keep_last(void *program, const described_step *seen) { *(cvk_program *)program = seen->program; }

/* How many compilations a new process would need for the program. */
static int cost_of(const cvk_gpu *gpu, const char *folder, const cvk_program *program) {
    cvk_cache cache = {.nvrtc = &nvrtc, .gpu = gpu, .folder = folder};
    compilations = 0;
    cvk_cache_open(&cache);
    REQUIRE_OK(cvk_cache_build(&cache, program));
    REQUIRE_OK(cvk_cache_build(&cache, program));
    cvk_cache_close(&cache);
    return compilations;
}

static glob_t files_in(const char *folder) {
    char pattern[PATH_MAX];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/kernels/*", folder);
    glob(pattern, 0, NULL, &files);
    return files;
}

static void test_damage(const char *folder, const cvk_program *program) {
    glob_t files = files_in(folder);
    if (!EXPECT(files.gl_pathc == 1, "one file, and no temporary one left")) return;
    FILE *file = fopen(files.gl_pathv[0], "r+b");
    EXPECT(file && !fseek(file, 100, SEEK_SET) && fputs("damage", file) >= 0 && !fclose(file), "the file is changed");
    EXPECT(cost_of(&described_a100, folder, program) == 1, "a damaged file is not used");
    EXPECT(!truncate(files.gl_pathv[0], 3), "the file is cut short");
    EXPECT(cost_of(&described_a100, folder, program) == 1, "a short file is not used");
    EXPECT(cost_of(&described_a100, folder, program) == 0, "and is replaced");
    globfree(&files);
}

static void test_code_in_memory_is_bounded(const char *folder, const cvk_program *first, const cvk_program *second) {
    cvk_cache cache = {.nvrtc = &nvrtc, .gpu = &described_a100, .folder = folder};
    cvk_cache_open(&cache);
    REQUIRE_OK(cvk_cache_build(&cache, first));
    cache.most_code_bytes = cache.code_bytes;
    REQUIRE_OK(cvk_cache_build(&cache, second));
    EXPECT(!cvk_cache_holds(&cache, cvk_cache_key(&cache, first)), "the older one goes");
    EXPECT(cvk_cache_holds(&cache, cvk_cache_key(&cache, second)), "the newer one stays");
    cvk_cache_close(&cache);
}

int main(void) {
    nvrtc = described_nvrtc();
    real_compile = nvrtc.compile;
    nvrtc.compile = count_and_compile;
    static cvk_program program;
    const cvk_problem problem =
        described_problem((described_layer){1, 1, 1, 4, 1, 1, 1, CVK_FORWARD}, CVK_F32, CVK_NHWC);
    described_visit(&described_a100, &problem, false, keep_last, &program);
    char root[] = P_tmpdir "/convkit-XXXXXX", folder[64];
    if (!EXPECT(mkdtemp(root), "a scratch folder")) return test_result();
    snprintf(folder, sizeof folder, "%s/new", root);

    EXPECT(cost_of(&described_a100, folder, &program) == 1, "a cold cache compiles once");
    EXPECT(cost_of(&described_a100, folder, &program) == 0, "a warm one not at all");
    test_damage(folder, &program);
    EXPECT(cost_of(&described_rtx3090, folder, &program) == 1, "the architecture is part of the key");
    nvrtc.minor++;
    EXPECT(cost_of(&described_a100, folder, &program) == 1, "so is the compiler's version");
    const cvk_program plain = program;
    cvk_define(&program, "ANOTHER_MACRO", 1);
    EXPECT(cost_of(&described_a100, folder, &program) == 1, "so are the macros");
    test_code_in_memory_is_bounded(folder, &plain, &program);
    EXPECT(cost_of(&described_a100, "/dev/null/cache", &program) == 1, "a folder that cannot be made is no error");

    cvk_cache cache = {.nvrtc = &nvrtc, .gpu = &described_a100, .folder = folder};
    cvk_cache_open(&cache);
    cvk_program_append(&program, "#error planted\n");
    EXPECT_ERROR(cvk_cache_build(&cache, &program), CVK_FAILED, "planted");
    cvk_cache_close(&cache);

    glob_t files = files_in(folder);
    for (size_t i = 0; i < files.gl_pathc; i++) remove(files.gl_pathv[i]);
    globfree(&files);
    char kernels[PATH_MAX];
    snprintf(kernels, sizeof kernels, "%s/kernels/.bytes", folder);
    remove(kernels);
    snprintf(kernels, sizeof kernels, "%s/kernels", folder);
    EXPECT(!remove(kernels) && !remove(folder) && !remove(root), "nothing else was written");
    return test_result();
}
