#include "signals.h"

#include "text.h"
#include "transcript.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const struct {
    int number;
    const char *name;
} endings[] = {{SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}, {SIGHUP, "SIGHUP"}};

/* A handler may run on any thread. Each side sets its own variable and then reads the other's, so one of them acts. */
static atomic_int caught;
static atomic_bool is_held;
static atomic_int logs[RANK_COUNT]; /* descriptors, or 0 */

static void put_words(int file, const char *words) {
    const ssize_t written = write(file, words, strlen(words));
    (void)written; /* there is nobody left to tell */
}

static void announce(int number) {
    char words[128] = "";
    strncat(words, program_invocation_short_name, 32);
    char *end = stpcpy(words + strlen(words), ": stopped by ");
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (endings[i].number == number) end = stpcpy(end, endings[i].name);
    stpcpy(end, "; the results written so far are kept\n");
    signal(SIGPIPE, SIG_IGN); /* Ctrl-C may have ended the reader of a pipe first */
    if (isatty(STDERR_FILENO)) put_words(STDERR_FILENO, "\r\033[K"); /* the line of progress */
    put_words(STDERR_FILENO, words);
    for (int i = 0; i < RANK_COUNT; i++)
        if (logs[i]) put_words(logs[i], words);
}

/* By the signal, so that a shell's loop stops too. */
static void end_if_caught(void) {
    static atomic_flag is_announced = ATOMIC_FLAG_INIT;
    const int number = caught;
    if (!number) return;
    if (!atomic_flag_test_and_set(&is_announced)) announce(number);
    signal(number, SIG_DFL);
    raise(number);
}

static void on_signal(int number) {
    caught = number;
    if (!is_held) end_if_caught();
}

/* Without SA_RESTART, so that a write to a stalled pipe gives way. With SA_NODEFER, so that `raise` does not return. */
void catch_signals(void) {
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction inherited;
        sigaction(endings[i].number, NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN) sigaction(endings[i].number, &action, NULL); /* as under nohup */
    }
    signal(SIGXFSZ, SIG_IGN);
}

void hold_signals(void) {
    is_held = true;
    end_if_caught();
}

void release_signals(void) {
    is_held = false;
    end_if_caught();
}

void copy_last_words(int index, FILE *log) { logs[index] = log ? fileno(log) : 0; }
