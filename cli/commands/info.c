#include "commands/commands.h"

#include "device.h"
#include "peers/peers.h"
#include "version.h"

#include <stdlib.h>

static void print_line(const char *label, const char *prefix, const char *text) {
    printf("%-15s %s", label, prefix);
    put_printable(stdout, text);
    putchar('\n');
}

static void print_device(const device *target) {
    const cvk_context_info *info = &target->info;
    message text = device_text(target);
    append(&text, ", %.1f GiB of memory, %.3g MiB of L2", (double)info->memory_bytes / (1 << 30),
           (double)info->l2_bytes / (1 << 20));
    if (*info->driver) append(&text, ", %s", info->driver);
    print_line(info->device, "", text.text);
}

static bool try_device(const char *name, const options *settings, bool is_expected) {
    device target;
    if (open_device(name, settings, &target) != CVK_OK) {
        if (is_expected) print_line(name, "missing: ", cvk_last_error());
        return false;
    }
    print_device(&target);
    cvk_context_destroy(target.context);
    return true;
}

static void print_every_device(const options *settings) {
    static const char *const processors[] = {"cpu:portable", "cpu:avx2", "cpu:avx512"};
    for (int i = 0; i < COUNT_OF(processors); i++) try_device(processors[i], settings, true);
    for (int ordinal = 0;; ordinal++) {
        char name[32];
        snprintf(name, sizeof name, "cuda:%d", ordinal);
        if (!try_device(name, settings, ordinal == 0)) break;
    }
}

static void print_peers(void) {
    const peer_kind *kind;
    for (int i = 0; (kind = peer_kind_at(i)); i++) {
        const char *version;
        if (peer_version(kind, &version) == CVK_OK)
            print_line(kind->name, "", version);
        else
            print_line(kind->name, "missing: ", peer_last_error());
    }
}

int info_command(const options *settings) {
    device chosen;
    int status = open_chosen_device(settings, &chosen);
    if (status != EXIT_SUCCESS) return status;
    if (settings->device) {
        print_device(&chosen);
    } else {
        print_line("convkit", "", version_text().text);
        print_every_device(settings);
        print_line("default device", "", chosen.info.device);
        print_peers();
        print_line("cache", "", *chosen.info.cache_dir ? chosen.info.cache_dir : "none; set CONVKIT_CACHE_DIR");
        if (*chosen.info.cache_note) print_line("kernel cache", "", chosen.info.cache_note);
        if (*chosen.info.tuning_file) print_line("tuning file", "", chosen.info.tuning_file);
    }
    cvk_context_destroy(chosen.context);
    return EXIT_SUCCESS;
}
