"""Upload of large CSV files over HTTP, and rejection of files that exceed a limit."""

import gzip
import io
import statistics
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from benchmarks.printing import Row, Rows, print_table
from riskhull.core import limits
from tests.support.measurement import sample_periodically, time_call
from tests.support.service import Service, run_service

MB = 10**6


def make_csv(kind: str, size: int) -> bytes:
    """Return about `size` bytes: 20 numeric columns, or mixed types with missing values."""

    def make_rows(n: int) -> bytes:
        rng = np.random.default_rng(0)
        frame = pl.DataFrame(rng.normal(size=(n, 20 if kind == "numbers" else 10)).round(6))
        if kind == "mixed":
            frame = frame.with_columns(
                *(pl.Series(f"count{i}", rng.poisson(10**i, n)) for i in range(4)),
                *(
                    pl.Series(f"word{i}", rng.integers(0, 4**i + 2, n)).cast(pl.String)
                    + "é" * i
                    + "_w"
                    for i in range(4)
                ),
                gappy=pl.Series(np.where(rng.random(n) < 0.1, np.nan, 1.5)).fill_nan(None),
                day=pl.Series(rng.integers(18_000, 20_000, n)).cast(pl.Date),
                key="row-" + pl.int_range(n).cast(pl.String),
            )
        buffer = io.BytesIO()
        frame.write_csv(buffer)
        return buffer.getvalue()

    return make_rows(size * 5000 // len(make_rows(5000)))


def _upload_body(service: Service, body: bytes) -> tuple[httpx.Response, float, float]:
    """Return the response, its seconds, and the API's peak memory growth in MB."""

    def get_rss_bytes() -> int:
        total = 0
        for process in service.list_processes("api") + service.list_processes("calc"):
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total

    # Send in chunks, as a client sends a file: one large buffer would be copied at every send.
    chunks = (body[offset : offset + 2**20] for offset in range(0, len(body), 2**20))
    headers = {"Content-Length": str(len(body))}
    with sample_periodically(get_rss_bytes, interval_s=0.05) as memory:
        post = service.http.post
        response, elapsed = time_call(post, "/v1/datasets", content=chunks, headers=headers)
    if response.is_success:
        service.http.delete(response.headers["Location"])
    return response, elapsed, (max(memory) - memory[0]) / MB


def _measure_upload(service: Service, kind: str, size_mb: int, repeats: int) -> Row:
    body = make_csv(kind, size_mb * MB)
    upload_times, polars_times, peaks = [], [], []
    with (
        TemporaryDirectory() as directory,
        httpx.Client(base_url=service.url, trust_env=False) as health_client,
    ):
        path = Path(directory) / "table.csv"
        path.write_bytes(body)
        for _ in range(repeats):
            polars_times.append(time_call(pl.read_csv, path)[1])
            response, elapsed, peak = _upload_body(service, body)
            response.raise_for_status()
            upload_times.append(elapsed)
            peaks.append(peak)
        with sample_periodically(lambda: time_call(health_client.get, "/healthz")[1]) as latencies:
            _upload_body(service, body)
    upload_s, polars_s = statistics.median(upload_times), statistics.median(polars_times)
    max_latency_ms = 1000 * max(latencies[1:] or latencies)
    return [kind, size_mb, upload_s, polars_s, upload_s / polars_s, max(peaks), max_latency_ms]


def _make_oversized_files() -> Iterator[tuple[str, bytes]]:
    yield "rows", b"a,b\n" + b"1,2\n" * (limits.MAX_ROWS + 1)
    names = ",".join(f"c{index}" for index in range(limits.MAX_COLUMNS + 1))
    yield "columns", f"{names}\n".encode() + (b"1," * limits.MAX_COLUMNS + b"1\n") * 100
    yield "one endless line", b"a," * (50 * MB)
    yield "nesting", b'[{"a":' + b"[" * (50 * MB)
    yield "empty records", b"[" + b"{}," * (20 * MB) + b"{}]"
    bomb = io.BytesIO()
    with gzip.GzipFile(fileobj=bomb, mode="wb", compresslevel=1) as archive:
        for _ in range(limits.MAX_EXPANDED_BYTES // 2**24 + 1):
            archive.write(b"1,2\n" * 2**22)
    yield "gzip expansion", bomb.getvalue()
    buffer = io.BytesIO()
    pl.select(a=pl.repeat(1, 10 * limits.MAX_ROWS, dtype=pl.Int8)).write_parquet(buffer)
    yield "Parquet rows", buffer.getvalue()
    buffer = io.BytesIO()
    repeated = pa.DictionaryArray.from_arrays(np.zeros(4000, np.int32), [b"x" * 500_000])
    pq.write_table(pa.table({"a": repeated}), buffer, compression="zstd")
    yield "Parquet dictionary of 2 GB", buffer.getvalue()
    line = gzip.compress(b"1," * (2 * MB), 1) * 100
    yield "gzip with a line of 400 MB", gzip.compress(b"a,b\n" + b"1,2\n" * 100) + line
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        book.add_worksheet().write_column(0, 0, ["x" * 32_000] * 50_000)
    yield "workbook that shares one long text", buffer.getvalue()
    yield "LIBSVM index", b"1 1:1 2000000000:1\n"


def _measure_rejections(service: Service) -> Rows:
    _upload_body(service, make_csv("numbers", MB))
    for name, body in _make_oversized_files():
        response, elapsed, peak = _upload_body(service, body)
        message = response.json()["detail"][:70]
        yield [name, len(body) / MB, response.status_code, elapsed, peak, message]


def main(repeats: int = 5, size_mb: int = 100) -> None:
    """Times `POST /v1/datasets`, to the synced blob, against `polars.read_csv` of a local file."""
    with run_service() as service:
        _upload_body(service, make_csv("mixed", MB))
        cases = product((max(size_mb // 10, 1), size_mb), ("numbers", "mixed"))
        header = ["Table", "MB", "Upload s", "polars s", "Ratio", "Peak MB", "Slowest /healthz ms"]
        print_table(header, (_measure_upload(service, kind, size, repeats) for size, kind in cases))
        header = ["Exceeded limit", "Body MB", "Status", "s", "Peak MB", "Message"]
        print_table(header, _measure_rejections(service))
