#include <stdio.h>

static int failures;

#define EXPECT(found, wanted) expect(found, wanted, #found, __LINE__)

static void expect(long long found, long long wanted, const char *what, int line) {
  if (found == wanted) return;
  fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, what, found, wanted);
  failures = 1;
}
