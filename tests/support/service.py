"""A real `riskhull serve` in a temporary directory, and a client for it."""

import io
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.context import ForkServerProcess
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx
import psutil

from riskhull.core.limits import MB
from tests.support.measurement import sample_periodically

if TYPE_CHECKING:  # Importing polars starts threads, which the fork server must not have.
    import polars as pl

_STARTUP_TIMEOUT_S = 600
WAIT = {"Prefer": "wait=3600"}


def find_free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def make_service_environment(**settings: object) -> dict[str, str]:
    """Return this process's environment, with `settings` as the only service settings."""
    prefixes = "RISKHULL_", "REDIS_URL"
    environment = {k: v for k, v in os.environ.items() if not k.startswith(prefixes)}
    for name, value in settings.items():
        environment["REDIS_URL" if name == "redis_url" else f"RISKHULL_{name.upper()}"] = str(value)
    return environment


def _to_parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="uncompressed")
    return buffer.getvalue()


def _parse_response(response: httpx.Response) -> Any:
    if response.is_error:
        raise RuntimeError(
            f"{response.request.url.path} gave {response.status_code}: {response.text}"
        )
    return response.json()


class Service:
    def __init__(self, directory: Path, **settings: object) -> None:
        """`settings` are named as in `workers.settings.Settings`."""
        self.settings = settings
        self.data_dir, self.log_file = directory / "data", directory / "service.log"
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=3_700, trust_env=False)

    @property
    def pid(self) -> int:
        """The supervisor's process id."""
        return self.process.pid

    @property
    def redis_url(self) -> str:
        return f"unix://{self.data_dir / 'redis' / 'redis.sock'}"

    def launch(self, role: str, variables: dict[str, str] | None = None) -> None:
        settings = {"port": self.port, "data_dir": self.data_dir, **self.settings}
        environment = make_service_environment(**settings) | (variables or {})
        self.process = self._start_process(role, environment)

    def _start_process(self, role: str, environment: dict[str, str]) -> Any:
        with self.log_file.open("ab") as log:
            command = [sys.executable, "-m", "service", role]
            return subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def start(self) -> None:
        self.launch("serve")
        deadline = time.monotonic() + _STARTUP_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                status = self.http.get("/readyz").status_code
                if status == 200:
                    return
                if status != 503:
                    break
            time.sleep(0.05)
        raise RuntimeError(f"The service did not start:\n{self.log_file.read_text()[-4000:]}")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(60)

    def list_processes(self, role: str = "") -> list[psutil.Process]:
        """Return the live processes whose name contains `role`, such as api, job or redis."""
        processes = []
        for child in psutil.Process(self.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if role in child.name() and child.status() != psutil.STATUS_ZOMBIE:
                    processes.append(child)
        return processes

    def sample_job_memory(self) -> AbstractContextManager[list[float]]:
        """Sample the resident memory of the largest job process, in MB."""

        def get_max_rss_mb() -> float:
            with suppress(psutil.NoSuchProcess):
                jobs = self.list_processes("job")
                return max((job.memory_info().rss / MB for job in jobs), default=0)
            return 0

        return sample_periodically(get_max_rss_mb, interval_s=0.1)

    def fit(
        self,
        frame: pl.DataFrame,
        target: str = "target",
        *,
        method: dict[str, Any] | None = None,
        **job_options: Any,
    ) -> tuple[dict[str, Any], float]:
        """Return the succeeded job, and the seconds from the upload's start to the job's end."""
        table = _to_parquet(frame)
        request = {"target": target, **({"method": method} if method else {}), **job_options}
        start = time.perf_counter()
        request["dataset_id"] = _parse_response(self.http.post("/v1/datasets", content=table))["id"]
        job = _parse_response(self.http.post("/v1/jobs", json=request, headers=WAIT))
        seconds = time.perf_counter() - start
        self.http.delete(f"/v1/datasets/{request['dataset_id']}")
        if job["status"] != "succeeded":
            raise RuntimeError(f"The job is {job['status']}: {job['error']}")
        return job, seconds

    def predict(self, model_id: str, frame: pl.DataFrame, **query: Any) -> dict[str, Any]:
        path = f"/v1/models/{model_id}/predict"
        return _parse_response(self.http.post(path, content=_to_parquet(frame), params=query))


class ForkedService(Service):
    """Runs the same command in a fork of a process that has loaded its code, which is quicker."""

    def _start_process(self, role: str, environment: dict[str, str]) -> Any:
        multiprocessing.set_forkserver_preload(["tests.support.preload"])
        process = _ForkedProcess(target=_run_command, args=(role, environment, self.log_file))
        process.start()
        return process


class _ForkedProcess(ForkServerProcess):
    """Adds the methods of `subprocess.Popen` that a `Service` needs."""

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self, timeout: float) -> int:
        self.join(timeout)
        assert self.exitcode is not None, f"The service did not exit within {timeout} s."
        return self.exitcode


def _run_command(role: str, environment: dict[str, str], log_file: Path) -> None:
    from service.cli import app

    os.environ.clear()
    os.environ.update(environment)
    with log_file.open("ab") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    app([role])


@contextmanager
def run_service(service_type: type[Service] = Service, /, **settings: object) -> Iterator[Service]:
    with tempfile.TemporaryDirectory(prefix="riskhull-") as directory:
        service = service_type(Path(directory), **settings)
        with service.http:
            try:
                service.start()
                yield service
            finally:
                service.stop()
