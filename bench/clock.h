/* One bare read of the processor's clock, which is the unit of all costs. */
#include <stdint.h>

__attribute__((always_inline, no_instrument_function)) static inline void read_clock(void) {
#if defined(__x86_64__)
    __asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
}
