/* A file is the code and then a checksum. It gets run, so only the user's own is trusted: each check is made on an open
 * descriptor, which nobody can swap afterwards. A file's time is that of its last use. A tally of the bytes stored
 * spares a scan of the folder until it is full. */
#include "cuda/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/files.h"
#include "cuda/hash.h"

enum { MOST_BYTES = 1 << 30, KEY_DIGITS = 16, NAME_BYTES = 48 };
enum { OPEN_FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, FILE_MODE = S_IRUSR | S_IWUSR };

static const char tally_name[] = ".bytes";

static void note_trouble(cvk_disk *disk, const char *name, const char *cause, const char *effect) {
    if (atomic_exchange(&disk->has_trouble, true)) return;
    snprintf(disk->note, sizeof disk->note, "%.700s%s: %s; %s", disk->folder, name, cause, effect);
    disk->has_note = true;
}

const char *cvk_disk_note(const cvk_disk *disk) { return disk->has_note ? disk->note : ""; }

/* Why the open file or folder cannot be trusted, or NULL. */
static const char *distrust(int file, struct stat *facts) {
    if (fstat(file, facts)) return strerror(errno);
    if (facts->st_uid != geteuid()) return "another user owns it";
    return facts->st_mode & (S_IWGRP | S_IWOTH) ? "other users can write to it" : NULL;
}

/* -1 if it is missing or refused. */
static int open_folder(cvk_disk *disk, bool creates) {
    if (!*disk->folder) return -1;
    if (creates) cvk_make_parent_folders(disk->folder);
    const int folder = open(disk->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 && errno == ENOENT && !creates) return -1;
    const char *cause = folder >= 0       ? distrust(folder, &(struct stat){0})
                        : errno == ENOENT ? "it cannot be created"
                                          : strerror(errno);
    if (!cause) return folder;
    note_trouble(disk, "", cause,
                 "kernels are compiled anew in each process, unless CONVKIT_CACHE_DIR moves the cache");
    if (folder >= 0) close(folder);
    return -1;
}

void cvk_disk_open(cvk_disk *disk, const char *cache_dir) {
    *disk = (cvk_disk){.most_bytes = MOST_BYTES};
    if (*cache_dir) snprintf(disk->folder, sizeof disk->folder, "%s/kernels/", cache_dir);
    const int folder = open_folder(disk, false); /* so that a refusal shows before any plan */
    if (folder >= 0) close(folder);
}

static void name_file(uint64_t key, char name[NAME_BYTES]) { snprintf(name, NAME_BYTES, "%016" PRIx64 ".cubin", key); }

/* ---- Reading ---- */

/* Returns why the file is of no use, or NULL. */
static const char *read_code(const cvk_disk *disk, int file, uint64_t key, cvk_bytes *code) {
    struct stat facts;
    uint64_t checksum;
    const char *cause = distrust(file, &facts), *damaged = "it is damaged";
    if (cause) return cause;
    if (facts.st_size <= (off_t)sizeof checksum || facts.st_size > disk->most_bytes) return damaged;
    if (!(code->data = malloc(facts.st_size))) return strerror(ENOMEM);
    if (read(file, code->data, facts.st_size) != facts.st_size) return damaged;
    code->size = facts.st_size - sizeof checksum;
    memcpy(&checksum, code->data + code->size, sizeof checksum);
    if (checksum != cvk_hash_bytes(key, code->data, code->size)) return damaged;
    futimens(file, NULL);
    return NULL;
}

bool cvk_disk_read(cvk_disk *disk, uint64_t key, cvk_bytes *code) {
    *code = (cvk_bytes){0};
    const int folder = open_folder(disk, false);
    if (folder < 0) return false;
    char name[NAME_BYTES];
    name_file(key, name);
    const int file = openat(folder, name, O_RDONLY | OPEN_FLAGS);
    const char *cause = file >= 0 ? read_code(disk, file, key, code) : errno == ENOENT ? NULL : strerror(errno);
    if (file >= 0) close(file);
    close(folder);
    if (cause) {
        note_trouble(disk, name, cause, "the kernel was compiled again");
        free(code->data);
        *code = (cvk_bytes){0};
    }
    return code->data;
}

/* ---- Making room ---- */

typedef struct {
    char name[NAME_BYTES];
    int64_t bytes;
    struct timespec used;
} stored_file;

/* Temporary files count, since a process that was killed may leave one. */
static int is_ours(const struct dirent *item) {
    const char *name = item->d_name;
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && !strncmp(name + KEY_DIGITS, ".cubin", strlen(".cubin")) &&
           strlen(name) < NAME_BYTES;
}

static int latest_first(const void *a, const void *b) {
    const struct timespec first = ((const stored_file *)a)->used, second = ((const stored_file *)b)->used;
    if (first.tv_sec != second.tv_sec) return first.tv_sec < second.tv_sec ? 1 : -1;
    return (first.tv_nsec < second.tv_nsec) - (first.tv_nsec > second.tv_nsec);
}

/* NULL on failure. */
static stored_file *list_files(int folder, int *count) {
    struct dirent **items;
    const int listed = scandirat(folder, ".", &items, is_ours, NULL);
    if (listed < 0) return NULL;
    stored_file *files = calloc(listed + 1, sizeof *files);
    *count = 0;
    for (int i = 0; i < listed; i++) {
        struct stat facts;
        if (files && !fstatat(folder, items[i]->d_name, &facts, AT_SYMLINK_NOFOLLOW)) {
            files[*count] = (stored_file){.bytes = facts.st_size, .used = facts.st_mtim};
            memcpy(files[(*count)++].name, items[i]->d_name, strlen(items[i]->d_name));
        }
        free(items[i]);
    }
    free(items);
    return files;
}

/* Keeps the files used last, up to `room` bytes. Returns the bytes that are left, or -1. */
static int64_t evict(int folder, int64_t room) {
    int count;
    stored_file *files = list_files(folder, &count);
    if (!files) return -1;
    qsort(files, count, sizeof *files, latest_first);
    int64_t seen = 0, left = 0;
    for (int i = 0; i < count; i++)
        if ((seen += files[i].bytes) <= room || unlinkat(folder, files[i].name, 0)) left += files[i].bytes;
    free(files);
    return left;
}

/* Returns an errno. The tally errs only upwards, as when a file is replaced, and each scan corrects it. */
static int make_room(const cvk_disk *disk, int folder, int tally, int64_t bytes) {
    int64_t used;
    if (read(tally, &used, sizeof used) != sizeof used || used < 0 || used > disk->most_bytes - bytes)
        used = evict(folder, disk->most_bytes / 4 * 3 - bytes);
    if (used < 0) return errno;
    used += bytes;
    return lseek(tally, 0, SEEK_SET) ? errno : cvk_write_bytes(tally, &used, sizeof used);
}

/* ---- Writing ---- */

/* Returns an errno. The rename keeps other processes from seeing half a file. */
static int write_code(int folder, uint64_t key, const cvk_bytes *code) {
    char name[NAME_BYTES], temporary[2 * NAME_BYTES];
    name_file(key, name);
    snprintf(temporary, sizeof temporary, "%s.%d", name, gettid());
    unlinkat(folder, temporary, 0); /* of an earlier thread with this number */
    const int file = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, FILE_MODE);
    if (file < 0) return errno;
    const uint64_t checksum = cvk_hash_bytes(key, code->data, code->size);
    int error = cvk_write_bytes(file, code->data, code->size);
    if (!error) error = cvk_write_bytes(file, &checksum, sizeof checksum);
    if (close(file) && !error) error = errno;
    if (!error && renameat(folder, temporary, folder, name)) error = errno;
    if (error) unlinkat(folder, temporary, 0);
    return error;
}

/* Returns an errno. Writers take turns, so that no scan misses a file that the tally has counted. */
static int store(const cvk_disk *disk, int folder, uint64_t key, const cvk_bytes *code) {
    const int tally = openat(folder, tally_name, O_RDWR | O_CREAT | OPEN_FLAGS, FILE_MODE);
    if (tally < 0) return errno;
    cvk_lock_file(tally);
    int error = make_room(disk, folder, tally, (int64_t)(code->size + sizeof key));
    if (!error) error = write_code(folder, key, code);
    close(tally);
    return error;
}

void cvk_disk_write(cvk_disk *disk, uint64_t key, const cvk_bytes *code) {
    const int folder = open_folder(disk, true);
    if (folder < 0) return;
    const int error = store(disk, folder, key, code);
    close(folder);
    if (error) note_trouble(disk, "", strerror(error), "new kernels are not kept for later runs");
}
