"""Job requests of known duration, and a fault injection run that kills random processes."""

import itertools
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.service import Service

_TIMEOUT_S = 120
_KILL_INTERVAL_S = (0.1, 0.8)
_DISTINCT_JOBS = 25


def make_noisy_rows(n_rows: int, n_columns: int, *, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).round(4)
    return {"X": X.tolist(), "y": np.where(X[:, 0] > rng.normal(size=n_rows), "a", "b").tolist()}


def make_small_job(seed: int = 0) -> dict[str, Any]:
    data = make_noisy_rows(40, 3, seed=seed)
    return {"data": data, "method": {"name": "aggregation"}, "seed": seed}


def make_long_job(n_rows: int = 2_500) -> dict[str, Any]:
    """Return a request that keeps every core busy for minutes."""
    method = {"name": "aggregation", "kernel": "gaussian", "splits": 20}
    grids = {"sigmas": np.geomspace(0.1, 1, 32).tolist(), "alphas": [1e-5, 1e-6, 1e-7, 1e-8]}
    return {"data": make_noisy_rows(n_rows, 5, seed=0), "method": method | grids}


def get_deterministic_result(job: dict[str, Any]) -> dict[str, Any]:
    """Return the job's result without ids and timings."""
    return {k: v for k, v in (job["result"] or {}).items() if k not in ("model_id", "timing")}


def read_metric(http: httpx.Client, name: str, **labels: str) -> float:
    families = text_string_to_metric_families(request_with_retry(http, "GET", "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def request_with_retry(
    http: httpx.Client, method: str, path: str, **request: Any
) -> httpx.Response:
    """Retry after connection errors and 503 responses."""
    deadline = time.monotonic() + _TIMEOUT_S
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            response = http.request(method, path, **request)
            if response.status_code != 503:
                return response.raise_for_status()
        time.sleep(0.1)
    raise TimeoutError(f"{method} {path} did not succeed within {_TIMEOUT_S} s.")


def _run_job(http: httpx.Client, request: dict[str, Any], key: str) -> dict[str, Any]:
    headers = {"Idempotency-Key": key}
    job = request_with_retry(http, "POST", "/v1/jobs", json=request, headers=headers).json()
    deadline = time.monotonic() + _TIMEOUT_S
    while job["finished_at"] is None and time.monotonic() < deadline:
        path = f"/v1/jobs/{job['id']}"
        job = request_with_retry(http, "GET", path, headers={"Prefer": "wait=10"}).json()
    return job


def _count_resources(http: httpx.Client, resource: str) -> int:
    total, query = 0, {"limit": 1_000}
    while True:
        page = request_with_retry(http, "GET", f"/v1/{resource}", params=query).json()
        total, query["cursor"] = total + len(page["items"]), page["next_cursor"]
        if page["next_cursor"] is None:
            return total


def _read_counts(http: httpx.Client) -> np.ndarray:
    request_with_retry(http, "GET", "/readyz")
    finished = read_metric(http, "riskhull_jobs_finished_total")
    return np.array([finished, _count_resources(http, "jobs"), _count_resources(http, "models")])


@dataclass(frozen=True)
class KillTestResult:
    job_count: int
    kills: Counter[str]
    succeeded_count: int
    duplicate_count: int
    mismatch_count: int


def run_with_kills(service: Service, *, jobs: int, clients: int, kills: int) -> KillTestResult:
    """Submit jobs from `clients` threads until there have been `jobs` jobs and `kills` kills."""
    http, rng, job_indices = service.http, random.Random(0), itertools.count()
    requests = [make_small_job(seed) for seed in range(min(jobs, _DISTINCT_JOBS))]
    baselines = (_run_job(http, request, f"baseline-{request['seed']}") for request in requests)
    expected = [get_deterministic_result(job) for job in baselines]
    initial_counts, killed = _read_counts(http), Counter[str]()

    def run_client() -> list[tuple[bool, bool]]:
        outcomes = []
        with httpx.Client(base_url=service.url, timeout=30, trust_env=False) as client_http:
            while (index := next(job_indices)) < jobs or killed.total() < kills:
                job = _run_job(client_http, requests[index % len(requests)], f"killed-{index}")
                is_same = get_deterministic_result(job) == expected[index % len(requests)]
                outcomes.append((job["status"] == "succeeded", is_same))
        return outcomes

    with ThreadPoolExecutor(clients) as pool:
        futures, roles = [pool.submit(run_client) for _ in range(clients)], list[str]()
        while not all(future.done() for future in futures):
            time.sleep(rng.uniform(*_KILL_INTERVAL_S))
            roles = roles or rng.sample(["job", "worker", "api", "redis"], 4)
            if killed.total() < 2 * kills and (processes := service.list_processes(roles[-1])):
                with suppress(psutil.NoSuchProcess):
                    rng.choice(processes).kill()
                    killed[roles.pop()] += 1
        outcomes = [outcome for future in futures for outcome in future.result()]
    return KillTestResult(
        job_count=len(outcomes),
        kills=killed,
        succeeded_count=sum(succeeded for succeeded, _ in outcomes),
        duplicate_count=int(np.abs(_read_counts(http) - initial_counts - len(outcomes)).max()),
        mismatch_count=sum(not is_same for _, is_same in outcomes),
    )
