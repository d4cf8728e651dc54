/* A library to load and unload. With WORK set to another name, it is a second one. */
__attribute__((noinline)) void WORK(void) {
  for (volatile int round = 0; round < 300000; round++) {}
}

void loaded_work(void) { WORK(); }
