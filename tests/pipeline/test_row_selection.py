"""The holdout, subsampling, and the rows of the out-of-fold predictions."""

import numpy as np
import pytest

from riskhull import Auto, InputError, RobustRidge, SVMAggregation
from riskhull.model_selection.holdout import split_holdout
from riskhull.model_selection.splitters import create_splitter
from riskhull.pipeline.subsampling import subsample_rows
from tests.support import scenario_tables
from tests.support.known_risk import SimulatedData
from tests.support.unequal_groups import check_unequal_groups


def get_holdout_rows(n, holdout=None, **structure):
    split = split_holdout([create_splitter(n, 0, **structure)], holdout)
    return np.empty(0, int) if split is None else split.validation


def test_default_holdout_keeps_groups_whole_and_skips_forecasts():
    assert [len(get_holdout_rows(n)) for n in (4999, 5000, 80_000)] == [0, 500, 5000]
    assert [len(get_holdout_rows(6000, fraction)) for fraction in (0, 0.3)] == [0, 1800]
    groups = np.arange(6000) // 6
    assert set(np.bincount(groups[get_holdout_rows(6000, groups=groups)])) == {0, 6}
    assert not len(get_holdout_rows(6000, groups=groups // 50))
    assert not len(get_holdout_rows(6000, times=groups))
    splitters = [create_splitter(6000, 0, groups=g) for g in (None, groups)]
    assert (
        split_holdout(splitters, None) is None
        and len(split_holdout(splitters, 0.1).validation) == 600
    )
    with pytest.raises(InputError, match="only one row"):
        get_holdout_rows(10, 0.9)


@pytest.mark.parametrize("method", [Auto, SVMAggregation])
def test_holdout_does_not_affect_predictions(method):
    data, holdout = SimulatedData.generate("many classes", 200, 0), get_holdout_rows(200, 0.3)
    X, y = data.X.copy(), data.y.copy()
    X[holdout], y[holdout] = 100 * X[holdout], (y[holdout] + 1) % 6
    first, second = (method(holdout=0.3).fit(*rows) for rows in ((data.X, data.y), (X, y)))
    assert np.array_equal(first.predict_proba(data.X_test), second.predict_proba(data.X_test))
    assert first.result_.diagnostics.bounds[0].value < second.result_.diagnostics.bounds[0].value
    assert first.result_.n_sealed_rows == 60


def test_class_entirely_in_holdout_is_reported():
    data = SimulatedData.generate("many classes", 200, 0)
    y = data.y.copy()
    y[get_holdout_rows(200, 0.3)[:2]] = 6
    result = Auto(holdout=0.3, task="classification").fit(data.X, y).result_
    assert result.classes[-1] == 6 and "class_sealed" in {notice.code for notice in result.notices}


def test_subsample_preserves_class_frequencies():
    table, _ = scenario_tables.make_forty_classes(20_000, np.random.default_rng(0))
    prepared = Auto().plan(table.drop("y"), table["y"]).prepared
    _, sample = subsample_rows(prepared, 300, [prepared.splitter])
    assert np.bincount(sample.y).min() >= 5
    is_rare = np.bincount(prepared.y) < 200
    assert np.average(is_rare[sample.y], weights=sample.weights) == pytest.approx(
        is_rare[prepared.y].mean(), abs=0.025
    )
    assert is_rare[sample.y].mean() > is_rare[prepared.y].mean() + 0.15


def test_out_of_fold_predictions_have_original_row_numbers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = np.where(np.arange(200) % 7 == 0, np.nan, 3 * x + 0.1 * rng.normal(size=200))
    fitted = RobustRidge(holdout=0.2).fit({"x": x}, y)
    out_of_fold = fitted.out_of_fold_
    assert out_of_fold.rows.tolist() == (np.flatnonzero(~np.isnan(y)) + 1).tolist()
    errors = out_of_fold.prediction.predictions - y[out_of_fold.rows - 1]
    assert errors.std() == pytest.approx(fitted.result_.diagnostics.risk_estimate.value, rel=0.15)


def test_sampled_holdout_bound_holds_with_unequal_groups():
    for seed in range(3):
        check = check_unequal_groups(seed, time_budget_s=0.01)
        assert check.truth < check.value < check.truth + 0.35
