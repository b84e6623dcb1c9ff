/* Ctrl-C and its like end the program at once, by that signal and with a message, but never within a row. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <stdio.h>

/* A program calls this first. It also makes a limit on a file's size an error like a full disk. */
void catch_signals(void);

/* A signal that comes between these two takes effect in the second. */
void hold_signals(void);
void release_signals(void);

/* Names a log, by its rank less one, that gets the message too. NULL is none. */
void copy_last_words(int index, FILE *log);

#endif
