"""The time, in Unix microseconds."""

import time

SECOND = 10**6
DAY = 86400 * SECOND


def now() -> int:
    return time.time_ns() // 1000
