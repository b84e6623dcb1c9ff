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
}

static void test_rates(cvk_backend *backend) {
    cvk_rates rates[CVK_I32 + 1];
    for (int32_t type = CVK_F32; type <= CVK_I32; type++) {
        REQUIRE_OK(backend->ops->rates(backend, type, &rates[type]));
        const double flops = rates[type].flops_per_second, bytes = rates[type].bytes_per_second;
        EXPECT(flops > 1e7 && flops < 1e12 && bytes > 1e7 && bytes < 1e12, "type %d: %g, %g", type, flops, bytes);
    }
    for (int32_t type = CVK_F32; type <= CVK_I32; type++)
        EXPECT(rates[type].flops_per_second ==
                   rates[cvk_type_bytes(type) == 1 ? CVK_I8 : cvk_sum_type(type)].flops_per_second,
               "type %d measured twice", type);
}

static cvk_cpu *open_server(void) {
    cvk_cpu *cpu = open_set(SET_COUNT - 1, 16);
    cpu->l1_bytes = 48 << 10;
    cpu->l2_bytes = 2 << 20;
    return cpu;
}

static cvk_conv pointwise(int64_t pixels, int64_t c, int64_t k) {
    const cvk_view view = {.place.type = CVK_F32, .channel = 1};
    return (cvk_conv){.groups = 1,
                      .n = 1,
                      .c = c,
                      .k = k,
                      .input = {1, 1, pixels},
                      .output = {1, 1, pixels},
                      .taps = {1, 1, 1},
                      .stride = {1, 1, 1},
                      .dilation = {1, 1, 1},
                      .upsample = {1, 1, 1},
                      .in = view,
                      .filter = view,
                      .out = view};
}

/* Sixteen threads all get work. They divide the filter where that is the larger, and else the pixels. */
static void test_partition(void) {
    static const struct {
        int64_t pixels, c, k;
        bool divides_filter;
    } rows[] = {{49, 2048, 512, true}, {49, 512, 2048, true}, {3136, 256, 64, false}, {50176, 64, 256, false}};
    cvk_cpu *cpu = open_server();
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        const cvk_primitive product = {.kind = CVK_CONTRACT, .conv = pointwise(rows[i].pixels, rows[i].c, rows[i].k)};
        cvk_cpu_plan plan;
        if (!EXPECT(cvk_cpu_contract.plan(cpu, &product, 0, &(cvk_kernel){0}, &plan), "row %d", i)) continue;
        const int64_t blocks = plan.sweep.blocks, ranges = plan.sweep.panel_ranges;
        EXPECT(plan.sweep.threads == 16 && blocks * ranges % 16 == 0 && (ranges > blocks) == rows[i].divides_filter,
               "row %d: %d blocks by %d ranges", i, (int)blocks, (int)ranges);
    }
    close_set(cpu);
}

/* Sixteen threads all get work. They divide the pixels where the gradient is small, and else the gradient. */
static void test_gradient_partition(void) {
    static const struct {
        int64_t pixels, c, k;
        bool splits;
    } rows[] = {{784, 4608, 512, false}, {784, 512, 2048, false}, {50176, 64, 64, true}, {200704, 147, 64, true}};
    cvk_cpu *cpu = open_server();
    for (int i = 0; i < CVK_COUNT(rows); i++) {
        const cvk_primitive product = {.kind = CVK_CORRELATE, .conv = pointwise(rows[i].pixels, rows[i].c, rows[i].k)};
        cvk_correlation best = {0};
        double shortest = INFINITY;
        for (int32_t variant = 0; variant < cvk_cpu_correlate.variants; variant++) {
            cvk_kernel kernel = {0};
            cvk_cpu_plan plan;
            if (!cvk_cpu_correlate.plan(cpu, &product, variant, &kernel, &plan)) continue;
            const double seconds = kernel.seconds + cvk_cpu_partials_seconds(cpu, &product.conv, kernel.partials);
            if (seconds < shortest) best = plan.correlation;
            shortest = fmin(shortest, seconds);
        }
        const int64_t items = best.splits * best.row_ranges * best.panel_ranges;
        EXPECT(best.threads == 16 && items % 16 == 0 && best.splits == (rows[i].splits ? 16 : 1),
               "row %d: %d items in %d splits", i, (int)items, (int)best.splits);
    }
    close_set(cpu);
}

/* Even a gradient so large that dividing it would be quicker. */
static void test_atomic_partition(void) {
    cvk_cpu *cpu = open_server();
    const cvk_primitive product = {.kind = CVK_CORRELATE, .accumulates = true, .conv = pointwise(784, 4608, 512)};
    int offered = 0;
    for (int32_t variant = 0; variant < cvk_cpu_correlate.variants; variant++) {
        cvk_kernel kernel = {0};
        cvk_cpu_plan plan;
        if (!cvk_cpu_correlate.plan(cpu, &product, variant, &kernel, &plan)) continue;
        EXPECT(plan.correlation.splits > 1 && kernel.partials <= 1 && strstr(kernel.name, "atomic"), "%s", kernel.name);
        offered++;
    }
    EXPECT(offered > 0, "no kernel has atomics");
    close_set(cpu);
}

/* With one pixel, as a transformed image may have, the threads divide the groups. */
static void test_many_groups(void) {
    cvk_cpu *cpu = open_server();
    cvk_primitive product = {.kind = CVK_CONTRACT, .conv = pointwise(1, 8, 8)};
    product.conv.groups = 100000;
    cvk_cpu_plan plan;
    if (EXPECT(cvk_cpu_contract.plan(cpu, &product, 0, &(cvk_kernel){0}, &plan), "contract"))
        EXPECT(plan.sweep.threads == 16 && plan.sweep.panel_ranges == 16, "%d ranges", (int)plan.sweep.panel_ranges);
    product.kind = CVK_CORRELATE;
    if (EXPECT(cvk_cpu_correlate.plan(cpu, &product, 0, &(cvk_kernel){0}, &plan), "correlate"))
        EXPECT(plan.correlation.threads == 16 && plan.correlation.group_ranges >= 16, "%d ranges",
               (int)plan.correlation.group_ranges);
    close_set(cpu);
}

/* `tabulated` gets the same kernels, and none asks for a table. */
static void test_tables(void) {
    cvk_cpu *cpu = open_server();
    for (int i = 0; i < 3; i++) {
        cvk_primitive product = {
            .kind = i ? CVK_CORRELATE : CVK_CONTRACT, .accumulates = i == 2, .conv = pointwise(50, 20, 30)};
        const kernel_list plain = list_kernels(cpu, &product);
        product.tabulated = true;
        const kernel_list listed = list_kernels(cpu, &product);
        if (!EXPECT(plain.count > 0 && listed.count == plain.count, "%d and %d kernels", plain.count, listed.count))
            continue;
        for (int j = 0; j < plain.count; j++)
            EXPECT(strcmp(plain.kernels[j].name, listed.kernels[j].name) == 0 && !listed.kernels[j].table_bytes, "%s",
                   listed.kernels[j].name);
    }
    close_set(cpu);
}

/* Listing them one by one would never end. */
static void test_countless_phases(void) {
    cvk_cpu *cpu = open_server();
    cvk_primitive primitive = {.conv = pointwise(2, 3, 3)};
    primitive.conv.in.axis[CVK_W] = 1;
    primitive.conv.upsample[CVK_W] = 1LL << 48;
    primitive.conv.output[CVK_W] = (1LL << 48) + 1;
    for (int i = 0; i < 2; i++) {
        primitive.kind = i ? CVK_STENCIL : CVK_CONTRACT;
        const kernel_list list = list_kernels(cpu, &primitive);
        EXPECT(list.count > 0, "kind %d", i);
        for (const cvk_kernel *kernel = list.kernels; kernel < list.kernels + list.count; kernel++)
            EXPECT(isfinite(kernel->seconds) && kernel->seconds > 1 && !kernel->scratch_bytes, "%s", kernel->name);
    }
    close_set(cpu);
}

int main(void) {
    test_open();
    cvk_cpu *cpu = open_set(0, 1);
    test_memory(&cpu->backend);
    test_clock(&cpu->backend);
    test_rates(&cpu->backend);
    close_set(cpu);
    test_partition();
    test_gradient_partition();
    test_atomic_partition();
    test_many_groups();
    test_tables();
    test_countless_phases();
    return test_result();
}
