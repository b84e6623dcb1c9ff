#include "commands/commands.h"
#include "output.h"
#include "signals.h"
#include "version.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *name;
    int (*run)(const options *settings);
    unsigned bit;
    bool takes_cases;
    const char *purpose;
} command;

static const command commands[] = {
    {"bench", bench_command, FOR_BENCH, true, "check each case, then time it beside cuDNN or oneDNN"},
    {"verify", verify_command, FOR_VERIFY, true, "check each case against a reference"},
    {"tune", tune_command, FOR_TUNE, true, "search for each case's fastest plan, and store it for the library"},
    {"cases", cases_command, FOR_CASES, true, "print the cases as a case file, with every column filled in"},
    {"support", support_command, FOR_SUPPORT, false, "print, in Markdown, which family runs what on the device"},
    {"info", info_command, FOR_INFO, false, "show the devices, peers and cache, and why any is missing"},
    {"compare", compare_command, FOR_COMPARE, false, "list what got slower, faster or wrong between two runs' results"},
};

static const char cases_help[] =
    "\nCASES is a case file or a log of another tool, - for standard input, or one case such as\n"
    "  n=64,c=64,k=64,input=56x56,filter=3x3,pad=1\n";

static void print_help(FILE *out) {
    fputs("Usage: convkit COMMAND [CASES...] [OPTIONS]\n       convkit --version\n\nCommands:\n", out);
    for (int i = 0; i < COUNT_OF(commands); i++) fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].purpose);
    fputs(cases_help, out);
    fputs(
        "\nconvkit COMMAND --help lists a command's options.\n"
        "Exit status: 0 success; 1 a wrong result, a failed run, a regression, or nothing ran; 2 bad usage or input.\n",
        out);
}

static void print_command_help(const command *chosen) {
    const char *operands = chosen->takes_cases ? " CASES..." : chosen->bit == FOR_COMPARE ? " OLD.csv NEW.csv" : "";
    printf("Usage: convkit %s%s [OPTIONS]\n  %s\n", chosen->name, operands, chosen->purpose);
    if (chosen->takes_cases) fputs(cases_help, stdout);
    printf("\nOptions%s:\n", chosen->takes_cases ? " (a LIST takes commas; defaults are in brackets)" : "");
    print_option_help(chosen->bit);
}

static int run_command(const command *chosen, const options *settings) {
    if (settings->help) {
        print_command_help(chosen);
        return EXIT_SUCCESS;
    }
    if (chosen->bit == FOR_COMPARE || chosen->takes_cases == (settings->source_count > 0 || settings->draws))
        return chosen->run(settings);
    if (chosen->takes_cases)
        complain("%s needs cases: a file, - for standard input, or n=1,c=8,k=8,input=8x8,filter=3x3", chosen->name);
    else
        complain("%s takes no cases, but got '%s'", chosen->name, settings->sources[0]);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcasecmp(argv[1], "help")) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (!strcmp(argv[1], "--version")) {
        printf("convkit %s\n", version_text().text);
        return EXIT_SUCCESS;
    }
    message valid = {""};
    for (const command *chosen = commands; chosen < commands + COUNT_OF(commands); chosen++) {
        append(&valid, "%s%s", *valid.text ? ", " : "", chosen->name);
        if (strcasecmp(argv[1], chosen->name) != 0) continue;
        options settings;
        int status = parse_options(argc, argv, chosen->bit, &settings) ? run_command(chosen, &settings) : EXIT_USAGE;
        free(settings.command_line);
        return status;
    }
    complain("unknown command '%s'; valid: %s (options follow the command)", argv[1], valid.text);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    use_utf8();
    catch_signals();
    int status = dispatch(argc, argv);
    return flush_output(stdout, "-") || status ? status : EXIT_FAILURE;
}
