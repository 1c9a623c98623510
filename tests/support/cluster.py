"""An API and workers with separate data directories, which share only Redis and a blob URL."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
import redis

from tests.support.polling import wait_until
from tests.support.service import Service, find_free_port
from tests.support.workloads import read_metric
from workers.processes.conda import install_conda_program
from workers.processes.local_redis import lock_local_redis

_wait_for_startup = partial(
    wait_until, timeout_s=150, retry_on=(httpx.TransportError, redis.ConnectionError)
)


@contextmanager
def _run_process(
    command: list[str], directory: Path, **variables: str
) -> Iterator[subprocess.Popen]:
    devnull = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=directory, env=os.environ | variables, stdout=devnull, stderr=devnull
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def run_redis_server(directory: Path, *options: str) -> Iterator[tuple[subprocess.Popen, str]]:
    """Yield the process and URL of a durable Redis with its files in `directory`."""
    with (
        lock_local_redis(directory) as local,
        _run_process([*local.command, *options], directory) as process,
    ):
        with redis.Redis.from_url(local.url) as client:
            _wait_for_startup(client.ping)
        yield process, local.url


@contextmanager
def run_s3_server(directory: Path) -> Iterator[tuple[subprocess.Popen, dict[str, str]]]:
    """Yield a loopback SeaweedFS with the bucket `riskhull`, and its AWS environment variables."""
    from s3fs import S3FileSystem

    weed = shutil.which("weed") or install_conda_program("seaweedfs", "weed")
    assert weed, "SeaweedFS could not be fetched."
    ports = {
        f"{role}.port{kind}": find_free_port()
        for role in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = {
        **ports,
        "dir": directory,
        "ip": "127.0.0.1",
        "s3": "true",
        "s3.port.iceberg": 0,
        "s3.localSocket": directory / "s3.sock",
        "filer.localSocket": directory / "filer.sock",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 30,
    }
    command = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    url, key = f"http://127.0.0.1:{ports['s3.port']}", secrets.token_hex(8)
    variables = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "riskhull",
        "AWS_SECRET_ACCESS_KEY": key,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with _run_process(command, directory, **variables) as process:
        _wait_for_startup(lambda: bool(httpx.get(url, trust_env=False)))
        S3FileSystem(key="riskhull", secret=key, endpoint_url=url).mkdir("riskhull")
        yield process, variables


@dataclass
class Cluster:
    api: Service
    machines: list[Service]
    start: Callable[..., Service]

    def add_machine(self, **settings: object) -> Service:
        """Start a machine with one job worker, pinned to one core where the OS supports it."""
        machine = self.start("worker", workers=1, job_threads=1, **settings)
        if hasattr(os, "sched_setaffinity"):
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(machine.pid, [cores[len(self.machines) % len(cores)]])
        self.machines.append(machine)
        return machine

    def wait_for_workers(self) -> None:
        expected_count = 2 * sum(machine.process.poll() is None for machine in self.machines)
        _wait_for_startup(lambda: read_metric(self.api.http, "riskhull_workers") == expected_count)


@contextmanager
def run_cluster(
    variables: dict[str, str] | None = None, service_type: type[Service] = Service, **shared: object
) -> Iterator[Cluster]:
    """Start Redis and the API only. Blobs are in a shared directory unless `blob_url` is given."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="riskhull-")))
        _, redis_url = stack.enter_context(run_redis_server(root))
        shared = {"redis_url": redis_url, "blob_url": root / "blobs", **shared}

        def start(role: str, **settings: object) -> Service:
            service = service_type(Path(tempfile.mkdtemp(dir=root)), **(shared | settings))
            service.launch(role, variables)
            stack.callback(service.stop)
            stack.callback(service.http.close)
            return service

        yield Cluster(start("api"), [], start)
