"""What the Python peers share. For each line "WORK SIZE", a peer prints the seconds that took."""

import statistics
import sys
import time
from collections.abc import Callable

BATCH = 200
VALUE = 0x42

ADD_SOURCE = """
extern "C" __global__ void add(unsigned long long* total, unsigned amount, unsigned long long n) {
  if (threadIdx.x < n) atomicAdd(total, (unsigned long long)amount);
}"""


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median(count: int, work: Callable[[], object], settle: Callable[[], object]) -> float:
    samples = []
    for _ in range(count):
        samples.append(once(work))
        settle()
    return statistics.median(samples)


def holds(count: int, condition: Callable[[], object]) -> float:
    """Times a check that must pass, after a run that warms it up."""

    def work() -> None:
        assert condition()

    work()
    return median(count, work, lambda: None)


def serve(*works: Callable[[int], float]) -> None:
    by_name = {work.__name__: work for work in works}
    print("ready", flush=True)
    for line in sys.stdin:
        name, size = line.split()
        print(by_name[name](int(size)), flush=True)
