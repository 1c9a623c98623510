"""Each predictor's ONNX converter agrees with its `predict`."""

from typing import get_args

import numpy as np
import polars as pl
import pytest

pytest.importorskip("onnxruntime")

import riskhull
import riskhull.model.model_onnx
from riskhull.predictors import Predictor
from riskhull.predictors.base_onnx import convert_predictor
from riskhull.predictors.embedding_ridge import EmbeddingPredictor
from riskhull.preprocessing.base_onnx import convert_transformer
from riskhull.preprocessing.encoder import AnyTransformer
from riskhull.preprocessing.numeric import NumberTransformer
from riskhull.preprocessing.text import TextTransformer
from tests.support.onnx_runner import measure_disagreement, open_session


def test_every_predictor_and_transformer_has_a_converter():
    # Free text is refused, and `convert_encoder` converts all numbers together.
    expected = set(get_args(get_args(Predictor)[0])) - {EmbeddingPredictor}
    assert expected <= set(convert_predictor.registry)
    expected = set(get_args(AnyTransformer)) - {TextTransformer, NumberTransformer}
    assert expected <= set(convert_transformer.registry)


def make_interaction_table(row_count, seed):
    rng = np.random.default_rng(seed)
    a, b = np.exp(rng.normal(size=(2, row_count)))
    first, second = rng.integers(8 + seed, size=(2, row_count))
    latent = (a / b > 1) + (first * 3 + second * first + second) % 3 + rng.normal(0, 0.1, row_count)
    categories = {"first": [f"f{i}" for i in first], "second": [f"s{i}" for i in second]}
    return pl.DataFrame({"a": a, "b": b, **categories}), latent


@pytest.mark.parametrize("class_edges", [None, [1.5], [0.5, 1.5]], ids=str)
@pytest.mark.parametrize(
    "candidate",
    [
        {"family": "extra trees", "interactions": True, "n_estimators": 3},
        {"family": "boosted trees", "interactions": True},
        {"family": "neural network", "n_steps": 100},
        {"family": "sparse linear"},
        {"family": "kernel ridge"},
    ],
    ids=lambda candidate: candidate["family"],
)
def test_each_family(candidate, class_edges):
    X, y = make_interaction_table(1000, seed=0)
    y = y if class_edges is None else np.digitize(y, class_edges).astype(str)
    model = riskhull.Auto(candidates=[candidate]).fit(X, y).model_
    if candidate.get("interactions"):
        assert any(member.interactions for member in model.scenarios[0].predictors[0].members)
    rows = make_interaction_table(300, seed=1)[0]
    error, mismatch_count = measure_disagreement(open_session(model.to_onnx()), model, rows)
    assert error < 1e-4 and mismatch_count == 0


@pytest.mark.parametrize(
    "options", [{}, {"metric": "rmsle"}, {"exposure_column": "b"}, None], ids=str
)
def test_candidate_columns(options):
    X, y = make_interaction_table(200, seed=0)
    y = y + 1
    X = X.with_columns(own=y if options is not None else 1 / (1 + np.exp(2.5 - y)))
    estimator = riskhull.Auto(preset="fast", candidate_columns=["own"], **options or {})
    noisy = y + np.random.default_rng(0).uniform(0, 1, len(y))
    model = estimator.fit(X, noisy if options is not None else noisy > 3).model_
    assert "external" in [predictor.kind for predictor in model.scenarios[0].predictors]
    error, mismatch_count = measure_disagreement(open_session(model.to_onnx()), model, X)
    assert error < 1e-4 and mismatch_count == 0
