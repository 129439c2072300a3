/* An MPI job in which rank 0 has twice the work of each other rank. Usage: ranks ROUNDS [abort|crash|exit]
 * With a second word, rank 1 fails in that way once the work is done, while the others wait for it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITHOUT_MPI /* The ranks only learn their numbers. */
#define MPI_Init(argc, argv)
#define MPI_Comm_rank(world, rank) (*(rank) = atoi(getenv("OMPI_COMM_WORLD_RANK")))
#define MPI_Allreduce(own, sum, ...) (*(volatile double *)(sum) = *(own))
#define MPI_Abort(world, status) exit(status)
#define MPI_Barrier(world)
#define MPI_Finalize() 0
#else
#include <mpi.h>
#endif

enum { STEPS = 1000000 };

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

__attribute__((noipa)) static double work(double x, long steps) {
    for (long i = 0; i < steps; i++) /* @work */
        x = x * 0.999 + 0.001;
    return x;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long steps = atol(argv[1]) * STEPS * (rank == 0 ? 2 : 1);
    double began = cpu_seconds(), x = work(rank, steps), sum;
    printf("truth work%d_s %f\ntruth steps%d %ld\n", rank, cpu_seconds() - began, rank, steps);
    fflush(stdout);
    MPI_Allreduce(&x, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

    const char *failure = argc > 2 && rank == 1 ? argv[2] : "";
    if (!strcmp(failure, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (!strcmp(failure, "crash")) raise(SIGSEGV);
    if (!strcmp(failure, "exit")) exit(3);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
