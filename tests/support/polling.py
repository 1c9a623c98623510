"""Waiting for asynchronous state."""

import time
from collections.abc import Callable


def wait_until[T](
    condition: Callable[[], T],
    timeout_s: float = 20,
    *,
    retry_on: tuple[type[Exception], ...] = (),
    interval_s: float = 0.02,
) -> T:
    """Poll until `condition` returns a true value, and return it. `retry_on` errors are ignored."""
    deadline, last_error = time.monotonic() + timeout_s, None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except retry_on as error:
            last_error = error
        time.sleep(interval_s)
    raise TimeoutError(f"The condition was still false after {timeout_s} s.") from last_error
