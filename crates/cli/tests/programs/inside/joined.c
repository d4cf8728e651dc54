/* One parallel region, reached by two paths, and tasks that outlive the call that made them. */
#include "burn.h"

static double spent;

APART void leaf(double seconds) {
  double own = 0;
  BURN(seconds, own);
#pragma omp atomic
  spent += own;
}

APART void team(double seconds) {
#pragma omp parallel num_threads(2)
  leaf(seconds);
  spent += 0.0;
}

APART void first(void) { team(0.1); spent += 0.0; }
APART void second(void) { team(0.2); spent += 0.0; }

APART void chore(void) { leaf(0.02); spent += 0.0; }

APART void maker(void) {
  for (int task = 0; task < 10; task++) {
#pragma omp task
    { chore(); spent += 0.0; }
  }
}

int main(void) {
  first();
  second();
#pragma omp parallel num_threads(2)
#pragma omp single
  maker();
}
