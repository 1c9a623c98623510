"""Behaviour that all estimators share."""

import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import riskhull
from riskhull.core.limits import TooLargeError
from riskhull.core.runtime import Runtime
from riskhull.methods import METHODS
from riskhull.tables.sources import as_table
from tests.support.estimators import make_fast_estimator

# scikit-learn's checks fit each estimator about 100 times, to test its interface.
SMALL_GRIDS = {
    "aggregation": {"splits": 2},
    "besov": {"spins": 1, "alphas": [1e-2, 1e-3]},
    "dyadic": {"cuts": "range", "depth": 3},
    "rhm": {"sigmas": [0.3]},
}
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "Repeating a row changes the random folds."
}


def make_data(method, n=150):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    y = X[:, 0] + 0.3 * rng.normal(size=n)
    return X, y if METHODS[method].tasks[0] == "regression" else np.digitize(y, [-0.5, 0.5])


@parametrize_with_checks(
    [
        make_fast_estimator("auto"),
        *(
            make_fast_estimator(name, task=t, **SMALL_GRIDS.get(name, {}))
            for name in METHODS
            for t in METHODS[name].tasks
        ),
    ],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_data_frames_work_in_pipeline(method):
    X, y = make_data(method)
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline, frame = (
        make_pipeline(scaler, make_fast_estimator(method)),
        pd.DataFrame(X, columns=[*"abc"]),
    )
    assert cross_val_score(pipeline, frame, y, cv=2).min() > 0.6
    assert pipeline.fit(frame, y)[-1].feature_names_in_.tolist() == [*"abc"]


@pytest.mark.parametrize("method", METHODS)
def test_result_is_independent_of_threads_and_saving(method, tmp_path):
    X, y = make_data(method)
    serial, parallel = (METHODS[method]().fit(X, y, runtime=Runtime(threads=t)) for t in (1, 5))
    assert (
        serial.result_ == parallel.result_
        and serial.model_.to_bytes() == parallel.model_.to_bytes()
    )
    serial.model_.save(tmp_path / "model")
    loaded = riskhull.load(tmp_path / "model")
    assert loaded.predict(X, coverage=0.9) == serial.model_.predict(X, coverage=0.9)


@pytest.mark.parametrize("method", METHODS)
def test_expired_budget_gives_complete_model(method):
    X, y = make_data(method, 20_000)
    fitted = METHODS[method](time_budget_s=1e-3).fit(X, y)
    assert "time_budget" in {notice.code for notice in fitted.result_.notices}
    assert sum(entry.weight for entry in fitted.result_.weights) == pytest.approx(1)
    assert len(fitted.predict(X[:9])) == 9


def test_memory_limit_reduces_threads_then_rows_then_raises():
    X, y = make_data("auto", 4_000)
    large_runtime = Runtime(threads=8, memory_mb=8_000)
    runtimes = [replace(large_runtime, memory_mb=mb) for mb in (8_000, 600, 340)]
    plans = [riskhull.Auto().plan(X, y, runtime=runtime).resources for runtime in runtimes]
    assert [plan.n_rows == len(y) for plan in plans] == [True, True, False]
    assert plans[0].threads == 8 > plans[1].threads and plans[1].memory_mb <= 600
    assert "340 MB" in plans[2].make_sampling_notice(plans[2].n_rows, len(y)).message
    with pytest.raises(TooLargeError, match="limit is 200 MB"):
        riskhull.Auto().plan(X, y, runtime=replace(large_runtime, memory_mb=200))


def test_corrupt_or_newer_model_file_is_rejected():
    content = make_fast_estimator("auto").fit(*make_data("auto")).model_.to_bytes()
    rng = np.random.default_rng(0)
    for corrupt in (b"", content[:-30], content[:500] + bytes(50) + content[550:]):
        with pytest.raises(riskhull.ModelFileError, match="not a whole"):
            riskhull.Model.from_bytes(corrupt)
    for index in rng.integers(len(content) - 1500, len(content), 150):
        flipped = content[:index] + bytes([content[index] ^ 0xFF]) + content[index + 1 :]
        try:
            assert riskhull.Model.from_bytes(flipped).to_bytes() == content
        except riskhull.ModelFileError:
            continue
    with zipfile.ZipFile(newer := io.BytesIO(), "w") as archive:
        archive.writestr("model.json", json.dumps({"format_version": 99}))
    with pytest.raises(riskhull.ModelFileError, match="Upgrade"):
        riskhull.Model.from_bytes(newer.getvalue())


def test_import_loads_no_web_or_queue_code():
    code = "import riskhull, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"fastapi", "starlette", "httpx", "redis", "rq", "service", "workers"}.isdisjoint(loaded)


def test_prediction_does_not_materialize_all_features():
    rng, categories = np.random.default_rng(0), np.array([f"kind {index}" for index in range(64)])
    frame = pd.DataFrame(rng.choice(categories, (40_000, 10)), columns=list("abcdefghij"))
    fitted = riskhull.RobustRidge(estimator="ridge", lambdas=[1.0]).fit(
        frame[:1_000], rng.normal(size=1_000)
    )
    tracemalloc.start()
    predictions = fitted.predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    features, _ = fitted.model_.encoder.transform(as_table(frame))
    assert predictions == pytest.approx(
        np.concatenate([fitted.predict(part) for part in (frame[:100], frame[100:])])
    )
    assert peak < features.dense.nbytes * (1 + min(Runtime().threads, 16)) / 12
