#include "check/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check/numbers.h"
#include "check/pinning.h"
#include "check/random.h"
#include "check/result.h"

/* Pinning takes milliseconds, which only a large buffer wins back. */
enum { WINDOW_BYTES = 16 << 20, WORTH_PINNING_BYTES = 128 << 20, PARALLEL_WORDS = 1 << 16 };

/* The number after `label` at the start of a line, times `unit`; no limit if the file gives none. */
static uint64_t limit_in_file(const char *path, const char *label, uint64_t unit) {
    FILE *file = fopen(path, "r");
    if (!file) return UINT64_MAX;
    uint64_t number = 0;
    char line[128];
    while (!number && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0) number = strtoull(line + strlen(label), NULL, 10);
    fclose(file);
    return number ? number * unit : UINT64_MAX;
}

static uint64_t free_host_bytes(void) {
    uint64_t machine = limit_in_file("/proc/meminfo", "MemAvailable:", 1024);
    uint64_t container = limit_in_file("/sys/fs/cgroup/memory.max", "", 1);
    return machine < container ? machine : container;
}

void *check_host_alloc(int64_t count, size_t item_bytes, check_result *result) {
    uint64_t bytes = count * item_bytes;
    void *memory = bytes <= WINDOW_BYTES || bytes <= free_host_bytes() ? malloc(bytes) : NULL;
    if (!memory) check_fail(result, "the check needs %" PRIu64 " more bytes of host memory", bytes);
    return memory;
}

static cvk_context_info describe(cvk_context *context) {
    cvk_context_info info = {.size = sizeof info};
    cvk_context_describe(context, &info); /* fails only for NULL, which the first allocation reports */
    return info;
}

bool check_is_gpu(cvk_context *context) { return describe(context).is_gpu; }

uint64_t check_free_bytes(cvk_context *context) {
    return check_is_gpu(context) ? describe(context).memory_bytes : free_host_bytes();
}

bool check_open_window(check_device *device, int64_t largest_bytes) {
    /* Whole words, for the checksum. */
    device->window_bytes = check_divide_up(check_min(largest_bytes, WINDOW_BYTES), 8) * 8;
    device->window = check_host_alloc(device->window_bytes, 1, device->result);
    if (device->window && largest_bytes >= WORTH_PINNING_BYTES && check_is_gpu(device->context))
        device->is_pinned = check_pin(describe(device->context).ordinal, device->window, device->window_bytes);
    return device->window;
}

void check_close_window(check_device *device) {
    if (device->is_pinned) check_unpin(describe(device->context).ordinal, device->window);
    free(device->window);
}

static bool succeeded(const check_device *device, cvk_status status) {
    return status == CVK_OK || check_fail(device->result, "%s", cvk_last_error());
}

bool check_alloc(const check_device *device, uint64_t bytes, uint8_t **memory) {
    void *allocated = NULL;
    if (cvk_alloc(device->context, bytes + CHECK_SLACK_BYTES, &allocated) != CVK_OK)
        return check_fail(device->result, "the check needs %" PRIu64 " more bytes: %s", bytes, cvk_last_error());
    *memory = allocated;
    return true;
}

bool check_poison(const check_device *device, uint8_t *memory, uint64_t bytes) {
    return succeeded(device, cvk_fill(device->context, memory, device->poison, bytes, NULL));
}

bool check_copy(const check_device *device, void *to, const void *from, int64_t bytes) {
    return succeeded(device, cvk_copy(device->context, to, from, bytes, NULL)) &&
           succeeded(device, cvk_wait(device->context, NULL));
}

bool check_download(const check_device *device, const uint8_t *memory, int64_t bytes) {
    return check_copy(device, device->window, memory, bytes);
}

static CHECK_VECTORISED uint64_t sum_words(const uint8_t *words, int64_t position, int64_t count) {
    uint64_t sum = 0, weight = 2 * position + 0x9E3779B97F4A7C15U;
    for (int64_t i = 0; i < count; i++, weight += 2) {
        uint64_t word;
        memcpy(&word, words + i * 8, sizeof word);
        sum += (word ^ word >> 29) * weight;
    }
    return sum;
}

/* The share of the window's first `bytes`, which lie at `position` in their buffer. A change to one word always shows.
 */
static uint64_t window_checksum(const check_device *device, int64_t position, int64_t bytes) {
    int64_t words = check_divide_up(bytes, 8);
    memset(device->window + bytes, 0, words * 8 - bytes);
    uint64_t sum = 0;
#pragma omp parallel for reduction(+ : sum) if (words > PARALLEL_WORDS)
    for (int64_t i = 0; i < words; i += CHECK_PIECE)
        sum += sum_words(device->window + i * 8, position / 8 + i, check_min(CHECK_PIECE, words - i));
    return sum;
}

/* Adjacent elements whose logical indices are evenly spaced. */
typedef struct {
    int64_t index, count;
    uint8_t *host;
} stretch;

static void render_stretch(const check_view *view, const check_source *source, stretch part) {
    double values[CHECK_LONGEST_RUN];
    check_generate(source, part.index, check_run_step(view), part.count, values);
    for (int64_t i = 0; source->zero_point && i < part.count; i++) values[i] += source->zero_point;
    check_encode(view->type, values, part.count, part.host);
}

/* Writes some offsets of a view's buffer to `host`. Short runs that continue each other are made together. */
static void render(const check_device *device, const check_view *view, const check_source *source, check_range offsets,
                   uint8_t *host) {
    int64_t size = view->element_bytes, begin = offsets.first;
    stretch pending = {.host = host};
    for (check_walk run = check_walk_start(view, begin, offsets.end); check_walk_next(&run);) {
        if (run.gap < run.offset)
            memset(host + (run.gap - begin) * size, device->poison, (run.offset - run.gap) * size);
        if (run.gap < run.offset || run.index != pending.index + pending.count * check_run_step(view) ||
            pending.count + run.count > CHECK_LONGEST_RUN) {
            render_stretch(view, source, pending);
            pending = (stretch){.index = run.index, .host = host + (run.offset - begin) * size};
        }
        pending.count += run.count;
    }
    render_stretch(view, source, pending);
}

bool check_upload(const check_device *device, const check_view *view, const check_source *source, uint8_t *memory,
                  uint64_t *checksum) {
    int64_t size = view->element_bytes, window = device->window_bytes / size;
    *checksum = 0;
    for (int64_t begin = 0; begin < view->length; begin += window) {
        int64_t end = check_min(begin + window, view->length);
#pragma omp parallel for if (end - begin > CHECK_PARALLEL)
        for (int64_t piece = begin; piece < end; piece += CHECK_PIECE)
            render(device, view, source, (check_range){piece, check_min(piece + CHECK_PIECE, end)},
                   device->window + (piece - begin) * size);
        *checksum += window_checksum(device, begin * size, (end - begin) * size);
        if (!check_copy(device, memory + begin * size, device->window, (end - begin) * size)) return false;
    }
    return true;
}

bool check_checksum(const check_device *device, const uint8_t *memory, int64_t bytes, uint64_t *checksum) {
    *checksum = 0;
    for (int64_t begin = 0; begin < bytes; begin += device->window_bytes) {
        int64_t count = check_min(device->window_bytes, bytes - begin);
        if (!check_download(device, memory + begin, count)) return false;
        *checksum += window_checksum(device, begin, count);
    }
    return true;
}

bool check_find_change(const check_device *device, const check_view *view, const check_source *source,
                       const uint8_t *memory, int64_t *offset) {
    _Alignas(double) uint8_t expected[CHECK_PIECE * sizeof(double)];
    int64_t size = view->element_bytes;
    for (*offset = 0; *offset < view->length;) {
        int64_t count = check_min(CHECK_PIECE, view->length - *offset);
        render(device, view, source, (check_range){*offset, *offset + count}, expected);
        if (!check_download(device, memory + *offset * size, count * size)) return false;
        for (int64_t i = 0; i < count; i++, ++*offset)
            if (memcmp(expected + i * size, device->window + i * size, size) != 0) return true;
    }
    return true;
}

int64_t check_poisoned_bytes(const check_device *device, const uint8_t *host, int64_t bytes) {
    /* All bytes are equal if each equals the next, which memcmp finds quickly. */
    if (bytes == 0 || (host[0] == device->poison && memcmp(host, host + 1, bytes - 1) == 0)) return bytes;
    int64_t count = 0;
    while (host[count] == device->poison) count++;
    return count;
}

check_result check_fill_random(cvk_context *context, const cvk_problem *problem, check_tensor tensor, uint64_t seed,
                               void *memory) {
    check_result result = {.status = CHECK_OK};
    check_device device = {.context = context, .poison = CHECK_POISON, .result = &result};
    check_shape shape = check_shape_of(problem);
    if (!shape.views[tensor].count) return result;
    check_data data = check_random_data(&shape, seed);
    check_role role = CHECK_A;
    while (shape.tensors[role] != tensor) role++;
    check_source source = role == CHECK_OUT ? check_random_source(&shape, tensor, seed) : data.of[role];
    uint64_t checksum;
    if (!check_view_nests(&shape.views[tensor]))
        check_fail(&result, "cannot fill a tensor whose axes overlap or interleave");
    else if (check_open_window(&device, check_view_bytes(&shape.views[tensor])))
        check_upload(&device, &shape.views[tensor], &source, memory, &checksum);
    check_close_window(&device);
    return result;
}
