/* Two hot loops, and one that is over too soon for a sample. Usage: brief millions */
#include <stdlib.h>

int main(int argc, char **argv) {
    volatile long brief = 7, much = atol(argv[argc - 1]) * 1000000;
    volatile double x = 1;
    do; while (--brief);
    for (long i = 0; i < much; i++) x = x * 0.5 + 1;
    for (long i = 0; i < much; i++) x = x * 0.25 + 2;
    return 0;
}
