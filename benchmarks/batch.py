"""Batch jobs: peak memory, and CPU time per row beside a direct prediction."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import psutil

from benchmarks.printing import Rows, print_table
from tests.support.measurement import sample_periodically
from tests.support.service import WAIT, Service, run_service

_DIRECT_PROBABILITIES = 4_000_000


def _make_table(n_rows: int, n_classes: int, seed: int) -> pl.DataFrame:
    """A unique text id, ten numbers and a class."""
    rng, centers = (
        np.random.default_rng(seed),
        np.random.default_rng(0).normal(size=(n_classes, 10)),
    )
    labels = rng.integers(n_classes, size=n_rows)
    frame = pl.DataFrame((centers[labels] + rng.normal(size=(n_rows, 10))).round(4))
    ids = pl.format("id-{}", pl.int_range(n_rows))
    return frame.with_columns(id=ids, target=pl.format("class {}", pl.Series(labels)))


@contextmanager
def _track_cpu_seconds(service: Service, role: str) -> Iterator[dict[int, float]]:
    """Yield each process's CPU seconds in the block, sampled because it may exit."""
    initial = {each.pid: sum(each.cpu_times()[:2]) for each in service.list_processes(role)}
    seconds: dict[int, float] = {}

    def record_seconds() -> float:
        for process in service.list_processes(role):
            with suppress(psutil.NoSuchProcess):
                seconds[process.pid] = sum(process.cpu_times()[:2]) - initial.get(process.pid, 0)
        return sum(seconds.values())

    with sample_periodically(record_seconds, interval_s=0.1):
        yield seconds
    record_seconds()


def _measure_batch(service: Service, n_rows: int, n_classes: int) -> Rows:
    # With the cheapest family, reading and writing take the largest part of the time.
    method = {"name": "auto", "preset": "fast", "families": ["linear"]}
    training = _make_table(max(2_000, 10 * n_classes), n_classes, seed=1)
    path = f"/v1/models/{service.fit(training, method=method, ignore=['id'])[0]['model_id']}"
    frame = _make_table(n_rows, n_classes, seed=2).drop("target")

    head = frame.head(min(_DIRECT_PROBABILITIES // n_classes, 500_000))
    with _track_cpu_seconds(service, "calc") as seconds:
        service.http.post(f"{path}/predict?keep=id", content=head.write_csv()).raise_for_status()
    direct_s = sum(seconds.values()) / len(head)

    for file_format in ("csv", "parquet"):
        getattr(frame, f"write_{file_format}")(file := io.BytesIO())
        dataset = service.http.post("/v1/datasets", content=file.getvalue()).raise_for_status()
        request = {"dataset_id": dataset.json()["id"], "keep": ["id"]}
        with (
            service.sample_job_memory() as memory_mb,
            _track_cpu_seconds(service, "job") as seconds,
        ):
            job = service.http.post(f"{path}/batch", json=request, headers=WAIT).json()
        if job["status"] != "succeeded" or job["predictions"]["n_rows"] != n_rows:
            raise RuntimeError(f"The batch did not predict every row: {job}")
        batch_s = sum(seconds.values()) / n_rows
        service.http.delete(f"/v1/jobs/{job['id']}")
        service.http.delete(f"/v1/datasets/{request['dataset_id']}")
        yield (
            f"{n_rows:,}",
            n_classes,
            file_format,
            max(memory_mb),
            1e6 * batch_s,
            batch_s / direct_s,
        )


def main(scale: float = 1.0) -> None:
    """Batches of 5,000,000 rows, and of 200,000 rows and 200 classes. `scale` shortens them."""
    header = ["Rows", "Classes", "Input", "Peak MB", "CPU µs a row", "Ratio to direct"]
    with run_service() as service:
        for n_rows, n_classes in ((200_000, 200), (5_000_000, 2)):
            print_table(header, _measure_batch(service, int(n_rows * scale), n_classes))
