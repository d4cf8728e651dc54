/* A hot plume spreads through a reacting gas: diffusion on a grid, and stiff chemistry in every
 * cell that is hot enough to burn. Ranks own equal bands of rows, and threads share a band.
 *
 * The flaw is a common one. Equal rows are not equal work: the plume sits in the first rank's
 * band, and mostly in its first thread's rows. `./plume cyclic` deals the rows out to the threads
 * in turn, which mends the second half of that.
 *
 *     mpicc -g -O2 -fopenmp plume.c -o plume -lm
 *     weft run -- mpirun -n 2 ./plume
 */
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 768, COLUMNS = 768, STEPS = 150, SUBSTEPS = 24 };
static const double IGNITION = 0.5;

typedef double Row[COLUMNS];

/* Rows 0 and `rows + 1` are copies of the neighbours' edges. */
typedef struct {
    int rows, above, below;
    Row *heat, *next, *fuel;
} Band;

static Band make_band(int rank, int ranks) {
    int first = ROWS * rank / ranks;
    Band band = {.rows = ROWS * (rank + 1) / ranks - first,
                 .above = rank > 0 ? rank - 1 : MPI_PROC_NULL,
                 .below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
    band.heat = calloc(band.rows + 2, sizeof(Row));
    band.next = calloc(band.rows + 2, sizeof(Row));
    band.fuel = calloc(band.rows + 2, sizeof(Row));
    if (!band.heat || !band.next || !band.fuel) MPI_Abort(MPI_COMM_WORLD, 1);
    for (int i = 1; i <= band.rows; i++)
        for (int j = 0; j < COLUMNS; j++) {
            double distance = hypot(first + i - ROWS / 6.0, j - COLUMNS / 2.0) / (ROWS / 6.0);
            band.heat[i][j] = exp(-distance * distance);
            band.fuel[i][j] = 1;
        }
    return band;
}

static void exchange_edges(Band *band) {
    Row *heat = band->heat;
    MPI_Request requests[4];
    MPI_Irecv(heat[0], COLUMNS, MPI_DOUBLE, band->above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(heat[band->rows + 1], COLUMNS, MPI_DOUBLE, band->below, 1, MPI_COMM_WORLD,
              &requests[1]);
    MPI_Isend(heat[1], COLUMNS, MPI_DOUBLE, band->above, 1, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(heat[band->rows], COLUMNS, MPI_DOUBLE, band->below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void diffuse(Band *band) {
    Row *heat = band->heat, *next = band->next;
#pragma omp parallel for
    for (int i = 1; i <= band->rows; i++)
        for (int j = 1; j < COLUMNS - 1; j++)
            next[i][j] = 0.2 * (heat[i][j] + heat[i - 1][j] + heat[i + 1][j] + heat[i][j - 1] +
                                heat[i][j + 1]);
    band->heat = next;
    band->next = heat;
}

/* Returns the fuel that was burnt. */
static double react(Band *band) {
    double burnt = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : burnt)
    for (int i = 1; i <= band->rows; i++)
        for (int j = 0; j < COLUMNS; j++)
            for (int step = 0; step < SUBSTEPS && band->heat[i][j] > IGNITION; step++) {
                double rate = 1e-3 * band->fuel[i][j] * exp(-2 / band->heat[i][j]);
                band->fuel[i][j] -= rate;
                band->heat[i][j] += 0.1 * rate;
                burnt += rate;
            }
    return burnt;
}

int main(int argc, char **argv) {
    int provided, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    omp_set_schedule(omp_sched_static, argc > 1 && strcmp(argv[1], "cyclic") == 0 ? 1 : 0);

    Band band = make_band(rank, ranks);
    double total = 0;
    for (int step = 0; step < STEPS; step++) {
        exchange_edges(&band);
        diffuse(&band);
        double burnt = react(&band);
        MPI_Allreduce(MPI_IN_PLACE, &burnt, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        total += burnt;
    }
    if (rank == 0) printf("fuel burnt after %d steps: %.3f\n", STEPS, total);
    MPI_Finalize();
    return 0;
}
