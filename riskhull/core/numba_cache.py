"""A fallback cache directory for numba, for read-only file systems.

Without a writable directory, numba raises an error when a cached function is defined.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

_CACHE_VARIABLE = "NUMBA_CACHE_DIR"


def ensure_cache_directory() -> None:
    configured = os.environ.get(_CACHE_VARIABLE)
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    defaults = [Path(__file__).with_name("__pycache__"), Path(user_cache, "numba")]
    if os.name != "posix" or any(
        map(_is_writable, [*defaults, Path(configured)] if configured else defaults)
    ):
        return
    # A container with a read-only root still has /dev/shm.
    for base in filter(None, (os.environ.get("TMPDIR"), "/tmp", "/dev/shm")):
        with suppress(OSError):
            directory = _create_private_directory(Path(base))
            # Reuse the code that was compiled when the container image was built.
            for source in Path(configured).glob("*/*.nb?") if configured else ():
                copy = directory / source.parent.name / source.name
                if not copy.exists():
                    copy.parent.mkdir(exist_ok=True)
                    shutil.copyfile(source, temporary := copy.with_suffix(f".{os.getpid()}"))
                    temporary.replace(copy)
            os.environ[_CACHE_VARIABLE] = str(directory)
            if numba := sys.modules.get("numba"):
                numba.config.reload_config()
            return


def _is_writable(directory: Path) -> bool:
    """Return whether `directory` is writable or can be created."""
    nearest = next(path for path in (directory, *directory.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _create_private_directory(base: Path) -> Path:
    """The cache contains executable code, so reject a directory that another user can access."""
    directory = base / f"riskhull-numba-{os.getuid()}"
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(directory)
    return directory
