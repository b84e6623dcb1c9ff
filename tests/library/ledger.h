/* Stands between the static library and both the allocator and the CUDA driver, by the linker's --wrap. It lists what
 * the library holds, and refuses one request on demand. */
#ifndef CVK_TESTS_LIBRARY_LEDGER_H
#define CVK_TESTS_LIBRARY_LEDGER_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { LEDGER_HOST, LEDGER_DEVICE, LEDGER_MODULE, LEDGER_HANDLE, LEDGER_KINDS } ledger_kind;

typedef struct {
    int64_t count[LEDGER_KINDS];
    int64_t bytes; /* of host and device memory */
} ledger_balance;

ledger_balance ledger_held(void);

/* Refuses the nth request from now, counted from 1; 0 is none. */
void ledger_refuse(int64_t nth);
bool ledger_has_refused(void);

#endif
