"""The service itself: overhead, throughput, memory and recovery from kills."""

import asyncio
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import psutil
from redis import Redis

from benchmarks import loads
from benchmarks.printing import Rows, print_table
from riskhull.core.limits import MB
from tests.support.measurement import sample_periodically, time_call
from tests.support.service import WAIT, Service, run_service
from tests.support.workloads import (
    make_long_job,
    make_noisy_rows,
    make_small_job,
    run_with_kills,
)


def _run_job(service: Service, request: dict[str, Any]) -> dict[str, Any]:
    return service.http.post("/v1/jobs", json=request, headers=WAIT).raise_for_status().json()


def _measure_overhead(service: Service) -> Rows:
    runs = [time_call(_run_job, service, make_small_job(seed)) for seed in range(41)]
    overheads = [seconds - job["result"]["timing"]["fit_s"] for job, seconds in runs[1:]]
    yield "First job after /readyz, ms", 1000 * runs[0][1], "no compile time"
    yield "Later tiny jobs, median ms", 1000 * statistics.median(s for _, s in runs[1:]), ""
    yield "Of which the service's, median ms", 1000 * statistics.median(overheads), "under 50"
    path = f"/v1/models/{runs[0][0]['model_id']}/batch"
    dataset = service.http.post("/v1/datasets", content="x0,x1,x2\n" + "1,2,3\n" * 100).json()
    post_batch = partial(service.http.post, path, json={"dataset_id": dataset["id"]}, headers=WAIT)
    seconds = [time_call(lambda: post_batch().raise_for_status())[1] for _ in range(5)]
    yield "Batch job of 100 rows, median ms", 1000 * statistics.median(seconds), ""


def _time_predictions(
    service: Service, model_id: str, row: list[float], count: int, clients: int
) -> list[float]:
    """Return each request's seconds. Raw sockets are used, as httpx is slower than the server."""
    body = json.dumps({"X": [row]})
    request = (
        f"POST /v1/models/{model_id}/predict HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    seconds: list[float] = []

    async def run_client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", service.port)
        for _ in range(count // clients):
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head.decode())
            await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            seconds.append(time.perf_counter() - start)
        writer.close()

    async def run_clients() -> None:
        await asyncio.gather(*(run_client() for _ in range(clients)))

    asyncio.run(run_clients())
    return seconds


def _get_rss_mb(service: Service) -> float:
    processes = chain(*map(service.list_processes, ("api", "calc", "worker", "upkeep")))
    return sum(process.memory_info().rss for process in processes) / MB


def _measure_predictions(service: Service, count: int) -> Rows:
    data = make_noisy_rows(2_000, 20, seed=0)
    model_id, row = _run_job(service, {"data": data, "name": "timed"})["model_id"], data["X"][0]
    by_id = _time_predictions(service, model_id, row, 1_000, clients=1)
    yield "One row, 2,000-row model, median ms", 1000 * statistics.median(by_id), "under 5"
    by_name = _time_predictions(service, "timed", row, 1_000, clients=1)
    yield "By name, as a ratio", statistics.median(by_name) / statistics.median(by_id), "under 1.1"
    _time_predictions(service, model_id, row, 1_000, clients=8)
    baseline_mb = _get_rss_mb(service)
    latencies, seconds = time_call(_time_predictions, service, model_id, row, count, clients=8)
    yield "One-row predictions a second, 8 clients", len(latencies) / seconds, "at least 1,000"
    growth_mb = _get_rss_mb(service) - baseline_mb
    yield f"Memory growth over {count:,} predictions, MB", growth_mb, "flat"


def _measure_under_load(service: Service) -> Rows:
    paths = [service.http.post("/v1/jobs", json=make_long_job()).headers["location"] for _ in "ab"]
    with sample_periodically(lambda: time_call(service.http.get, paths[0])[1]) as latencies:
        time.sleep(5)
    yield "Status read while training, 99% ms", 1000 * np.quantile(latencies, 0.99), "under 100"
    _, seconds = time_call(_run_job, service, make_small_job(0))
    yield "Tiny job beside two long ones, ms", 1000 * seconds, ""
    time.sleep(0.2)
    running, start = service.list_processes("job"), time.perf_counter()
    for path in paths:
        service.http.post(f"{path}/cancel").raise_for_status()
    psutil.wait_procs(running, timeout=10)
    yield "Cancel until the cores are free, ms", 1000 * (time.perf_counter() - start), "under 1,000"


def _measure_endurance(service: Service, count: int) -> Rows:
    def run_jobs(seeds: range) -> None:
        with ThreadPoolExecutor(4) as pool:
            for status in pool.map(
                lambda seed: _run_job(service, make_small_job(seed))["status"], seeds
            ):
                assert status == "succeeded"

    def get_redis_bytes() -> int:
        info: Any = Redis.from_url(service.redis_url).info("memory")
        return info["used_memory"]

    run_jobs(range(100))
    memory, stored = _get_rss_mb(service), get_redis_bytes()
    seconds = time_call(run_jobs, range(count))[1]
    yield "Tiny jobs a second, 4 clients", count / seconds, ""
    yield f"Memory growth over {count:,} jobs, MB", _get_rss_mb(service) - memory, "flat"
    yield "Redis growth a job, bytes", (get_redis_bytes() - stored) / count, "under 4,096"


def _measure_recovery(jobs: int, kills: int) -> Rows:
    with run_service() as service:
        outcome = run_with_kills(service, jobs=jobs, clients=20, kills=kills)
    yield (
        f"Kills during {outcome.job_count:,} jobs from 20 clients",
        dict(outcome.kills),
        "50 in 1,000",
    )
    yield "Jobs lost, stuck or failed", outcome.job_count - outcome.succeeded_count, "0"
    yield "Jobs made or finished twice", outcome.duplicate_count, "0"
    yield "Results unlike an undisturbed run's", outcome.mismatch_count, "0"


def _measure_service(scale: float) -> Rows:
    with run_service() as service:
        yield from _measure_overhead(service)
        yield from _measure_predictions(service, int(100_000 * scale))
        yield from _measure_under_load(service)
        yield from _measure_endurance(service, int(5_000 * scale))
    yield from _measure_recovery(int(1_000 * scale), max(4, int(50 * scale)))


def main(scale: float = 1.0, with_loads: bool = True) -> None:
    """Overhead, throughput, memory, recovery and `loads`. `scale` shortens the long runs."""
    print_table(["Measure", "Value", "Target"], _measure_service(scale))
    if with_loads:
        loads.main()
