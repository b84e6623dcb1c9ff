#include "harness.h"

#include <ftw.h>

static char *folder;

char *fuzz_text(const uint8_t *data, size_t bytes) {
    char *text = calloc(bytes + 1, 1);
    if (!text) abort();
    return memcpy(text, data, bytes);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) { nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS); }

const char *fuzz_folder(void) {
    if (folder) return folder;
    const char *parent = getenv("TMPDIR");
    if (asprintf(&folder, "%s/convkit-fuzz-XXXXXX", parent ? parent : "/tmp") < 0 || !mkdtemp(folder)) abort();
    atexit(remove_folder);
    return folder;
}

char *fuzz_file(const char *name, const void *data, size_t bytes) {
    char *path;
    if (asprintf(&path, "%s/%s", fuzz_folder(), name) < 0) abort();
    remove(path); /* truncating would make some file systems flush */
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file)) abort();
    return path;
}
