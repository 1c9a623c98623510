import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom, mannwhitneyu

from riskhull import InputError, Model, RobustRidge
from riskhull.core import serialization
from riskhull.inspection.profile import TrainingProfile
from riskhull.inspection.two_sample_tests import compute_excess_p_value, compute_rank_sum_p_value
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table
from tests.support.inspection import fit_single_threaded, make_mixed_table


@pytest.fixture(scope="module")
def model():
    X = make_mixed_table(600, np.random.default_rng(0))
    return Model.from_bytes(fit_single_threaded(RobustRidge(), X, X.x).model_.to_bytes())


@pytest.fixture
def new():
    return make_mixed_table(500, np.random.default_rng(1), later=1000)


def refit_profile(model, X, **roles):
    """Drift needs only the encoder and the profile, so many draws need no fits."""
    table = as_table(X)
    encoder = TableEncoder.fit(table, standardize=True)
    profile = TrainingProfile.fit(encoder, table, np.zeros(len(table)), **roles)
    changes = {"encoder": encoder, "profile": profile, "input_names": table.names}
    return model.model_copy(update=changes)


def get_drift_message(model, X):
    return next((item.message for item in model.predict(X).notices if item.code == "drift"), None)


def test_excess_p_value_tightly_bounds_fisher_exact_test():
    rng = np.random.default_rng(0)
    n, m = rng.integers(1, 300, (2, 2000))
    hits, others = rng.integers(0, n + 1), rng.integers(0, m + 1)
    exact = hypergeom.sf(hits - 1, n + m, hits + others, n)
    ratios = compute_excess_p_value(hits, n, others, m) / exact
    assert ratios.min() > 1 - 1e-9 and ratios[exact < 0.01].max() < 1.15


def test_rank_sum_p_value_tightly_bounds_mann_whitney_test():
    first, second = np.random.default_rng(0).binomial(9, [[0.5], [0.53]], (2, 800))
    p_value = compute_rank_sum_p_value(
        np.bincount(first, minlength=10), np.bincount(second, minlength=10)
    )
    assert 1 < p_value / mannwhitneyu(first, second, use_continuity=False).pvalue < 1.5


@pytest.mark.parametrize(("n", "m"), [(30, 300), (300, 300), (300, 8)])
def test_false_alarms_are_rare_on_mixed_type_tables(model, n, m):
    rng = np.random.default_rng(0)
    old, new = make_mixed_table(20 * n, rng), make_mixed_table(20 * m, rng, later=600)
    alarms = [refit_profile(model, old[i::20]).drift(new[i::20]).drifted for i in range(20)]
    assert sum(alarms) <= 2


@pytest.mark.parametrize("width", [1, 40])
def test_half_sigma_shift_is_detected_and_false_alarms_are_rare(model, width):
    rng, alarms, detections = np.random.default_rng(0), 0, 0
    for _ in range(60):
        profiled, X = (
            refit_profile(model, rng.normal(size=(300, width))),
            rng.normal(size=(500, width)),
        )
        alarms += profiled.drift(X).drifted
        X[:, 0] += 0.5
        worst = profiled.drift(X).columns[0]
        detections += worst.drifted and worst.name == "x0"
    assert alarms <= 5 and detections >= 58


def test_new_groups_are_not_drift(model):
    rng = np.random.default_rng(0)

    def make_visits(first):
        patient = np.arange(600) // 10
        height, blood = rng.normal(size=60)[patient], rng.choice(["A", "B", "O"], 60)[patient]
        return {"patient_id": first + patient, "height": height, "blood": blood}

    assert (
        sum(refit_profile(model, make_visits(0)).drift(make_visits(99)).drifted for _ in range(40))
        <= 3
    )


def test_increasing_time_counter_is_not_drift(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"step": np.arange(600) * 2.5, "x": rng.normal(size=600)})
    profiled = refit_profile(model, X[:300], time_column="step")
    assert not profiled.drift(X[300:]).drifted and profiled.drift(X.assign(step=-X.step)).drifted


@pytest.mark.parametrize(
    ("column", "change", "fragment"),
    [
        ("x", lambda values: 2 * values, "with a value"),
        ("gaps", lambda values: values.fillna(values.sample(frac=1).ffill().bfill()), "without a"),
        ("flag", lambda values: values | (values.index % 5 == 0), "that are false"),
        ("colour", lambda values: values.replace("red", "blue"), "with '"),
        ("colour", lambda values: values.mask(values.index % 10 == 0, "pink"), "a new category"),
        (
            "postcode",
            lambda values: values.mask(values.index % 5 == 0, "P7"),
            "with a rare category",
        ),
        ("date", lambda values: values - pd.Timedelta(days=2000), "before 2022"),
        ("review", lambda values: values.str[:12], "with a length"),
        ("review", lambda values: values.str.replace("b", "z"), "certain words"),
    ],
)
def test_change_is_detected_and_described(model, new, column, change, fragment):
    drift = model.drift(new.assign(**{column: change(new[column])}))
    worst, *others = drift.columns
    assert (
        drift.drifted and worst.name == column and 0 < worst.size <= 1 and fragment in worst.change
    )
    assert not any(item.drifted or item.size for item in others)


def test_later_dates_new_ids_and_rounding_are_not_drift(model, new):
    march = new[new.month == 3].astype({"ties": np.float32})
    assert not model.drift(new.astype({"ties": np.float32})).drifted
    assert not model.drift(march).drifted and get_drift_message(model, march) is None


@pytest.mark.parametrize("count", [1, 15, 500])
@pytest.mark.parametrize("factor", [100, 1e-3])
def test_a_wrong_unit_gets_a_notice_that_names_the_column(model, new, count, factor):
    message = get_drift_message(model, new.assign(income=new.income * factor)[:count])
    assert "'income'" in message and "'x'" not in message


def test_ordinary_rows_get_no_notice(model, new):
    rows = model.parse_rows(new)
    for size in (2, 12, 500):
        responses = (model.predict_parsed(block) for block in rows.split_blocks(size))
        assert not any(item.code == "drift" for response in responses for item in response.notices)
    assert get_drift_message(model, new.assign(flag=True, ties=0)) is None


def test_small_negative_value_in_positive_column_gets_no_notice():
    X = np.abs(np.random.default_rng(0).normal(3, 1, (300, 2)))
    assert (
        get_drift_message(fit_single_threaded(RobustRidge(), X, X[:, 1]).model_, [[-0.2, 0.0]])
        is None
    )


def test_batch_limits_ignore_training_outliers():
    rng = np.random.default_rng(0)
    X = rng.normal(50, 10, (500, 2))
    X[0, 0] = 999_999
    assert "'x0'" in get_drift_message(
        fit_single_threaded(RobustRidge(), X, X[:, 1]).model_, X[1:40] * [100, 1]
    )


def test_mostly_missing_or_unseen_column_gets_a_notice(model, new):
    message = get_drift_message(model, new.assign(x=None, colour="rouge"))
    assert "'x' is mostly empty" in message and "'colour' has mostly new" in message


def test_empty_table_is_rejected(model, new):
    with pytest.raises(InputError, match="no rows"):
        model.drift(new[:0])


def test_the_profile_is_small(model):
    rng = np.random.default_rng(0)
    for shape, most in (((500, 20), 25_000), ((300, 750), 250_000), ((200_000, 3), 270_000)):
        assert (
            len(serialization.serialize(refit_profile(model, rng.normal(size=shape)).profile))
            < most
        )
