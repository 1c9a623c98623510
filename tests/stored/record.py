"""Records what a service stores, for later releases to open: `python -m tests.stored.record N`.

Run it once when a stored format gets a new version, and keep the earlier files.
"""

import json
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from redis import Redis

from riskhull.methods import METHODS
from tests.support.service import WAIT, run_service

ROOT = Path(__file__).parents[2]
ARCHIVES = sorted(Path(__file__).parent.glob("format-*.zip"))
READERS = {
    "string": Redis.get,
    "zset": lambda redis, key: dict(redis.zrange(key, 0, -1, withscores=True)),
}


def iter_fit_requests():
    """Tables and options that together cover every column type and predictor kind."""
    rents = pl.read_csv(ROOT / "examples" / "rents.csv", infer_schema=False)[:60]
    seeds = pl.read_csv(ROOT / "examples" / "seeds.csv")[:60]
    for name, method in METHODS.items():
        table, target = (rents, "rent") if "regression" in method.tasks else (seeds, "variety")
        yield table, {"target": target, "method": name} | ({"spins": 1} if name == "besov" else {})
    yield seeds, {"target": "variety", "method": "aggregation", "preset": "thesis"}
    visits, sales, tickets = (
        pl.read_csv(ROOT / "examples" / f"{name}.csv")[:240]
        for name in ("visits", "sales", "tickets")
    )
    yield visits, {"target": "pressure", "quantile": 0.9, "name": "pressure"}
    yield sales, {"target": "loaves"}
    yield tickets[:80], {"target": "team", "metric": "balanced_accuracy"}
    X = np.random.default_rng(0).integers(20, size=(6_100, 1))
    large = pl.DataFrame(X).with_columns(y=X[:, 0] > 8)
    yield large, {"target": "y", "method": "aggregation", "splits": 1}
    shop = pl.int_range(len(X), eager=True) % 90
    shops = large.with_columns(shop="shop " + shop.cast(pl.String), y=large["y"] & (shop % 3 > 0))
    yield shops, {"target": "y", "method": "auto"}


def record_exchanges(http):
    requests = []
    for table, query in iter_fit_requests():
        job = (
            http.post("/v1/fit", params=query, content=table.write_csv()).raise_for_status().json()
        )
        model = f"/v1/models/{job['model_id']}"
        paths = [f"/v1/jobs/{job['id']}", f"/v1/datasets/{job['dataset_id']}", model]
        requests += [{"method": "GET", "url": path} for path in paths]
        rows = table[:4].write_csv()
        requests.append({"method": "POST", "url": f"{model}/predict?coverage=0.8", "content": rows})
        requests.append({"method": "POST", "url": f"{model}/predict?explain=true", "content": rows})
        requests.append(
            {"method": "POST", "url": f"{model}/drift", "content": table[:50].write_csv()}
        )
    requests.append({"method": "GET", "url": "/v1/names/pressure"})
    batch = http.post(f"{model}/batch", json={"dataset_id": job["dataset_id"]}, headers=WAIT)
    requests.append({"method": "GET", "url": batch.headers["location"]})
    return [(request, http.request(**request).raise_for_status().json()) for request in requests]


def assert_matches_recording(actual, expected):
    """Later releases may add fields, and other processors round differently."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_matches_recording(actual[name], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_matches_recording(*pair)
    else:
        assert actual == (
            pytest.approx(expected, rel=1e-3, abs=1e-4) if type(expected) is float else expected
        )


if __name__ == "__main__":
    path = Path(__file__).with_name(f"format-{sys.argv[1]}.zip")
    with run_service() as service, zipfile.ZipFile(path, "x", zipfile.ZIP_LZMA) as archive:
        archive.writestr("exchanges.json", json.dumps(record_exchanges(service.http)))
        redis = Redis.from_url(service.redis_url, decode_responses=True)
        kinds = ("data", "job", "model", "name", "name-history", "index", "usage")
        keys = [key for kind in kinds for key in redis.keys(f"riskhull:{kind}:*")]
        records = {key: READERS[redis.type(key)](redis, key) for key in keys}
        archive.writestr("redis.json", json.dumps(records))
        for blob in service.data_dir.glob("blobs/*/*"):
            archive.write(blob, blob.relative_to(service.data_dir))
