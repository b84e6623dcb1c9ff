/* The folder of compiled kernels: whose it is, how large it gets, and what happens when it cannot be written. */
#include "cuda/disk.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

enum { CODE_BYTES = 992, FILE_BYTES = 1000, MOST_FILES = 20, NOBODY = 65534, WRITERS = 4 };

static char root[] = P_tmpdir "/convkit-XXXXXX";
static cvk_disk disk;
static int scans;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_scandirat(int folder, const char *path, void *items, void *filter, void *order);
int __wrap_scandirat(int folder, const char *path, void *items, void *filter, void *order) {
    scans++;
    return __real_scandirat(folder, path, items, filter, order);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* As a new process would. */
static void reopen(const char *cache_dir) {
    cvk_disk_open(&disk, cache_dir);
    disk.most_bytes = (int64_t)MOST_FILES * FILE_BYTES;
}

static void put(uint64_t key) {
    char code[CODE_BYTES];
    cvk_disk_write(&disk, key, &(cvk_bytes){memset(code, (int)key, sizeof code), sizeof code});
}

static bool get(uint64_t key) {
    cvk_bytes code;
    if (!cvk_disk_read(&disk, key, &code)) return false;
    EXPECT(code.size == CODE_BYTES && code.data[CODE_BYTES - 1] == (char)key, "the code of key %d", (int)key);
    free(code.data);
    return true;
}

static const char *path_of(uint64_t key) {
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%016" PRIx64 ".cubin", disk.folder, key);
    return path;
}

static size_t count_files(void) {
    char pattern[2 * PATH_MAX];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s*.cubin*", disk.folder);
    glob(pattern, 0, NULL, &files);
    const size_t count = files.gl_pathc;
    globfree(&files);
    return count;
}

#define EXPECT_NOTE(text) EXPECT(strstr(cvk_disk_note(&disk), text), "the note is \"%s\"", cvk_disk_note(&disk))

static void test_privacy(void) {
    struct stat folder, file;
    reopen("private");
    put(1);
    EXPECT(!stat(disk.folder, &folder) && !stat(path_of(1), &file) && !((folder.st_mode | file.st_mode) & 077),
           "modes");
    EXPECT(get(1) && !get(2) && !*cvk_disk_note(&disk), "a miss is no trouble");

    EXPECT(!chmod(path_of(1), 0620) && !get(1), "a file that the group can write");
    EXPECT_NOTE(".cubin: other users can write to it");
    put(1);
    EXPECT(get(1), "is replaced");
    EXPECT(!rename(path_of(1), "elsewhere") && !symlink("../../elsewhere", path_of(1)) && !get(1), "a link");
    EXPECT(!mkfifo(path_of(3), 0600) && !get(3), "a pipe does not block");
    put(1);

    EXPECT(!chmod(disk.folder, 0702), "a folder that anyone can write");
    reopen("private");
    EXPECT_NOTE("private/kernels/: other users can write to it");
    put(2);
    EXPECT(!get(1) && access(path_of(2), F_OK), "is neither read nor written");
    chmod(disk.folder, 0700);
}

static void test_other_owners(void) {
    reopen("foreign");
    put(1);
    if (chown(path_of(1), NOBODY, NOBODY)) {
        puts("Not tested: files of other users, which only root can make");
        return;
    }
    EXPECT(!get(1), "another user's file");
    EXPECT_NOTE(".cubin: another user owns it");
    put(1);
    EXPECT(get(1) && !chown(disk.folder, NOBODY, NOBODY) && !get(1), "another user's folder");
}

static void test_damage(void) {
    reopen("damaged");
    put(1);
    EXPECT(!truncate(path_of(1), FILE_BYTES - 1) && !get(1), "a short file");
    EXPECT_NOTE("it is damaged; the kernel was compiled again");
    EXPECT(!truncate("damaged/kernels/.bytes", 3), "a damaged tally");
    put(1);
    EXPECT(get(1), "is made anew");
}

static void test_read_only(void) {
    const bool is_root = geteuid() == 0;
    if (is_root && (chmod(".", 0777) || seteuid(NOBODY))) {
        puts("Not tested: a read-only folder, which does not stop root");
        return;
    }
    reopen("frozen");
    put(1);
    chmod(disk.folder, 0500);
    put(2);
    EXPECT(get(1) && !get(2), "a read-only folder is still read");
    EXPECT_NOTE("Permission denied; new kernels are not kept");
    chmod(disk.folder, 0700);
    if (is_root) EXPECT(!seteuid(0), "root again");
}

static void test_full_disk(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    reopen("full");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){CODE_BYTES / 2, limit.rlim_max});
    put(1);
    setrlimit(RLIMIT_FSIZE, &limit);
    EXPECT_NOTE("No space left on device");
    EXPECT(count_files() == 0, "no part of a file stays");
}

static void test_bound(void) {
    enum { STORES = 100, FAVOURITE = 1 };
    reopen("bounded");
    put(FAVOURITE);
    EXPECT(!close(creat("bounded/kernels/notes.txt", 0600)), "a file of the user's");
    scans = 0;
    for (int key = 2; key <= STORES; key++) {
        EXPECT(get(FAVOURITE), "the one in use stays, at store %d", key);
        put(key);
        /* A file's clock is too coarse to tell these stores apart. */
        utimensat(AT_FDCWD, path_of(key), (struct timespec[]){{.tv_sec = key}, {.tv_sec = key}}, 0);
        if (key == 2) utimensat(AT_FDCWD, path_of(FAVOURITE), (struct timespec[2]){0}, 0);
        EXPECT(count_files() <= MOST_FILES, "%zu files", count_files());
    }
    EXPECT(get(STORES) && get(STORES - MOST_FILES / 2) && !get(STORES - MOST_FILES), "the oldest go");
    EXPECT(scans && scans <= STORES / (MOST_FILES / 4), "%d scans", scans);
    EXPECT(!access("bounded/kernels/notes.txt", F_OK), "only kernels are removed");
}

static void test_processes(void) {
    reopen("shared");
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork()) continue;
        for (int i = 0; i < 100; i++) {
            put(i + 25 * writer);
            get(i + 25 * (writer ^ 1));
        }
        _exit(test_failures || *cvk_disk_note(&disk));
    }
    for (int status, writer = 0; writer < WRITERS; writer++)
        EXPECT(wait(&status) > 0 && status == 0, "a writer sees whole files only");
    EXPECT(count_files() > 0 && count_files() <= MOST_FILES, "%zu files", count_files());
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    if (!EXPECT(mkdtemp(root) && !chdir(root), "a scratch folder")) return test_result();
    umask(0);
    test_privacy();
    test_other_owners();
    test_damage();
    test_read_only();
    test_full_disk();
    test_bound();
    test_processes();
    nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return test_result();
}
