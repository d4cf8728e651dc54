/* Many parallel regions with next to no work. */
int main(void) {
    for (int step = 0; step < 5000; step++) {
#pragma omp parallel num_threads(2)
        for (volatile int turn = 0; turn < 2000; turn++) {}
    }
}
