#include "run/results.h"

#include "csv.h"
#include "version.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

void put_results_header(FILE *out, const session *run) {
    const cvk_context_info *info = &run->device.info;
    message date, target = {""}, peers = peers_text(run);
    strftime(date.text, sizeof date.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    append(&target, "%s (%s)", info->device, device_text(&run->device).text);
    csv_put_comment(out, "format", RESULTS_FORMAT " " RESULTS_VERSION);
    csv_put_comment(out, "convkit", version_text().text);
    csv_put_comment(out, "date", date.text);
    csv_put_comment(out, "device", target.text);
    csv_put_comment(out, "driver", *info->driver ? info->driver : "none");
    csv_put_comment(out, "peer", *peers.text ? peers.text : "none");
    csv_put_comment(out, "command", run->settings->command_line);
    put_case_header(out, COLUMN_COUNT);
    fputs(",fuse,device,library,algorithm,status,time_us,spread,floor_us,tflops,gb_per_s,workspace_bytes,plan_ms,error,"
          "recipe,note\n",
          out);
}

static void put_text(FILE *out, const char *text) {
    fputc(',', out);
    if (text) csv_put_text(out, text);
}

static void put_number(FILE *out, bool is_known, double value) {
    fputc(',', out);
    if (is_known) fprintf(out, "%.6g", value);
}

static void put_row(FILE *out, const session *run, const trial *done, const entry *which) {
    const outcome *result = &which->result;
    const bool timed = result->seconds > 0;
    put_case(out, &done->item, COLUMN_COUNT);
    put_text(out, fusion_text(done->item.fused).text);
    put_text(out, run->device.info.device);
    put_text(out, library_of(which));
    put_text(out, which->algorithm);
    put_text(out, status_name(result->status));
    put_number(out, timed, 1e6 * result->seconds);
    put_number(out, timed, result->spread);
    put_number(out, done->roofline.floor_seconds > 0, 1e6 * done->roofline.floor_seconds);
    put_number(out, timed && done->roofline.flops > 0, timed ? 1e-12 * done->roofline.flops / result->seconds : 0);
    put_number(out, timed, timed ? 1e-9 * done->roofline.bytes / result->seconds : 0);
    fputc(',', out);
    if (which->recipe) fprintf(out, "%" PRIu64, which->workspace_bytes);
    put_number(out, run->is_timed && which->recipe, 1e3 * which->plan_seconds);
    put_number(out, !isnan(result->error), result->error);
    put_text(out, which->recipe ? which->recipe : which->request.recipe);
    message note = result->note;
    if (*extras_text(&done->terms.with).text)
        append(&note, "%swith %s", *note.text ? "; " : "", extras_text(&done->terms.with).text);
    put_text(out, note.text);
    fputc('\n', out);
}

void put_result_rows(FILE *out, const session *run, const trial *done) {
    for (size_t i = 0; i < done->entry_count; i++) put_row(out, run, done, &done->entries[i]);
}
