"""A private, durable Redis for `riskhull serve`, found on PATH or installed once."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from riskhull.core.limits import MB
from workers.processes.conda import install_conda_program

DURABILITY_CONFIG = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
_RESERVE_BYTES = 8 * MB
_MAX_SOCKET_PATH = 100


class StartupError(Exception):
    """The service cannot start. The message is for the operator."""


class DataDirectoryLockedError(StartupError):
    """A running service holds the lock on the data directory. `url` is that of its Redis."""

    def __init__(self, data_dir: Path, url: str) -> None:
        super().__init__(
            f"Another service is using {data_dir}. Stop it, or choose another --data-dir."
        )
        self.url = url


def _make_socket_url(socket: str | Path) -> str:
    return f"unix://{quote(str(socket))}"


@dataclass(frozen=True)
class LocalRedis:
    """The command and address of one data directory's server."""

    program: str
    directory: Path
    socket: Path

    @property
    def url(self) -> str:
        return _make_socket_url(self.socket)

    @property
    def log_file(self) -> Path:
        return self.directory / "redis.log"

    @property
    def command(self) -> list[str]:
        options = {
            **DURABILITY_CONFIG,
            "port": 0,
            "unixsocket": self.socket,
            "unixsocketperm": 600,
            "dir": self.directory,
            "logfile": self.log_file,
            "save": "",
        }
        arguments = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        return [self.program, *arguments]

    def run(self) -> None:
        """Replace this process with the server."""
        os.execv(self.program, self.command)

    def maintain_disk_reserve(self) -> None:
        """Reserve disk space in a file, and release it to Redis gradually when the disk fills.

        Redis exits when it cannot write, and without Redis users cannot delete anything.
        """
        reserve_file = self.directory / "spare-space"
        with suppress(OSError):
            free_bytes, reserved_bytes = shutil.disk_usage(self.directory).free, 0
            with suppress(FileNotFoundError):
                reserved_bytes = reserve_file.stat().st_size
            if free_bytes < MB / 2 and reserved_bytes:
                os.truncate(reserve_file, max(reserved_bytes - MB, 0))
            elif free_bytes > 2 * _RESERVE_BYTES and reserved_bytes < _RESERVE_BYTES:
                # The file system might compress zeros.
                reserve_file.write_bytes(os.urandom(_RESERVE_BYTES))


@contextmanager
def lock_local_redis(data_dir: Path) -> Iterator[LocalRedis]:
    """Lock the data directory and yield its server's configuration. The server is not started."""
    directory = data_dir.resolve() / "redis"
    directory.mkdir(mode=0o700, exist_ok=True)
    socket = directory / "redis.sock"
    with (directory / "lock").open("a+") as lock, ExitStack() as stack:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise DataDirectoryLockedError(
                data_dir, _make_socket_url(lock.read() or socket)
            ) from None
        lock.truncate(0)
        if len(os.fsencode(socket)) > _MAX_SOCKET_PATH:
            socket = Path(stack.enter_context(tempfile.TemporaryDirectory())) / socket.name
            print(socket, end="", file=lock, flush=True)
        _convert_dump_to_aof(directory)
        yield LocalRedis(find_redis(), directory, socket)


def _convert_dump_to_aof(directory: Path) -> None:
    """With `appendonly`, Redis ignores a dump and starts empty. A dump is a valid AOF file."""
    if (directory / "dump.rdb").exists() and not any(directory.glob("appendonly*")):
        shutil.copyfile(directory / "dump.rdb", directory / "appendonly.aof")


def find_redis() -> str:
    """Return the path of a server executable, installing one if necessary."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program := program or install_conda_program("redis-server >=7", "redis-server"):
        return program
    raise StartupError("Redis could not be fetched. Install redis-server, or set REDIS_URL.")


def create_data_directory(directory: Path) -> None:
    """Create the data directory with mode 0700, unless it is shared."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # A shared directory, or one with other files, keeps its mode. Subdirectories are private.
        status = directory.stat()
        is_private = status.st_uid == os.getuid() and not status.st_mode & stat.S_ISVTX
        if is_private and {entry.name for entry in directory.iterdir()} <= {"redis", "blobs"}:
            directory.chmod(0o700)
        (directory / "blobs").mkdir(exist_ok=True)
    except OSError as error:
        raise StartupError(
            f"Cannot keep data in {directory}: {error.strerror}. Choose another --data-dir."
        ) from None
