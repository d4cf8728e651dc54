/* With -DLIBRARY, an MPI of no known family; otherwise a program that uses it. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Send(const char *data, int count, int type, int to, int tag, int comm);
double MPI_Wtime(void);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Send(const char *data, int count, int type, int to, int tag, int comm) {
    return printf("%s %d %d %d %d %d\n", data, count, type, to, tag, comm);
}
double MPI_Wtime(void) { return 2.5; }
#else
int main(void) {
    MPI_Init(NULL, NULL);
    int written = MPI_Send("text", 1, 2, 3, 4, 5);
    printf("%d %g\n", written, MPI_Wtime());
}
#endif
