#include "transcript.h"

#include "signals.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>

/* A table opens with an empty line, its title and its column names, which the lines of every rank need. */
enum { TABLE_HEAD_LINES = 3 };

typedef struct {
    FILE *original;
    char line[BUFSIZ]; /* so far; not allocated, since running out of memory is reported through here */
    size_t bytes;
    int head_lines_left;
} stream;

static struct {
    stream out, errors;
    FILE *backlog; /* NULL once there are logs */
    char *backlog_text;
    size_t backlog_bytes;
    FILE *logs[RANK_COUNT];
    int rank;
} transcript;

static void write_logs(int rank, const char *text, size_t bytes) {
    if (transcript.backlog) fwrite(text, 1, bytes, transcript.backlog);
    for (int i = 0; i < RANK_COUNT; i++) {
        if (!transcript.logs[i] || (rank != EVERY_RANK && rank != i + 1)) continue;
        fwrite(text, 1, bytes, transcript.logs[i]);
        fflush(transcript.logs[i]); /* the last lines before a crash matter most */
    }
}

static void log_character(stream *from, char character) {
    from->line[from->bytes++] = character;
    if (character != '\n' && from->bytes < sizeof from->line) return;
    if (from->bytes == 1) from->head_lines_left = TABLE_HEAD_LINES;
    write_logs(from->head_lines_left ? EVERY_RANK : transcript.rank, from->line, from->bytes);
    from->head_lines_left -= from->head_lines_left > 0;
    from->bytes = 0;
}

static ssize_t write_both(void *cookie, const char *text, size_t bytes) {
    stream *from = cookie;
    if (bytes && *text == '\r') /* clear_progress erases the line */
        from->bytes = 0;
    else
        for (size_t i = 0; i < bytes; i++) log_character(from, text[i]);
    return fwrite(text, 1, bytes, from->original) == bytes && fflush(from->original) == 0 ? (ssize_t)bytes : 0;
}

static FILE *tee(stream *state, FILE *original, int buffering) {
    *state = (stream){.original = original};
    FILE *both = must(fopencookie(state, "w", (cookie_io_functions_t){.write = write_both}));
    setvbuf(both, NULL, buffering, 0);
    return both;
}

static FILE *untee(stream *state, FILE *both) {
    if (fflush(both) == 0 && !ferror(both)) clearerr(state->original); /* flush_output has reported it */
    fclose(both);
    return state->original;
}

void transcript_start(void) {
    transcript.backlog = must(open_memstream(&transcript.backlog_text, &transcript.backlog_bytes));
    stdout = tee(&transcript.out, stdout, _IOLBF);
    stderr = tee(&transcript.errors, stderr, _IONBF);
}

void transcript_attach(FILE *const logs[RANK_COUNT]) {
    memcpy(transcript.logs, logs, sizeof transcript.logs);
    for (int i = 0; i < RANK_COUNT; i++) copy_last_words(i, logs[i]);
    if (!transcript.backlog) return;
    fclose(transcript.backlog);
    transcript.backlog = NULL;
    write_logs(EVERY_RANK, transcript.backlog_text, transcript.backlog_bytes);
    free(transcript.backlog_text);
}

void transcript_select(int rank) { transcript.rank = rank; }

void transcript_stop(void) {
    stdout = untee(&transcript.out, stdout);
    stderr = untee(&transcript.errors, stderr);
    transcript_attach((FILE *[RANK_COUNT]){0});
}
