/* No traced interface at all. Time is split over three functions, one of them on a thread. */
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

static double spent[3];

APART void heavy(void) { BURN(0.06, spent[0]); }

static inline __attribute__((always_inline)) void light(void) { BURN(0.04, spent[1]); }

/* A realigned frame of varying size needs the most from an unwinder. */
APART void realigned(int size) {
  volatile char varying[size];
  volatile char aligned[64] __attribute__((aligned(64)));
  varying[0] = aligned[0] = 1;
  heavy();
  light();
  varying[0] = aligned[0];
}

APART void *aside(void *unused) {
  BURN(0.3, spent[2]);
  return unused;
}

int main(int count, char **words) {
  pthread_t thread;
  pthread_create(&thread, NULL, aside, NULL);
  for (int round = 0; round < atoi(words[1]); round++) realigned(count + round);
  pthread_join(thread, NULL);
  printf("heavy %f\nlight %f\naside %f\n", spent[0], spent[1], spent[2]);
}
