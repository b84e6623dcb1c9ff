/* Copies what the program prints, on standard output and standard error, to a log for each spatial rank. */
#ifndef CLI_TRANSCRIPT_H
#define CLI_TRANSCRIPT_H

#include <stdio.h>

enum { RANK_COUNT = 3, EVERY_RANK = 0 };

/* Replaces stdout and stderr. Their lines are held back until there are logs. */
void transcript_start(void);

/* `logs[0]` is for rank 1, and NULL skips a rank. They stay the caller's, who checks them for errors. */
void transcript_attach(FILE *const logs[RANK_COUNT]);

/* Says which rank the next lines are about. */
void transcript_select(int rank);

/* Puts stdout and stderr back. */
void transcript_stop(void);

#endif
