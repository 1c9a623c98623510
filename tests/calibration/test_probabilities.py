import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn import metrics

from riskhull import Auto, InputError
from riskhull.calibration.calibrator_fitting import fit_calibrator
from riskhull.core.predictions import Predictions
from riskhull.diagnostics.scorecard import compute_scorecard
from riskhull.metrics import Metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.numerics.softmax import fit_softmax
from tests.support.known_risk import SimulatedData


def test_calibration_recovers_the_true_link():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 1))
    truth = expit(3 * scores[:, 0] - 1)
    rows = EvaluationSet.from_independent_rows((rng.random(len(truth)) < truth).astype(int))
    calibrator, cross_predict = fit_calibrator(scores, rows, keep_threshold=False)
    for probabilities in (calibrator.predict_probabilities(scores), cross_predict(scores)):
        assert np.abs(probabilities[:, 1] - truth).max() < 0.04


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(4, 80), st.sampled_from([1, 3]), st.floats(1e-6, 1e3))
def test_keep_threshold_preserves_predicted_class(seed, n, k, size):
    rng = np.random.default_rng(seed)
    scores, y = size * rng.normal(size=(n, k)), rng.integers(max(k, 2), size=n)
    calibrator, _ = fit_calibrator(
        scores, EvaluationSet.from_independent_rows(y), keep_threshold=True
    )
    probabilities = calibrator.predict_probabilities(scores)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    predicted = scores.argmax(axis=1) if k > 1 else scores[:, 0] >= 0
    assert (probabilities.argmax(axis=1) == predicted).all()


def test_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    p, y = rng.multinomial(20, [1 / 3] * 3, 300) + 1.0, rng.integers(3, size=300)
    p, w = p / p.sum(axis=1, keepdims=True), rng.uniform(0.5, 2, 300)
    actual = compute_scorecard(
        Metric(metric="error_rate"),
        EvaluationSet(y, w, np.arange(300)),
        Predictions(p.argmax(axis=1), p),
        0.95,
    ).metrics
    weighted = {"sample_weight": w}
    assert actual.auc == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr", **weighted))
    assert actual.log_loss == pytest.approx(metrics.log_loss(y, p, **weighted))
    recall = metrics.balanced_accuracy_score(y, p.argmax(axis=1), **weighted)
    assert actual.balanced_accuracy == pytest.approx(recall)


def test_sets_by_class_cover_a_rare_class():
    draw = SimulatedData.generate("imbalanced", 900, 0)
    model = Auto(preset="fast").fit(draw.X, draw.y).model_

    def measure_rare_coverage(by_class):
        response = model.predict(draw.X_test, coverage=0.9, by_class=by_class)
        assert all(
            label in labels
            for label, labels in zip(response.predictions, response.sets, strict=True)
        )
        return np.average([1 in labels for labels in response.sets], weights=draw.truth[:, 1])

    assert measure_rare_coverage(False) < 0.6 and measure_rare_coverage(True) > 0.84
    with pytest.raises(InputError, match="at most"):
        model.predict(draw.X_test, coverage=0.9999)


def test_calibration_corrects_class_balanced_scores():
    rng = np.random.default_rng(0)
    logits = 1.2 * rng.normal(size=1000) - 4
    rows = EvaluationSet.from_independent_rows((rng.random(1000) < expit(logits)).astype(int))
    scores = np.tanh((logits[:, None] + 3.5) / 2)
    probabilities = fit_calibrator(scores, rows, keep_threshold=False)[1](scores)
    assert probabilities[:, 1].mean() == pytest.approx(rows.y.mean(), rel=0.1)


@pytest.mark.parametrize("k", [1, 4])
def test_softmax_fit_matches_scipy_with_and_without_a_block(k):
    rng, n_classes = np.random.default_rng(k), max(k, 2)
    F, weights, blocks = rng.normal(size=(600, k, 3)), rng.uniform(0.5, 2, 600), np.arange(600) % 5
    full = F if k > 1 else np.concatenate([-F / 2, F / 2], axis=1)
    y = (full @ [2, 1, -1] + np.arange(n_classes) + rng.gumbel(size=(600, n_classes))).argmax(
        axis=1
    )

    def solve_with_scipy(kept):
        def compute_objective(theta):
            logs = log_softmax(full @ theta[:3] + theta[3:], axis=1)[np.arange(600), y]
            return theta[:3] @ theta[:3] / 2 + 2 * theta[3:] @ theta[3:] - (weights * kept) @ logs

        bounds = [(0, None)] * 3 + [(None, None)] * n_classes
        return minimize(compute_objective, np.zeros(3 + n_classes), bounds=bounds).x

    full_fit, block_fits = fit_softmax(
        F.__getitem__, y, weights, blocks, precision=np.eye(3), initial_slopes=1.0, min_slopes=0.0
    )
    for fit, kept in ((full_fit, blocks >= 0), (block_fits[2], blocks != 2)):
        assert np.r_[fit.slopes, fit.biases] == pytest.approx(solve_with_scipy(kept), abs=0.03)
