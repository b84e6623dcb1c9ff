#include "run/log_folder.h"

#include "commit.h"
#include "output.h"
#include "run/results.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* Such as "cpu-avx2-AMD-EPYC-7763". GPUs of one model share a folder, whatever their numbers. */
static message device_words(const cvk_context_info *info) {
    message text = {""}, words = {""};
    append(&text, "%s %.100s", info->is_gpu ? "cuda" : info->device, info->model);
    for (const char *at = text.text; *at; at++) {
        if (!isalnum((unsigned char)*at)) continue;
        append(&words, "%s%c", *words.text && !isalnum((unsigned char)at[-1]) ? "-" : "", *at);
    }
    return words;
}

static char *folder_path(const session *run) {
    const char *parent = run->settings->log_dir, *suffix = run->settings->suffix;
    char date[sizeof "2000-01-01"], *path;
    strftime(date, sizeof date, "%Y-%m-%d", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    const int bytes =
        asprintf(&path, "%s%s%s_%s_%s%s%s", parent, parent[strlen(parent) - 1] == '/' ? "" : "/", date, CONVKIT_COMMIT,
                 device_words(&run->device.info).text, suffix ? "_" : "", suffix ? suffix : "");
    return must(bytes < 0 ? NULL : path);
}

static bool make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST) {
            *slash = '/';
            return false;
        }
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

/* Such as "bench-2d-shard1of4-run2". */
static message file_stem(const options *settings, int rank, int attempt) {
    message stem = {""};
    for (const char *at = settings->command; *at; at++) append(&stem, "%c", tolower((unsigned char)*at));
    append(&stem, "-%dd", rank);
    if (settings->shard_count) append(&stem, "-shard%" PRIu64 "of%" PRIu64, settings->shard, settings->shard_count);
    if (attempt > 1) append(&stem, "-run%d", attempt);
    return stem;
}

/* Fails if the file exists, so that runs which start together cannot take the same name. */
static bool create_new(kept_file *kept, const char *folder, message stem, const char *extension) {
    free(kept->path);
    if (asprintf(&kept->path, "%s/%s.%s", folder, stem.text, extension) < 0) must(NULL);
    kept->file = fopen(kept->path, "wx");
    return kept->file != NULL;
}

/* Returns 0 or the error's number. */
static int create_pair(log_folder *folder, int rank, message stem) {
    kept_file *log = &folder->logs[rank - 1], *results = &folder->results[rank - 1];
    if (!create_new(log, folder->path, stem, "log")) return errno;
    if (create_new(results, folder->path, stem, "csv")) return 0;
    const int error = errno;
    fclose(log->file);
    log->file = NULL;
    remove(log->path);
    return error;
}

static int open_rank(log_folder *folder, const session *run, int rank) {
    int error = EEXIST;
    for (int attempt = 1; error == EEXIST; attempt++)
        error = create_pair(folder, rank, file_stem(run->settings, rank, attempt));
    if (!error) put_results_header(folder->results[rank - 1].file, run);
    return error;
}

bool log_folder_open(log_folder *folder, const session *run) {
    folder->path = folder_path(run);
    int error = make_folders(folder->path) ? 0 : errno;
    for (size_t i = 0; !error && i < run->cases.count; i++) {
        const int rank = (int)run->cases.cases[i].shape.rank;
        if (!folder->logs[rank - 1].file) error = open_rank(folder, run, rank);
    }
    if (error) complain("--log-dir: cannot write in %s: %s", folder->path, strerror(error));
    return !error;
}

static bool for_each_file(log_folder *folder, bool (*act)(FILE *file, const char *path)) {
    bool written = true;
    for (int i = 0; i < RANK_COUNT; i++) {
        if (!folder->logs[i].file) continue;
        written &= act(folder->results[i].file, folder->results[i].path);
        written &= act(folder->logs[i].file, folder->logs[i].path);
    }
    return written;
}

bool log_folder_flush(log_folder *folder) { return for_each_file(folder, flush_output); }

bool log_folder_close(log_folder *folder) {
    const bool written = for_each_file(folder, close_output);
    for (int i = 0; i < RANK_COUNT; i++) {
        free(folder->logs[i].path);
        free(folder->results[i].path);
    }
    free(folder->path);
    return written;
}
