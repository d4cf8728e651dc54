/* Many parallel regions with next to no work. */
static void work(void) {
    for (volatile int turn = 0; turn < 10000; turn++) {}
}

int main(void) {
    for (int step = 0; step < 5000; step++) {
#pragma omp parallel num_threads(2)
        work();
    }
}
