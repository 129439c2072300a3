/* Compiled twice, with -DENTRY=left and -DENTRY=right, to give two static functions of one name. Each has a loop whose
   rare path gcc moves to a .cold part, and an inner loop that is only found by way of that part. */
#include <stdio.h>

__attribute__((cold, noinline)) static int complain(long x) { return printf("%ld\n", x); }

__attribute__((noinline)) static long scan(const long *items, long n) {
    long total = 0;
    for (long i = 0; i < n; i++) {
        if (items[i] < 0)
            while (complain(total) > 3) total /= 2;
        total += items[i];
    }
    return total;
}

long ENTRY(const long *items, long n) { return scan(items, n) + 1; }
