#include "sample.h"

#include <fnmatch.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"

enum { MOST_OFFERS = 1 << 15, MOST_MACROS = 128 };

/* Extended globs. The minor macros follow from the others, or hardly move the register count. */
static const char tile_macros[] = "#define @(TILE_[MN]|WARPGROUPS|WARPS_?|SUMS_?|BLOCKS_PER_SM) *";
static const char minor_macros[] = "#define @(TILE_K|WGMMA_|STAGES|STAGED_BOXES|OTHER_TYPE|FILTER_TYPE)*";

typedef struct {
    sampled_program chosen;
    int64_t spare_registers, order;
} offer;

static offer *offers[MOST_OFFERS];
static int offer_count;

static int compare_texts(const void *a, const void *b) { return strcmp(a, b); }

/* Whether this file has not yet met the two texts together on this architecture. */
static bool is_new(const sampled_program *program, const char *first, const char *second) {
    static void *known;
    char *key;
    if (asprintf(&key, "%s %d %s|%s", program->program.name, program->architecture, first, second) < 0) abort();
    char *const *node = tsearch(key, &known, compare_texts);
    if (!node) abort();
    if (*node == key) return true;
    free(key);
    return false;
}

static int64_t value_of(const cvk_program *program, const char *definition, int64_t otherwise) {
    const char *found = strstr(program->macros, definition);
    return found ? strtoll(found + strlen(definition), NULL, 10) : otherwise;
}

/* What the launch bounds leave a thread beside its share of the tile's sums. */
static int64_t spare_registers(const described_step *seen) {
    const cvk_program *program = &seen->program;
    const int64_t threads = seen->launch.threads, warpgroups = value_of(program, " WARPGROUPS ", 0);
    const int64_t allowed = CVK_REGISTERS_PER_SM / threads / cvk_max(1, value_of(program, " BLOCKS_PER_SM ", 1));
    const int64_t sums = value_of(program, " TILE_M ", 0) * value_of(program, " TILE_N ", 0);
    return cvk_min(allowed, 255) - sums / (warpgroups ? 128 * warpgroups : threads);
}

void sample_offer(const described_step *seen, int architecture) {
    offer made = {{.program = seen->program, .architecture = architecture}, spare_registers(seen), offer_count};
    if (!is_new(&made.chosen, "program", seen->program.macros)) return;
    memcpy(made.chosen.kernel, seen->step->kernel.name, CVK_KERNEL_NAME_BYTES);
    if (offer_count == MOST_OFFERS || !(offers[offer_count] = malloc(sizeof made))) abort();
    *offers[offer_count++] = made;
}

static bool covers_more(const sampled_program *program, sample_size size) {
    char text[CVK_PROGRAM_BYTES], tile[CVK_PROGRAM_BYTES] = "", *rest = text, *end = tile;
    const char *others[MOST_MACROS];
    int count = 0;
    memcpy(text, program->program.macros, program->program.length + 1);
    for (const char *line; count < MOST_MACROS && (line = strsep(&rest, "\n"));) {
        if (size == EACH_PAIR && !fnmatch(tile_macros, line, FNM_EXTMATCH))
            end = stpcpy(end, line);
        else if (fnmatch(minor_macros, line, FNM_EXTMATCH))
            others[count++] = strstr(line, " FIXED_ARGUMENTS ") ? "fixed" : line;
    }
    bool more = is_new(program, tile, value_of(&program->program, " GATHER ", 0) ? "gathered" : "");
    for (int i = 0; i < count; i++)
        for (int j = size == EACH_PAIR ? 0 : i; j <= i; j++) more |= is_new(program, others[i], others[j]);
    return more;
}

static int tightest_first(const void *a, const void *b) {
    const offer *first = *(offer *const *)a, *second = *(offer *const *)b;
    const int64_t spare = first->spare_registers - second->spare_registers;
    return (int)(spare ? spare : first->order - second->order);
}

void sample_choose(sample_size size, void (*visit)(const sampled_program *chosen)) {
    qsort(offers, offer_count, sizeof(offer *), tightest_first);
    for (int i = 0; i < offer_count; i++)
        if (size == EVERY_PROGRAM || covers_more(&offers[i]->chosen, size)) visit(&offers[i]->chosen);
}
