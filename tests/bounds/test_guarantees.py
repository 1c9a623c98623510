"""Bounds against their definitions, and against known risks in seeded simulations."""

import numpy as np
import pytest

from riskhull.bounds.betting import compute_max_upper_bound, compute_upper_bound
from riskhull.bounds.certificate import BoundedLoss, CertifiedRows, compute_certificate
from riskhull.bounds.oracle_gap import compute_oracle_gap
from riskhull.methods import METHODS
from riskhull.model_selection.splitters import KFold, create_splitter
from tests.support import known_risk
from tests.support.estimators import make_fast_estimator
from tests.support.known_risk import (
    DISTRIBUTIONS,
    REGRESSION,
    BoundCheck,
    compute_allowed_failure_rate,
    compute_failure_rate,
)

N_DRAWS = 50


def assert_holds_unless_shrunk(checks, shrink):
    allowed = compute_allowed_failure_rate(len(checks))
    assert compute_failure_rate(checks) <= allowed < compute_failure_rate(checks, shrink=shrink)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_estimates_bounds_and_sets_hold(distribution):
    # A larger search biases the estimate most on random labels, so that case uses the default.
    preset = "balanced" if distribution == "random labels" else "fast"
    checks = [
        known_risk.check_method("auto", distribution, 200, seed, preset=preset)
        for seed in range(N_DRAWS)
    ]
    failure_rate = compute_failure_rate([check.holdout for check in checks])
    assert failure_rate <= compute_allowed_failure_rate(N_DRAWS)
    assert np.mean([check.coverage for check in checks]) >= 0.88
    assert 0.88 <= np.mean([check.marginal_coverage for check in checks]) <= 0.96
    if distribution != REGRESSION:
        errors = np.array([check.estimate - check.risk for check in checks])
        assert abs(errors.mean()) < 0.01 + 2.5 * errors.std() / N_DRAWS**0.5
        assert np.mean([check.interval_covers for check in checks]) >= 0.84


def test_oracle_gap_holds_and_is_not_loose():
    checks = [known_risk.check_oracle_gap("appendix model", 200, seed) for seed in range(N_DRAWS)]
    assert_holds_unless_shrunk(checks, 0.02)


def test_oracle_gap_holds_with_many_bad_candidates():
    rng, checks = np.random.default_rng(0), []
    risks = np.r_[0.3, np.full(300, 0.4)]
    for _ in range(400):
        losses = (rng.random((len(risks), 100)) < risks[:, None]).astype(float)
        weights = np.eye(len(risks))[losses.sum(axis=1).argmin()]
        flags = {"rows_independent": True, "candidates_independent": True}
        bound = compute_oracle_gap(
            [losses], [np.ones(100)], weights, n_pruned=0, confidence=0.95, **flags
        )
        checks.append(BoundCheck(bound.value, weights @ risks - risks.min()))
    assert_holds_unless_shrunk(checks, 0.3)


@pytest.mark.parametrize("regression", [False, True])
def test_holdout_bound_holds_and_is_tight(regression):
    rng, checks = np.random.default_rng(0), []
    for _ in range(2000):
        errors = rng.exponential(size=150) if regression else rng.random(150) < 0.2
        rows = CertifiedRows(0 * errors, 1 * errors, None, KFold(150, 0), is_unseen=True)
        (bound,) = compute_certificate(rows, None, 0.95)
        checks.append(BoundCheck(bound.value, np.log(10) if regression else 0.2))
    assert_holds_unless_shrunk(checks, 0.9)


def compute_bound_by_grid_search(values, confidence):
    grid = np.linspace(1e-4, 2, 20_000)
    factors = [1 - t + t * (1 - values) / grid[:, None] for t in (0.1, 0.2, 0.4, 0.7, 0.95)]
    wealth = np.prod(factors, axis=2).mean(axis=0)
    return 1 - grid[wealth >= 1 / (1 - confidence)].max(initial=0)


@pytest.mark.parametrize("seed", range(4))
def test_betting_bound_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    values = np.clip(rng.normal(rng.uniform(-0.3, 0.3, (6, 1)), rng.random((6, 1)), (6, 40)), -1, 1)
    expected = [compute_bound_by_grid_search(row, 0.9) for row in values]
    assert [compute_upper_bound(row, 0.9) for row in values] == pytest.approx(expected, abs=2e-4)
    assert compute_max_upper_bound(values, 0.9) == pytest.approx(max(expected), abs=2e-4)
    assert compute_upper_bound(np.ones(30), 0.9) == 1


@pytest.mark.parametrize("group_size", [1, 5])
def test_certificate_holds_and_is_not_loose(group_size):
    """Errors are equal within a group. The model's rate is 20%, and the best of 21 has 15%."""
    rng, checks = np.random.default_rng(0), {"holdout": [], "oracle_inequality": []}
    groups = np.repeat(np.arange(300), group_size)
    splitter = create_splitter(len(groups), 0, groups=groups if group_size > 1 else None)
    for _ in range(300):
        is_error = (rng.random((22, 300)) < np.r_[0.2, 0.15, np.full(20, 0.3)][:, None])[:, groups]
        served, *candidates = is_error.astype(int)
        rows = CertifiedRows(0 * groups, served, np.array(candidates), splitter, is_unseen=True)
        for bound, truth in zip(
            compute_certificate(rows, BoundedLoss(1 - np.eye(2), 1.0), 0.95),
            (0.2, 0.05),
            strict=True,
        ):
            assert bound.guarantee == "finite_sample"
            checks[bound.name].append(BoundCheck(bound.value, truth))
    for bound_checks, shrink in zip(checks.values(), (0.8, 0.4), strict=True):
        assert_holds_unless_shrunk(bound_checks, shrink)


@pytest.mark.parametrize(
    ("method", "task"), [(name, task) for name in METHODS for task in METHODS[name].tasks]
)
def test_guarantee_is_finite_sample_only_with_holdout(method, task):
    distribution = known_risk.REGRESSION if task == "regression" else "appendix model"
    data = known_risk.SimulatedData.generate(distribution, 400, 0)
    for holdout, guarantee, subject in (
        (0.4, "finite_sample", "served_model"),
        (None, "plug_in", "validation_models"),
    ):
        result = make_fast_estimator(method, holdout=holdout).fit(data.X, data.y).result_
        bounds = {bound.name: bound for bound in result.diagnostics.bounds}
        names = ["oracle_inequality"]
        if holdout:
            names += ["holdout", "capped_rmse"][: 1 + (task == "regression")]
        for name in names:
            assert (bounds[name].guarantee, bounds[name].applies_to) == (guarantee, subject)
        assert 0 <= bounds["oracle_inequality"].value < 0.3
