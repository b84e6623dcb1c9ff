#include "core/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_TRIES = 1000, LOCK_PAUSE_US = 1000 };

void cvk_make_parent_folders(const char *file) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

void cvk_lock_file(int file) {
    for (int i = 0; i < LOCK_TRIES && flock(file, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
        usleep(LOCK_PAUSE_US);
}

int cvk_write_bytes(int file, const void *bytes, size_t count) {
    const ssize_t written = write(file, bytes, count);
    return written < 0 ? errno : (size_t)written < count ? ENOSPC : 0;
}
