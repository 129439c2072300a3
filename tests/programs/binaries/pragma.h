// An OpenMP loop in a header of the user's. The marks are those of loops.c.
template <class T> inline void in_header(T *values, long n) {
#pragma omp parallel for
    for (long i = 0; i < n; i++)                                          // [in_header ?in_header
        values[i] = values[i] * 2 + 1;                                    // @in_header in_header]
}
