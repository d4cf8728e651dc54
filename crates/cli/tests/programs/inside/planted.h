/* Causes page faults, context switches and processor time, as the kernel itself counts them. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"

enum { PAGES = 20000, SLEEPS = 500 };

APART static long fault(void) {
  long page = sysconf(_SC_PAGESIZE);
  volatile char *memory =
      mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
  for (long at = 0; at < PAGES; at++) memory[at * page] = 1;
  return PAGES;
}

static long switches_so_far(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

APART static long doze(void) {
  long before = switches_so_far();
  for (int round = 0; round < SLEEPS; round++) usleep(200);
  return switches_so_far() - before;
}

APART static long burn(void) {
  double spent = 0;
  BURN(0.3, spent);
  return spent * 1e9;
}
