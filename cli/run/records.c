#include "run/records.h"

#include "output.h"
#include "run/results.h"

bool records_start(records *kept, const options *settings) {
    *kept = (records){.settings = settings};
    if (settings->suffix && !settings->log_dir) {
        complain("--suffix ends the name of a folder of logs, so it needs --log-dir");
        return false;
    }
    if (settings->log_dir) transcript_start();
    return true;
}

/* The file of -o comes last, so that a run that cannot start leaves an older one intact. */
bool records_open(records *kept, const session *run) {
    const options *settings = kept->settings;
    if (settings->log_dir) {
        if (!log_folder_open(&kept->folder, run)) return false;
        FILE *logs[RANK_COUNT];
        for (int i = 0; i < RANK_COUNT; i++) logs[i] = kept->folder.logs[i].file;
        transcript_attach(logs);
    }
    if (settings->output) kept->output = open_output(settings->output, "w", settings);
    return !settings->output || kept->output;
}

static bool flush_all(records *kept) {
    const bool written = !kept->output || flush_output(kept->output, kept->settings->output);
    return log_folder_flush(&kept->folder) && written;
}

bool records_put_header(records *kept, const session *run) {
    if (kept->folder.path) {
        fputs("Logs and results are kept in ", run->notices);
        put_printable(run->notices, kept->folder.path);
        fputc('\n', run->notices);
    }
    if (kept->output) put_results_header(kept->output, run);
    return flush_all(kept);
}

bool records_put_rows(records *kept, const session *run, const trial *done) {
    FILE *of_rank = kept->folder.results[done->item.shape.rank - 1].file;
    if (of_rank) put_result_rows(of_rank, run, done);
    if (kept->output) put_result_rows(kept->output, run, done);
    return flush_all(kept);
}

bool records_close(records *kept) {
    const bool written = !kept->output || close_output(kept->output, kept->settings->output);
    if (kept->settings->log_dir) transcript_stop();
    return log_folder_close(&kept->folder) && written;
}
