/* The input as a results file, compared with itself, where nothing may have changed, and with its first half. */
#include "commands/commands.h"
#include "compare/pairs.h"
#include "harness.h"

static void compare_with_itself(const char *path) {
    result_set set = read_results(path);
    if (set.count) {
        const pair_list pairs = pair_rows(&set, &set, 0);
        for (const pair *which = pairs.items; which < pairs.items + pairs.count; which++)
            INSIST(which->verdict == VERDICT_SAME || which->verdict == VERDICT_STILL_FAULTY, "%s has verdict %d",
                   which->row->key, which->verdict);
        free(pairs.items);
    }
    free_results(&set);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    use_utf8();
    char *paths[] = {fuzz_file("whole.csv", data, bytes), fuzz_file("half.csv", data, bytes / 2)};
    compare_with_itself(paths[0]);
    compare_command(&(options){.sources = paths, .source_count = 2});
    free(paths[0]);
    free(paths[1]);
    return 0;
}
