/* Opening the back end, its memory, its clock, and how it shares out work. */
#include <math.h>

#include "cpu/cpu.h"
#include "cpu/methods.h"
#include "expect.h"
#include "support.h"

static void test_open(void) {
    cvk_backend *backend;
    EXPECT_ERROR(cvk_cpu_open("sse9", 1, &backend), CVK_INVALID, "cpu:sse9");
    EXPECT_ERROR(cvk_cpu_open(NULL, -1, &backend), CVK_INVALID, "threads is -1");
    EXPECT_ERROR(cvk_cpu_open(NULL, 100000, &backend), CVK_INVALID, "1024");

    const char *best = "";
    for (int set = 0; set < SET_COUNT - 1; set++) {
        cvk_cpu *cpu = open_set(set, 3);
        if (!cpu) continue;
        const cvk_context_info *info = &cpu->backend.info;
        best = set_names[set];
        EXPECT(strncmp(info->device, "cpu:", 4) == 0 && strcmp(info->device + 4, best) == 0, "%s", info->device);
        EXPECT(info->threads == 3 && *info->model && info->memory_bytes && info->l2_bytes && !info->is_gpu, "%s", best);
        close_set(cpu);
    }
    REQUIRE_OK(cvk_cpu_open(NULL, 0, &backend));
    EXPECT(strcmp(backend->info.device + 4, best) == 0 && backend->info.threads > 0, "%s", backend->info.device);
    backend->ops->destroy(backend);
}

static void test_memory(cvk_backend *backend) {
    void *memory;
    char bytes[4] = "abc";
    EXPECT_ERROR(backend->ops->alloc(backend, UINT64_MAX, &memory), CVK_NO_MEMORY, "18446744073709551615 bytes");
    REQUIRE_OK(backend->ops->alloc(backend, 3, &memory));
    REQUIRE_OK(backend->ops->fill(backend, memory, 'x', 3, NULL));
    REQUIRE_OK(backend->ops->copy(backend, bytes, memory, 2, NULL));
    REQUIRE_OK(backend->ops->wait(backend, NULL));
    EXPECT((uintptr_t)memory % 256 == 0 && strcmp(bytes, "xxc") == 0, "%p, %s", memory, bytes);
    backend->ops->free(backend, memory);
}

static char calls[16];

/* Notes the call as a letter, and takes 2 ms in the job whose letters are capitals. */
static cvk_status note_call(void *user, int32_t buffer_set, void *stream) {
    (void)stream;
    const char *letters = user;
    calls[strlen(calls)] = letters[buffer_set];
    if (*letters == 'A') nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    return *letters == '!' ? CVK_FAILED : CVK_OK;
}

static void test_clock(cvk_backend *backend) {
    const cvk_timing quick = {.launch = note_call, .user = "abc", .buffer_sets = 3};
    const cvk_timing slow = {.launch = note_call, .user = "A"}, failing = {.launch = note_call, .user = "!"};
    double seconds[4];
    REQUIRE_OK(backend->ops->time(backend, 2, (cvk_batch[]){{&quick, 2}, {&slow, 2}}, 2, seconds));
    EXPECT(strcmp(calls, "abAAcaAA") == 0, "%s", calls);
    EXPECT(seconds[0] >= 0 && seconds[2] >= 4e-3 && seconds[3] >= 4e-3, "%g, %g", seconds[2], seconds[3]);
    EXPECT(backend->ops->time(backend, 1, &(cvk_batch){&failing, 1}, 1, seconds) == CVK_FAILED, "a failed launch");

    cvk_rates first, second;
    REQUIRE_OK(backend->ops->rates(backend, CVK_F32, &first));
    REQUIRE_OK(backend->ops->rates(backend, CVK_F16, &second));
    EXPECT(first.flops_per_second > 1e7 && first.flops_per_second < 1e12, "%g", first.flops_per_second);
    EXPECT(first.bytes_per_second > 1e7 && first.bytes_per_second < 1e12, "%g", first.bytes_per_second);
    EXPECT(first.flops_per_second == second.flops_per_second, "measured twice");
}

/* Sixteen threads all get work. They divide the filter where that is the larger, and else the pixels. */
static void test_partition(void) {
    static const struct {
        int64_t pixels, c, k;
        bool divides_filter;
    } rows[] = {{49, 2048, 512, true}, {49, 512, 2048, true}, {3136, 256, 64, false}, {50176, 64, 256, false}};
    cvk_cpu *cpu = open_set(SET_COUNT - 1, 16);
    cpu->l1_bytes = 48 << 10;
    cpu->l2_bytes = 2 << 20;
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        const cvk_view view = {.place.type = CVK_F32, .channel = 1};
        const cvk_primitive product = {.kind = CVK_CONTRACT,
                                       .conv = {.groups = 1,
                                                .n = 1,
                                                .c = rows[i].c,
                                                .k = rows[i].k,
                                                .stride = {1, 1, 1},
                                                .in = view,
                                                .filter = view,
                                                .out = view,
                                                .upsample = {1, 1, 1},
                                                .output = {1, 1, rows[i].pixels},
                                                .taps = {1, 1, 1}}};
        cvk_cpu_plan plan;
        if (!EXPECT(cvk_cpu_contract.plan(cpu, &product, 0, &(cvk_kernel){0}, &plan), "row %d", i)) continue;
        const int64_t blocks = plan.sweep.blocks, ranges = plan.sweep.panel_ranges;
        EXPECT(plan.sweep.threads == 16 && blocks * ranges % 16 == 0 && (ranges > blocks) == rows[i].divides_filter,
               "row %d: %d blocks by %d ranges", i, (int)blocks, (int)ranges);
    }
    close_set(cpu);
}

int main(void) {
    test_open();
    cvk_cpu *cpu = open_set(0, 1);
    test_memory(&cpu->backend);
    test_clock(&cpu->backend);
    close_set(cpu);
    test_partition();
    return test_result();
}
