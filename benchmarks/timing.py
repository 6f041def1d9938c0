"""Times contenders in turn, so that a noisy machine slows them alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def in_turn(
    contenders: dict[str, Callable[[], Any]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, tuple[float, Any]]:
    """Each one's median seconds and its result. Warm them up first."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(rounds):
        for name, run in contenders.items():
            start = clock()
            results[name] = run()
            times[name].append(clock() - start)
    return {name: (statistics.median(times[name]), results[name]) for name in contenders}
