// Does all that a sampler could deadlock against, or interrupt, and counts what went wrong.
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

#include "burn.h"

static std::atomic<int> faults, urgent;

static void check(bool holds, const char *what) {
  if (!holds && faults++ < 5) perror(what);
}

APART static void raiser(int depth) {
  if (depth == 0) throw std::runtime_error("planted");
  std::vector<int> owned(depth);
  raiser(depth - 1);
}

static void load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  check(library, "dlopen");
  reinterpret_cast<void (*)()>(dlsym(library, "loaded_work"))();
  dlclose(library);
}

static void allocate() {
  void *volatile blocks[64];
  for (int at = 0; at < 64; at++) blocks[at] = malloc(16 << (at % 15));
  for (auto block : blocks) free(block);
}

static void spawn(bool then_exec) {
  pid_t child = fork();
  if (child == 0) {
    allocate();
    if (then_exec) execl("/bin/true", "true", nullptr);
    _exit(0);
  }
  int status;
  check(waitpid(child, &status, 0) == child && status == 0, "fork");
}

static void doze() {
  timespec brief = {0, 20000};
  check(nanosleep(&brief, nullptr) == 0, "nanosleep");
  check(ppoll(nullptr, 0, &brief, nullptr) == 0, "ppoll");
  for (volatile int round = 0; round < 20000; round++) {}
}

int main(int, char **words) {
  // As PETSc does. Only the signal that is raised below may arrive.
  signal(SIGURG, [](int) { urgent++; });
  auto repeat = [](auto work) {
    return std::thread([=] {
      double end = seconds_on(CLOCK_MONOTONIC) + 1.5;
      for (int round = 0; seconds_on(CLOCK_MONOTONIC) < end; round++) work(round);
    });
  };
  std::thread threads[] = {
      repeat([=](int round) { load(words[1 + round % 2]); }),
      repeat([](int) { allocate(); }),
      repeat([](int) { try { raiser(8); } catch (const std::runtime_error &) {} }),
      repeat([](int) { doze(); }),
      repeat([](int) { std::thread([] { doze(); pthread_exit(nullptr); }).join(); }),
  };
  for (auto &thread : threads) thread.join();
  // The C library does not promise that a child of a thread in dlopen can go on.
  std::thread more[] = {
      repeat([](int round) { spawn(round % 2); }),
      repeat([](int) { allocate(); doze(); }),
  };
  for (auto &thread : more) thread.join();
  raise(SIGURG);
  printf("faults %d\nurgent %d\n", faults.load(), urgent.load());
}
