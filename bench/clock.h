/* One bare read of the processor's clock, which is the unit of all costs. */
#include <stdint.h>

__attribute__((always_inline, no_instrument_function)) static inline uint64_t read_clock(void) {
#if defined(__x86_64__)
    uint32_t low, high;
    __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
    return (uint64_t)high << 32 | low;
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}
