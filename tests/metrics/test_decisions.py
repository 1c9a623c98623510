"""The effect of the job's metric on stacking, selection and decisions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from riskhull import Auto, InputError, RiskHullMachine
from riskhull.calibration.calibrator_fitting import fit_calibrator
from riskhull.ensemble.best_candidate import select_best_candidate
from riskhull.ensemble.stacking import cross_fit_stacking, fit_stacking_weights
from riskhull.metrics import METRIC_NAMES, Metric, require_supported_metric
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.model import Model
from riskhull.model_selection.splitters import create_splitter
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData
from tests.support.metrics import (
    TABLE_METRIC_NAMES,
    compute_cost_ratio,
    get_metric_options,
    make_metric,
    make_metric_data,
)

X, RARE, _ = make_metric_data("classification", 2400, np.random.default_rng(0))
_, COUNTS, _ = make_metric_data("regression", 2400, np.random.default_rng(0))
LABELS, N = np.where(RARE, "fraud", "ok"), 400


def make_training_data(name, y, times=None):
    metric = make_metric(name)
    return TrainingData(
        encoded=Features.from_dense(np.zeros((len(y), 1))),
        features=[],
        y=y,
        n_classes=2 if metric.task == "classification" else 0,
        metric=metric,
        weights=np.ones(len(y)),
        splitter=create_splitter(len(y), 0, times=times),
        splits=[],
    )


@pytest.fixture(scope="module")
def default_fit():
    return Auto(preset="fast").fit(X[:N], LABELS[:N])


@pytest.mark.parametrize("metric", TABLE_METRIC_NAMES)
def test_estimate_matches_evaluation_on_new_rows(metric):
    options = get_metric_options(metric)
    y = COUNTS if options["task"] == "regression" else RARE
    fitted = Auto(preset="fast", **options).fit(X[:N], y[:N])
    diagnostics, model = fitted.result_.diagnostics, Model.from_bytes(fitted.model_.to_bytes())
    evaluation, as_loss = model.evaluate(X[N:], y[N:]), make_metric(metric).as_loss
    risk = diagnostics.risk_estimate
    assert (
        risk.metric == evaluation.risk_estimate.metric == metric and risk in diagnostics.estimates
    )
    assert abs(evaluation.risk_estimate.value - risk.value) < 1.5 * (risk.high - risk.low)
    assert [e.metric for e in diagnostics.estimates] == [e.metric for e in evaluation.estimates]
    assert as_loss(diagnostics.oracle.best) <= as_loss(diagnostics.oracle.worst)
    if metric != "error_rate":
        assert as_loss(evaluation.risk_estimate.value) < as_loss(evaluation.baseline)
    if metric == "pinball":
        assert np.mean(y[N:] <= fitted.predict(X[N:])) == pytest.approx(0.9, abs=0.05)
    if metric == "poisson_deviance":
        assert fitted.predict(X[N:]).min() > 0


def test_cost_is_close_to_bayes_rule():
    assert compute_cost_ratio(1000, 0) < 1.25


def test_class_weights_change_only_decisions(default_fit):
    weighted = Auto(preset="fast", class_weight="balanced").fit(X[:N], LABELS[:N])
    before, after = default_fit.result_.diagnostics, weighted.result_.diagnostics
    assert weighted.predict_proba(X) == pytest.approx(default_fit.predict_proba(X))
    assert after.baseline == before.baseline == pytest.approx(RARE[:N].mean())
    assert np.sum(after.metrics.confusion_matrix[0]) == RARE[:N].sum()
    flagged = weighted.predict(X) == "fraud"
    assert (flagged == (default_fit.predict_proba(X)[:, 0] > RARE[:N].mean())).all()


def test_threshold_matches_operating_point(default_fit):
    probabilities, diagnostics = default_fit.predict_proba(X)[:, 0], default_fit.result_.diagnostics
    prediction = default_fit.model_.predict(X, threshold=0.1, coverage=0.9)
    assert prediction.predictions == np.where(probabilities >= 0.1, "fraud", "ok").tolist()
    assert all(
        label in label_set
        for label, label_set in zip(prediction.predictions, prediction.sets, strict=True)
    )
    out_of_fold = np.array(default_fit.out_of_fold_.prediction.probabilities)[:, 0]
    truth = RARE[default_fit.out_of_fold_.rows - 1]
    for point in diagnostics.operating_points:
        flagged = out_of_fold >= point.threshold
        assert point.flagged == pytest.approx(flagged.mean())
        assert point.precision == pytest.approx(precision_score(truth, flagged))
        assert point.recall == pytest.approx(recall_score(truth, flagged))
    assert "precision_recall" in [curve.name for curve in diagnostics.curves]
    with pytest.raises(InputError, match="between 0 and 1"):
        default_fit.model_.predict(X, threshold=20)
    with pytest.raises(InputError, match="set `coverage`"):
        default_fit.model_.predict(X, by_class=True)


def test_tuned_threshold_gains_nothing_on_random_labels():
    gains = []
    for seed in range(8):
        y = np.random.default_rng(seed).random(150) < 0.2
        diagnostics = (
            Auto(preset="fast", metric="f1", seed=seed).fit(X[:150], y).result_.diagnostics
        )
        gains.append(diagnostics.risk_estimate.value - diagnostics.baseline)
    assert np.mean(gains) < 0.01


@pytest.mark.parametrize(
    ("y", "options", "field", "pattern"),
    [
        (X[:, 0], {"metric": "rmsle"}, "metric", "non-negative target"),
        (X[:, 0], {"metric": "poisson_deviance"}, "metric", "non-negative target"),
        (X[:, 0], {"metric": "auc"}, "metric", "for classification.*`mae`"),
        (X[:, 0], {"metric": "pinball"}, "metric", "needs `quantile`"),
        (X[:, 0], {"metric": "mae", "quantile": 0.9}, "metric", "conflicts with `mae`"),
        (X[:, 0], {"class_weight": "balanced"}, "class_weight", "for classification"),
        (LABELS, {"quantile": 0.9}, "quantile", "for regression"),
        (LABELS, {"metric": "cost"}, "metric", "needs `costs`"),
        (LABELS, {"costs": {"fraud": {"fine": 5}}}, "costs", "'fine'.*'fraud', 'ok'"),
        (LABELS, {"costs": {"fraud": {"ok": 0}, "ok": {"fraud": 0}}}, "costs", "the same cost"),
        (LABELS, {"positive_class": "yes"}, "positive_class", "'yes'"),
        (LABELS, {"class_weight": {"q": 2}}, "class_weight", "'q'"),
        (LABELS, {"class_weight": "balanced", "costs": {}}, "class_weight", "only one"),
    ],
)
def test_invalid_metric_options_are_rejected(y, options, field, pattern):
    with pytest.raises(InputError, match=pattern) as error:
        Auto(**options).plan(X, y)
    assert error.value.field == field


def test_unsupported_metric_error_lists_capable_methods():
    supported = {"limited": ("rmse", "error_rate"), "any": None}
    require_supported_metric(Metric(metric="rmse"), "limited", supported)
    with pytest.raises(InputError, match=r"only by `rmse`\. The methods that can are `any`"):
        require_supported_metric(Metric(metric="mae"), "limited", supported)


def test_metric_determines_best_candidate():
    """One candidate predicts the majority class. The other ranks well, with false positives."""
    scores = np.array([np.full(len(X), -0.8), X[:, 0]])[..., None]
    selected = {
        metric: select_best_candidate(
            make_training_data(metric, RARE), [np.arange(len(X))], [scores]
        )[0]
        for metric in METRIC_NAMES
        if Metric.registry[metric].task == "classification"
    }
    assert selected.pop("error_rate") == 0 and set(selected.values()) == {1}


def test_quantile_stacking_matches_linear_program():
    rng, n = np.random.default_rng(0), 600
    noise_scale = np.exp(0.7 * rng.normal(size=n))
    y = X[:n, 0] + noise_scale * rng.normal(size=n)
    scores = np.array([X[:n, 0], X[:n, 0] + 2 * noise_scale, X[:n, 1]])
    weights = fit_stacking_weights(
        make_training_data("pinball", y), np.arange(n), scores[..., None]
    )
    exact = linprog(
        np.r_[np.zeros(4), np.full(n, 0.9), np.full(n, 0.1)],
        A_eq=np.vstack(
            [np.c_[scores.T, np.ones(n), np.eye(n), -np.eye(n)], np.arange(4 + 2 * n) < 3]
        ),
        b_eq=np.r_[y, 1],
        bounds=[(None, None) if index == 3 else (0, None) for index in range(4 + 2 * n)],
    )
    assert weights == pytest.approx(exact.x[:3], abs=0.1)
    assert (
        fit_stacking_weights(make_training_data("rmse", y), np.arange(n), scores[..., None])[1]
        < 0.15
    )


@pytest.mark.parametrize("metric", ["error_rate", "rmse", "mae", "poisson_deviance"])
def test_forward_cross_fitting_ignores_later_rows(metric):
    rows, scores = np.arange(N), X[:N, :3].T[..., None]
    y = RARE[:N] if metric == "error_rate" else expit(X[:N, 0])
    data = replace(make_training_data(metric, y, times=rows * 1.0), y_offset=0.5)
    changed = replace(data, y=np.r_[y[:200], 1 - y[200:]])

    def stack_scores(each):
        _, blocks, weights = cross_fit_stacking(each, rows, scores)
        weights = np.array([np.zeros(3) if w is None else w for w in weights])
        return np.sum(weights[blocks.block_indices] * scores[..., 0].T, axis=1)

    for cross_fit in (
        stack_scores,
        lambda each: select_best_candidate(each, [rows], [scores])[1].cross_fitted,
    ):
        assert cross_fit(data)[:240] == pytest.approx(cross_fit(changed)[:240])


@pytest.mark.parametrize("options", [{"metric": "poisson_deviance"}, {"quantile": 0.9}])
def test_regression_metric_makes_counts_a_regression(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2))
    counts = rng.poisson(np.exp(X[:, 0] / 2))
    assert RiskHullMachine(**options).fit(X, counts).model_.target.task == "regression"
    with pytest.raises(InputError, match="is for regression"):
        RiskHullMachine(**options).fit(X, (counts > 0).astype(int))


def test_estimator_is_rejected_as_reference():
    X = np.random.default_rng(0).normal(size=(60, 2))
    fitted = RiskHullMachine().fit(X, X[:, 0])
    with pytest.raises(InputError, match="model_"):
        fitted.model_.evaluate(X, X[:, 0], against=fitted)


def test_forward_calibration_ignores_current_block():
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(250, 1)), rng.integers(0, 2, 250)
    rows = replace(EvaluationSet.from_independent_rows(y), is_time_ordered=True)
    changed = replace(rows, y=np.where(np.arange(250) < 25, 1, y))
    before, after = (
        fit_calibrator(scores, truth, keep_threshold=False)[1](scores) for truth in (rows, changed)
    )
    assert np.array_equal(before[:50], after[:50])
    assert not np.array_equal(before[50:], after[50:])
