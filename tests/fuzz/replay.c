/* Takes libFuzzer's place: gives the harness each file in the arguments. */
#include "harness.h"

int main(int argc, char **argv) {
    enum { MOST_BYTES = 1 << 20 };
    static uint8_t data[MOST_BYTES];
    for (int i = 1; i < argc; i++) {
        printf("%s\n", argv[i]);
        fflush(stdout);
        FILE *file = fopen(argv[i], "rb");
        if (!EXPECT(file, "%s opens", argv[i])) continue;
        const size_t bytes = fread(data, 1, sizeof data, file);
        if (EXPECT(feof(file), "%s is read to its end", argv[i])) LLVMFuzzerTestOneInput(data, bytes);
        fclose(file);
    }
    return test_result();
}
