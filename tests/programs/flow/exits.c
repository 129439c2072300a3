/* Loops that are left by calls that never return, by tail calls and by unwinding. Build with -fexceptions. */
extern int step(int);
extern void release(int *);
extern _Noreturn void abort(void);

static _Noreturn __attribute__((noinline)) void fail(int code) {
    step(code);
    abort();
}

int guarded(const int *rows, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) {
        if (rows[i] < 0) fail(i);
        for (int j = 0; j < rows[i]; j++) {
            if (step(j) == 7) abort();
            if (__builtin_expect(step(sum) == 9, 0))
                while (step(sum)) sum--;
            if (sum > 1000) fail(sum);
            sum += j;
        }
    }
    return step(sum);
}

int unwound(int count) {
    int sum = 0;
    while (count--) {
        int held __attribute__((cleanup(release))) = step(count);
        for (int i = 0; i < held; i++) sum += step(i);
    }
    return sum;
}

void scaled(float *restrict to, const float *from, int rows, int columns) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) to[i * columns + j] = from[j] * i;
}
