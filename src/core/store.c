/* The file only ever grows, by whole lines that stand alone. So writers need not know of each other, one that dies
 * harms only its own line, and files merge by concatenation. */
#include "core/store.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/files.h"

#define FORMAT_NAME "convkit-tuning "

enum { DATE_LENGTH = sizeof "2000-01-01T00:00:00Z" - 1 };

typedef struct {
    const char *key; /* first, so that a pointer to a key serves for a search */
    cvk_winner winner;
    char key_text[];
} record;

void cvk_store_open(cvk_store *store, const char *folder, const cvk_backend *backend) {
    *store = (cvk_store){0};
    const cvk_context_info *info = &backend->info;
    if (*folder) snprintf(store->path, sizeof store->path, "%s/tuning.txt", folder);
    cvk_append(&store->start, FORMAT_NAME "1\t%s, ", info->model);
    if (info->is_gpu)
        cvk_append(&store->start, "%d SMs", backend->multiprocessors);
    else
        cvk_append(&store->start, "%s, %d threads", info->device, info->threads);
    cvk_append(&store->start, "\tkernels %d\t", backend->kernel_version);
    pthread_mutex_init(&store->lock, NULL);
}

static int by_key(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

void cvk_store_close(cvk_store *store) {
    tdestroy(store->records, free);
    pthread_mutex_destroy(&store->lock);
}

/* The later of two winners stands. */
static void remember(cvk_store *store, const char *key, const cvk_winner *winner) {
    const size_t bytes = strlen(key) + 1;
    record *added = malloc(sizeof *added + bytes);
    if (added) added->key = memcpy(added->key_text, key, bytes);
    record **node = added ? tsearch(added, &store->records, by_key) : NULL;
    if (node)
        (*node)->winner = *winner;
    else
        store->inode = 0; /* the file is read again, when there may be memory */
    if (!node || *node != added) free(added);
}

/* Takes what follows the start of a line. Only a line that reaches the end of its date was written whole. */
static void read_record(cvk_store *store, char *text) {
    enum { PROBLEM, OPTIONS, RECIPE, NANOSECONDS, DATE, FIELDS };
    char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        if (!(fields[i] = strsep(&text, "\t"))) return;
    if (strspn(fields[DATE], "0123456789-T:Z") != DATE_LENGTH || strlen(fields[RECIPE]) >= CVK_RECIPE_BYTES) return;
    cvk_winner winner = {.seconds = 1e-9 * (double)strtoll(fields[NANOSECONDS], NULL, 10)};
    if (winner.seconds < 0) return;
    snprintf(winner.recipe, sizeof winner.recipe, "%s", fields[RECIPE]);
    fields[OPTIONS][-1] = '\t';
    remember(store, fields[PROBLEM], &winner);
}

/* A record that was cut short has no line end, so the next one starts in the middle of its line. */
static void read_line(cvk_store *store, char *line, size_t length) {
    const size_t start_length = strlen(store->start.text), name_length = strlen(FORMAT_NAME);
    const char *end = line + length;
    for (char *at = memmem(line, length, FORMAT_NAME, name_length), *next; at; at = next) {
        next = memmem(at + 1, end - at - 1, FORMAT_NAME, name_length);
        if (next) *next = '\0';
        if (!strncmp(at, store->start.text, start_length)) read_record(store, at + start_length);
        if (next) *next = FORMAT_NAME[0];
    }
}

static void read_new_lines(cvk_store *store) {
    struct stat facts;
    if (stat(store->path, &facts) || !S_ISREG(facts.st_mode)) return;
    if (facts.st_ino == store->inode && facts.st_size == store->size) return;
    FILE *file = fopen(store->path, "re");
    if (!file) return;
    if (facts.st_ino != store->inode || facts.st_size < store->size) store->finished = 0;
    store->inode = facts.st_ino;
    store->size = facts.st_size;
    char *line = NULL;
    size_t room = 0;
    fseeko(file, store->finished, SEEK_SET);
    for (ssize_t length; (length = getline(&line, &room, file)) > 0;) {
        if (line[length - 1] == '\n') store->finished += length;
        read_line(store, line, length);
    }
    if (!feof(file)) store->inode = 0;
    free(line);
    fclose(file);
}

bool cvk_store_find(cvk_store *store, const char *key, cvk_winner *winner) {
    pthread_mutex_lock(&store->lock);
    read_new_lines(store);
    record **node = tfind(&key, &store->records, by_key);
    if (node) *winner = (*node)->winner;
    pthread_mutex_unlock(&store->lock);
    return node;
}

/* Returns an errno. One write appends atomically on a local disk. NFS needs the lock. */
static int append_line(const char *path, const char *line, size_t length) {
    cvk_make_parent_folders(path);
    const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR);
    if (file < 0) return errno;
    cvk_lock_file(file);
    const int error = cvk_write_bytes(file, line, length);
    return close(file) && !error ? errno : error;
}

void cvk_store_add(cvk_store *store, const char *key, cvk_winner *winner) {
    char date[DATE_LENGTH + 1], line[3 * sizeof(cvk_text)];
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    const int length = snprintf(line, sizeof line, "%s%s\t%s\t%.0f\t%s\n", store->start.text, key, winner->recipe,
                                1e9 * winner->seconds, date);
    winner->store_error = *store->path ? append_line(store->path, line, length) : 0;
    pthread_mutex_lock(&store->lock);
    read_new_lines(store); /* first, or an older line could replace a winner that is not in the file */
    remember(store, key, winner);
    pthread_mutex_unlock(&store->lock);
}
