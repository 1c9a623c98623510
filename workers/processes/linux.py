"""Linux settings for forked processes."""

import ctypes
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def init_child_process(name: str, parent_pid: int) -> None:
    """Set the process name, and have the kernel kill the process when its parent dies."""
    if _prctl is not None:
        _prctl(_PR_SET_NAME, name.encode())
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_pid:
        os._exit(1)


def maximize_oom_score() -> None:
    """Make the OOM killer choose this process before Redis or the API."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
