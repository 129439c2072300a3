/* Loops that only a jump table or a computed goto closes. */
extern int step(int);

#define CASE(n) case n: sum = step(sum + n * n); break;
#define CASES(n) CASE(n##0) CASE(n##1) CASE(n##2) CASE(n##3) CASE(n##4) CASE(n##5) CASE(n##6) CASE(n##7) CASE(n##8) CASE(n##9)
#define LOOP_CASE(n) case n: while (step(sum) > n) sum += n; break;
#define LOOP_CASES LOOP_CASE(0) LOOP_CASE(1) LOOP_CASE(2) LOOP_CASE(3) LOOP_CASE(4) LOOP_CASE(5) LOOP_CASE(6) LOOP_CASE(7) LOOP_CASE(8) LOOP_CASE(9)

int checked(const int *op) {
    for (int sum = 0;; op++)
        switch (*op) {
            LOOP_CASES CASES(1)
            default: return sum;
        }
}

int unchecked(const unsigned char *op, int count) {
    int sum = 0;
    while (count--)
        switch (*op++) {
            LOOP_CASES CASES(1)
            default: __builtin_unreachable();
        }
    return sum;
}

int nested(const int *op, int count) {
    int sum = 0;
    while (count--)
        switch (*op++ & 31) {
            CASES(1) CASES(2)
            case 3:
                for (int i = 0; i < count; i++)
                    switch (op[i]) { LOOP_CASES CASES(1) }
        }
    return sum;
}

int by_labels(const unsigned char *op) {
    static const void *const labels[] = {&&add, &&repeat, &&stop};
    int sum = 0;
    for (;;) {
        goto *labels[*op++];
    add:
        sum = step(sum);
        continue;
    repeat:
        while (step(sum)) sum++;
    }
stop:
    return sum;
}
