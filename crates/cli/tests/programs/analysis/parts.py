"""Spends its time in functions of which none has half, and prints the first one's seconds."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20_000))


def prepare() -> None:
    spin(float(sys.argv[1]))


def solve() -> None:
    spin(0.5)


def finish() -> None:
    with ThreadPoolExecutor(2) as pool:
        for _ in range(20):
            list(pool.map(spin, [0.008, 0.008]))


start = time.perf_counter()
prepare()
print(time.perf_counter() - start, flush=True)
solve()
if "alone" not in sys.argv:
    finish()
