/* An outer loop with much time of its own, around a short inner one. */
volatile double sink;
volatile int width = 4;

int main(void) {
    double x = 1;
    for (long row = 0; row < 20000000; row++) {
        x = 3 / (x + 1) / (x + 2);
        for (int column = 0; column < width; column++) x = x * 0.5 + 1;
    }
    sink = x;
}
