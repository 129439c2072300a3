/* Each rank spends its time in one MPI call that copies with memcpy, and then in memcpy by itself. */
#include <mpi.h>
#include <string.h>

#include "truth.h"

static char from[1 << 20], to[1 << 20];
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    memset(from, 1, sizeof from);
    double start = thread_now();
    while (thread_now() < start + 0.4)
        for (int i = 0; i < 20; i++)
            MPI_Allgather(from, sizeof from, MPI_CHAR, to, sizeof to, MPI_CHAR, MPI_COMM_SELF); /* @gather */
    while (thread_now() < start + 0.6)
        for (int i = 0; i < 20; i++) copy(to, from, sizeof to);
    return MPI_Finalize();
}
