#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_a_source(const char *path, const options *settings) {
    struct stat output, input;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode)) return false;
    for (int i = 0; i < settings->source_count; i++) {
        const char *source = settings->sources[i];
        int failed = strcmp(source, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(source, &input);
        if (!failed && input.st_dev == output.st_dev && input.st_ino == output.st_ino) return true;
    }
    return false;
}

static bool report_write_error(const char *path) {
    complain("cannot write %s: %s", strcmp(path, "-") == 0 ? "standard output" : path, strerror(errno));
    return false;
}

FILE *open_output(const char *path, const char *mode, const options *settings) {
    if (strcmp(path, "-") == 0) return stdout;
    if (is_a_source(path, settings)) {
        complain("the output %s would overwrite a case file that is being read; choose another name", path);
        return NULL;
    }
    FILE *file = fopen(path, mode);
    if (!file) report_write_error(path);
    return file;
}

/* A full disk takes the start of a row, which a reader could mistake for a whole one. */
static void cut_unfinished_line(const char *path) {
    const int file = strcmp(path, "-") == 0 ? -1 : open(path, O_RDWR | O_NONBLOCK | O_NOCTTY);
    if (file < 0) return;
    struct stat facts;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode)) {
        off_t end = facts.st_size;
        for (char last; end && pread(file, &last, 1, end - 1) == 1 && last != '\n';) end--;
        if (ftruncate(file, end) != 0) complain("the last line of %s is cut short", path);
    }
    close(file);
}

bool flush_output(FILE *file, const char *path) {
    if (fflush(file) == 0 && !ferror(file)) return true;
    report_write_error(path);
    clearerr(file); /* one report is enough */
    cut_unfinished_line(path);
    return false;
}

bool close_output(FILE *file, const char *path) {
    bool written = flush_output(file, path);
    if (file != stdout && fclose(file) != 0 && written) return report_write_error(path);
    return written;
}
