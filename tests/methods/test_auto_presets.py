"""The presets of `auto`, and the scheduler's decisions."""

import numpy as np
import pytest

from riskhull import Auto, InputError
from riskhull.learners.families import DEFAULT_FAMILIES
from riskhull.methods.auto.scheduler import run_rounds
from riskhull.model_selection.splitters import KFold
from tests.support.training_data import make_training_data


def make_table(n_rows, is_linear=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    signal = X.sum(axis=1) if is_linear else np.sin(2 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2])
    return X, signal + 0.2 * rng.normal(size=n_rows)


def test_larger_preset_does_more_work_and_lowers_the_error():
    X, y = make_table(2200)
    fast, best = (Auto(preset=name).fit(X[:200], y[:200]) for name in ("fast", "best"))
    assert fast.result_.details["rounds"] == 1 < best.result_.details["rounds"]
    assert best.score(X[200:], y[200:]) > fast.score(X[200:], y[200:])


def test_unknown_preset_is_rejected():
    with pytest.raises(InputError, match="preset"):
        Auto(preset="slow").fit(*make_table(50))


@pytest.mark.parametrize(("is_linear", "n_rounds"), [(True, 1), (False, 2)])
def test_second_round_runs_only_if_additive_models_are_beaten(is_linear, n_rounds):
    assert Auto().fit(*make_table(2000, is_linear)).result_.details["rounds"] == n_rounds


def test_short_table_needs_a_larger_gain_for_a_second_round():
    X, y = make_table(4000, is_linear=True)
    y += 0.1 * X[:, 0] * X[:, 1]
    rounds = [Auto().fit(X[:n], y[:n]).result_.details["rounds"] for n in (800, 4000)]
    assert rounds == [1, 2]


def test_fast_validates_two_folds_of_a_long_table_but_all_of_the_users_own():
    X, y = make_table(6000)
    fitted = Auto(preset="fast", holdout=0).fit(X, y)
    assert fitted.result_.details["folds"] == 2 and len(fitted.out_of_fold_.rows) == 2000
    table = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "fold": np.arange(6000) % 5}
    fitted = Auto(preset="fast", holdout=0, fold_column="fold").fit(table, y)
    assert len(fitted.out_of_fold_.rows) == 6000


@pytest.mark.parametrize("family", ["neural network", "extra trees", "kernel ridge", "linear"])
def test_accepted_family_gets_a_full_trial(family):
    data = make_training_data(*make_table(2500), KFold(2500, 0))

    def accepts(task):
        return task.get_hyperparameters()[0]["family"] == family

    log = run_rounds(data, DEFAULT_FAMILIES, "fast", accepts)
    assert log.trials and all(accepts(trial.task) for trial in log.trials)


@pytest.mark.parametrize("n_rows", [1000, 4000], ids=["full trial", "pilot trial"])
def test_ratio_is_found_by_default(n_rows):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (n_rows + 2000, 8))
    y = np.abs(np.log(X[:, 0] / X[:, 1])) < 0.7
    fitted = Auto().fit(X[:n_rows], y[:n_rows])
    assert fitted.result_.hyperparameters["interactions"]
    assert fitted.score(X[n_rows:], y[n_rows:]) > 0.98


def test_pilot_trials_are_compared_on_one_scale_with_many_classes():
    rng, y = np.random.default_rng(0), np.arange(3400) % 60
    X = rng.normal(size=(60, 20))[y] + 0.7 * rng.normal(size=(len(y), 20))
    assert "kernel ridge" in [family.name for family in Auto().fit(X, y).result_.families]
