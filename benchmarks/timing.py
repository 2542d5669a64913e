"""Timing that is fair on a noisy machine: the contenders take turns, and medians are compared."""

import statistics
import time


def median_milliseconds(steps, rounds, repeats):
    """`steps` maps each contender's name to a function. Returns its CPU milliseconds a call."""
    times = {name: [] for name in steps}
    for turn in range(rounds + 1):
        for name, step in steps.items():
            start = time.process_time()
            for _ in range(repeats):
                step()
            if turn:  # the first round warms up
                times[name].append((time.process_time() - start) / repeats * 1000)
    return {name: statistics.median(values) for name, values in times.items()}
