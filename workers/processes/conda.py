"""Programs from conda-forge, installed once into the user's cache."""

import asyncio
import fcntl
import os
import subprocess
import sys
from pathlib import Path

from workers.logs import log_event


def install_conda_program(package: str, name: str) -> str | None:
    """Return the path of the package's program `name`, or None if the installation fails."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "riskhull"
    cache.mkdir(parents=True, exist_ok=True)
    prefix, marker = cache / name, cache / f"{name}.installed"
    program = prefix / "bin" / name
    with (cache / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (marker.exists() and program.exists()):
            log_event(f"No {name} on PATH: installing conda-forge's into {prefix}")
            # The installer leaves threads running and this process will fork, so use a subprocess.
            if subprocess.run([sys.executable, "-m", __name__, package, prefix]).returncode != 0:
                return None
            marker.touch()
    return str(program)


async def _install_package(package: str, prefix: str) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install_package(*sys.argv[1:]))
    # The installer's threads can crash the interpreter's shutdown.
    os._exit(0)
