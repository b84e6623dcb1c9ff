#include "machine/fiber.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include "machine/grid.h"

enum { STACK_BYTES = 68 * 1024, GUARD_BYTES = 4096, CACHE_LINE = 64, SAVED_REGISTERS = 6 };
static const size_t all_bytes = (size_t)TWIN_MOST_CLUSTER_BLOCKS * TWIN_MOST_THREADS * STACK_BYTES;

static char *stacks;
static size_t usable_stacks;

__asm__(".pushsection .text\n"
        ".globl twin_fiber_switch\n"
        ".type twin_fiber_switch, @function\n"
        "twin_fiber_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

static bool make_usable(size_t count) {
    if (!stacks) {
        void *reserved = mmap(NULL, all_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (reserved == MAP_FAILED) return false;
        stacks = reserved;
    }
    for (; usable_stacks < count; usable_stacks++) {
        char *above_guard = stacks + usable_stacks * STACK_BYTES + GUARD_BYTES;
        if (mprotect(above_guard, STACK_BYTES - GUARD_BYTES, PROT_READ | PROT_WRITE)) return false;
    }
    return true;
}

void *twin_fiber_start(int index, void (*body)(void)) {
    const size_t count = (size_t)index + 1;
    if (!make_usable(count)) return NULL;
    /* Staggered, so that the tops do not compete for one set of the cache. */
    void (**top)(void) = (void *)(stacks + count * STACK_BYTES - count * 5 % 64 * CACHE_LINE);
    top[-1] = NULL; /* the body's return address */
    top[-2] = body;
    return top - 2 - SAVED_REGISTERS;
}

bool twin_is_on_fiber_stack(const void *address) { return (uintptr_t)address - (uintptr_t)stacks < all_bytes; }
