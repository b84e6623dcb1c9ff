/* Stacks, and a switch between them that makes no system call. For x86-64. */
#ifndef CVK_TWIN_MACHINE_FIBER_H
#define CVK_TWIN_MACHINE_FIBER_H

#include <stdbool.h>

/* A stack pointer that starts `body`, which must not return, on stack number `index`. NULL if out of memory. */
void *twin_fiber_start(int index, void (*body)(void));

/* Leaves the caller's stack pointer in `from`, and goes on from `to`. */
void twin_fiber_switch(void **from, void *to);

bool twin_is_on_fiber_stack(const void *address);

#endif
