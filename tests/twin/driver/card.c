/* The card that the twin describes, its context, and errors. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/arithmetic.h"
#include "driver/driver.h"

/* There is no L2. Describing a small one keeps a timing from rotating through many buffers. */
enum { DRIVER_VERSION = 13000, L2_BYTES = 16 * 1024, MOST_SMS = 1024 };

static const twin_card cards[] = {
    {90, 132, 228, 1980000, 2619000, 5120}, /* H100 */
    {80, 108, 164, 1410000, 1215000, 5120}, /* A100 */
    {86, 82, 100, 1695000, 9751000, 384},   /* RTX 3090 */
};

pthread_mutex_t twin_lock = PTHREAD_MUTEX_INITIALIZER;

static twin_card card;
static _Atomic int retained;
static _Atomic long launches_left; /* up to the fatal one, if above 0 */
static _Atomic bool is_lost;
static _Thread_local int pushed;
static _Thread_local char error[320];

void twin_set_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error, sizeof error, format, arguments);
    va_end(arguments);
}

cu_result cuGetErrorString(cu_result result, const char **text) {
    *text = result ? error : "no error";
    return 0;
}

twin_card twin_current_card(void) {
    pthread_mutex_lock(&twin_lock);
    const twin_card current = card;
    pthread_mutex_unlock(&twin_lock);
    return current;
}

/* 0 if the variable holds no number. */
static long setting(const char *variable, long unset) {
    char *text = getenv(variable), *end;
    if (!text || !*text) return unset;
    const long number = strtol(text, &end, 10);
    return *end ? 0 : number;
}

/* Every call reads the environment, so a test can change cards between its contexts. */
cu_result cuInit(unsigned flags) {
    TWIN_REQUIRE(!flags, "the flags must be 0");
    const long architecture = setting("CONVKIT_TWIN_ARCHITECTURE", cards->architecture);
    const twin_card *model = cards;
    while (model->architecture != architecture)
        TWIN_REQUIRE(++model < cards + CVK_COUNT(cards), "CONVKIT_TWIN_ARCHITECTURE must be 80, 86 or 90");
    const long sms = setting("CONVKIT_TWIN_SMS", model->sms);
    TWIN_REQUIRE(sms >= 1 && sms <= MOST_SMS, "CONVKIT_TWIN_SMS must be from 1 to %d", MOST_SMS);
    pthread_mutex_lock(&twin_lock);
    launches_left = setting("CONVKIT_TWIN_FATAL_LAUNCH", 0);
    card = *model;
    card.sms = (int)sms;
    card.memory_khz = (int)(model->memory_khz * sms / model->sms); /* keeps the cost model's balance */
    pthread_mutex_unlock(&twin_lock);
    return 0;
}

cu_result cuDriverGetVersion(int *version) {
    *version = (int)setting("CONVKIT_TWIN_DRIVER_VERSION", DRIVER_VERSION);
    return 0;
}

cu_result cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

static cu_result require_device(int device) {
    TWIN_REQUIRE(device == 0, "there is no device %d", device);
    return 0;
}

cu_result cuDeviceGet(int *device, int ordinal) { return require_device(*device = ordinal); }

cu_result cuDeviceGetName(char *name, int bytes, int device) {
    const twin_card current = twin_current_card();
    snprintf(name, bytes, "Host twin of sm_%d with %d SMs", current.architecture, current.sms);
    return require_device(device);
}

cu_result cuDeviceGetAttribute(int *value, int attribute, int device) {
    const twin_card current = twin_current_card();
    switch (attribute) {
    case CU_DEVICE_CLOCK_KHZ: *value = current.clock_khz; break;
    case CU_DEVICE_SM_COUNT: *value = current.sms; break;
    case CU_DEVICE_MEMORY_CLOCK_KHZ: *value = current.memory_khz; break;
    case CU_DEVICE_MEMORY_BUS_BITS: *value = current.bus_bits; break;
    case CU_DEVICE_L2_BYTES: *value = L2_BYTES; break;
    case CU_DEVICE_MAJOR: *value = current.architecture / 10; break;
    case CU_DEVICE_MINOR: *value = current.architecture % 10; break;
    case CU_DEVICE_SHARED_PER_SM: *value = current.shared_kib * 1024; break;
    case CU_DEVICE_SHARED_PER_BLOCK: *value = twin_shared_per_block(current); break;
    default: return TWIN_FAIL(CU_INVALID_VALUE, "the twin lacks the device attribute %d", attribute);
    }
    return require_device(device);
}

cu_result cuDeviceTotalMem(size_t *bytes, int device) {
    *bytes = TWIN_MEMORY_BYTES;
    return require_device(device);
}

cu_result cuDevicePrimaryCtxRetain(void **context, int device) {
    TWIN_TRY(require_device(device));
    retained++;
    *context = &card;
    return 0;
}

cu_result cuDevicePrimaryCtxRelease(int device) {
    TWIN_TRY(require_device(device));
    if (!retained) return TWIN_FAIL(CU_INVALID_CONTEXT, "the context is not retained");
    retained--;
    return 0;
}

cu_result cuCtxPushCurrent(void *context) {
    if (context != &card || !retained) return TWIN_FAIL(CU_INVALID_CONTEXT, "that is no live context");
    pushed++;
    return 0;
}

static cu_result require_pushed(void) { return pushed ? 0 : TWIN_FAIL(CU_INVALID_CONTEXT, "no context is current"); }

cu_result cuCtxPopCurrent(void **context) {
    TWIN_TRY(require_pushed());
    pushed--;
    if (context) *context = &card;
    return 0;
}

cu_result twin_require_context(void) {
    return is_lost ? TWIN_FAIL(CU_ILLEGAL_ADDRESS, "an illegal memory access was encountered") : require_pushed();
}

cu_result twin_count_launch(void) {
    if (--launches_left == 0) is_lost = true;
    return twin_require_context();
}
