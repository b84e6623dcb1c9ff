#include "cpu/machine.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/parallel.h"

#ifdef CVK_X86_KERNELS
#include <cpuid.h>
#include <sys/syscall.h>

/* Linux lends the tile registers only to a process that asks. It refuses if a signal stack is too small for them. */
static bool may_use_amx(void) {
    enum { AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24, AMX_INT8 = 1 << 25, ALL = AMX_BF16 | AMX_TILE | AMX_INT8 };
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (edx & ALL) == ALL &&
           __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512bf16") &&
           syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}
#endif

typedef struct {
    const char *name;
    cvk_kernel_set kernels; /* zero if this processor cannot run them */
} instruction_set_row;

static cvk_status choose_kernels(cvk_cpu *cpu, const char *name) {
    instruction_set_row sets[] = {{.name = "avx512"},
                                  {.name = "avx2"},
                                  {"portable",
                                   {&cvk_kernels_portable_f32, &cvk_kernels_portable_f64, &cvk_kernels_portable_i32,
                                    .bytes = &cvk_bytes_portable}}};
#ifdef CVK_X86_KERNELS
    unsigned eax, ebx, ecx, edx;
    const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
    const bool vex_vnni = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & bit_AVXVNNI;
    const cvk_byte_kernels *bytes = vex_vnni ? &cvk_bytes_avx2_vnni : &cvk_bytes_avx2;
    /* Every processor with AVX-512 has AVX2. */
    const cvk_byte_kernels *wide_bytes = __builtin_cpu_supports("avx512vnni") ? &cvk_bytes_avx512_vnni : bytes;
    if (__builtin_cpu_supports("avx512f"))
        sets[0].kernels = (cvk_kernel_set){&cvk_kernels_avx512_f32, &cvk_kernels_avx512_f64, &cvk_kernels_avx512_i32,
                                           .bytes = wide_bytes};
    if (sets[0].kernels.f32 && may_use_amx()) {
        sets[0].kernels.amx_bf16 = &cvk_amx_bf16;
        sets[0].kernels.amx_bytes = &cvk_amx_bytes;
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && f16c)
        sets[1].kernels =
            (cvk_kernel_set){&cvk_kernels_avx2_f32, &cvk_kernels_avx2_f64, &cvk_kernels_avx2_i32, .bytes = bytes};
#endif
    for (const instruction_set_row *set = sets; set < sets + CVK_COUNT(sets); set++) {
        if (name ? strcmp(name, set->name) != 0 : !set->kernels.f32) continue;
        cpu->set = set->kernels;
        return set->kernels.f32 ? CVK_OK
                                : CVK_FAIL(CVK_NO_DEVICE, "device cpu:%s: this processor lacks %s", name, name);
    }
    return CVK_FAIL(CVK_INVALID, "device cpu:%s: the instruction sets are portable, avx2 and avx512", name);
}

static void read_model(cvk_cpu *cpu) {
    snprintf(cpu->model, sizeof cpu->model, "unknown processor");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file) return;
    char line[256];
    while (fgets(line, sizeof line, file) && sscanf(line, "model name : %63[^\n]", cpu->model) != 1) continue;
    fclose(file);
}

static void read_caches(cvk_cpu *cpu) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
    cpu->l1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    cpu->l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    if (cpu->l1_bytes <= 0) cpu->l1_bytes = 32 << 10;
    if (cpu->l2_bytes <= 0) cpu->l2_bytes = 512 << 10;
}

cvk_status cvk_cpu_detect(cvk_cpu *cpu, const char *instruction_set, int32_t threads) {
    if (threads < 0 || threads > CVK_MAX_THREADS)
        return CVK_FAIL(CVK_INVALID, "threads is %d, and must be from 0 to %d", threads, CVK_MAX_THREADS);
    CVK_TRY(choose_kernels(cpu, instruction_set));
    cpu->threads = threads ? threads : cvk_default_threads();
    snprintf(cpu->device, sizeof cpu->device, "cpu:%s", cpu->set.f32->name);
    read_model(cpu);
    read_caches(cpu);
    cpu->backend.info = (cvk_context_info){
        .size = sizeof(cvk_context_info),
        .threads = cpu->threads,
        .device = cpu->device,
        .model = cpu->model,
        .driver = "",
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .l2_bytes = (uint64_t)cpu->l2_bytes,
    };
    return CVK_OK;
}
