/* Searches for all plans first, and then checks and times the winners as `bench` does. */
#include "commands/commands.h"

#include "algorithms.h"

int tune_command(const options *given) {
    options settings = *given;
    settings.tunes_ahead = settings.tunes_families = settings.names_algorithms = settings.names_peers = true;
    settings.algorithms.count = 0;
    for (int i = 0; i < given->algorithms.count; i++) {
        const char *word = given->algorithms.items[i];
        if (is_recipe(word)) {
            complain("--algo: a recipe leaves nothing to tune");
            return EXIT_USAGE;
        }
        add_word(&settings.algorithms, is_family(word) ? word : "tuned", &(message){""});
    }
    return bench_command(&settings);
}
