import calendar
import itertools
import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from scipy.special import xlogy

from riskhull import DyadicClassifier, MethodComparison, Model
from riskhull.methods.dyadic.axes import compute_midpoints
from riskhull.methods.dyadic.solver import CellLoss, find_optimal_partitions
from riskhull.preprocessing.features import Features
from tests.support import scenario_tables
from tests.support.bayes_rules import Checkerboard

COSTS = np.array([[0, 1, 3], [2, 0, 0.5], [1, 4, 0]])
LOSSES = {
    "mistakes": (CellLoss(np.ones(3)), lambda c: c.sum() - c.max()),
    "class_weights": (
        CellLoss(np.array([1.0, 2, 3])),
        lambda c: c @ [1, 2, 3] - (c * [1, 2, 3]).max(),
    ),
    "costs": (CellLoss(np.ones(3), COSTS), lambda c: (c @ COSTS).min()),
    "entropy": (CellLoss(np.ones(3), entropy=True), lambda c: -xlogy(c, c / c.sum()).sum()),
}


def enumerate_partitions(box, depths):
    """Return all recursive bisections of `box`, which has a (low, high) for each axis."""
    partitions = {frozenset([box])}
    for axis, ((low, high), depth) in enumerate(zip(box, depths, strict=True)):
        if depth:
            remaining_depths = (*depths[:axis], depth - 1, *depths[axis + 1 :])
            halves = [
                enumerate_partitions((*box[:axis], half, *box[axis + 1 :]), remaining_depths)
                for half in ((low, (low + high) / 2), ((low + high) / 2, high))
            ]
            partitions |= {first | second for first, second in itertools.product(*halves)}
    return partitions


def solve_by_brute_force(points, depths, y, weights, loss, penalties):
    """Return the minimum objective for each penalty, for points of the unit cube."""
    partitions = enumerate_partitions(((0, 1),) * len(depths), depths)
    losses = {}
    for box in frozenset().union(*partitions):
        low, high = np.array(box).T
        inside = ((points >= low) & (points < high)).all(axis=1)
        if inside.any():
            losses[box] = loss(np.bincount(y[inside], weights[inside], 3))
    filled = [[losses[box] for box in boxes if box in losses] for boxes in partitions]
    return [min(sum(cells) + penalty * len(cells) for cells in filled) for penalty in penalties]


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("depths", [(4,), (2, 2), (1, 3), (1, 1, 1)], ids=str)
def test_solver_equals_brute_force(name, depths):
    rng, (loss, reference_loss) = np.random.default_rng(len(depths)), LOSSES[name]
    penalties = np.array([5, 1.5, 0.7, 0.1])
    for n in (7, 60):
        points, y, weights = rng.random((n, len(depths))), rng.integers(3, size=n), rng.random(n)
        codes = (points.T * 256).astype(np.uint8, order="C")
        optima = find_optimal_partitions(
            codes, np.array(depths), y, weights, loss=loss, penalties=penalties, max_cells=16
        )
        minima = solve_by_brute_force(points, depths, y, weights, reference_loss, penalties)
        for optimum, penalty, expected in zip(optima, penalties, minima, strict=True):
            cells = optimum.tree.find_cells(codes)
            counts = [np.bincount(y, weights * (cells == c), 3) for c in range(cells.max() + 1)]
            assert optimum.counts == pytest.approx(np.array(counts))
            assert sum(map(reference_loss, counts)) + penalty * len(counts) == pytest.approx(
                expected
            )
            assert optimum.objective == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_fit_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([rng.random((78, 2)), [0, 0], [1 - 1e-9, 1 - 1e-9]])
    y = (np.sin(7 * X[:, 0]) + X[:, 1] + 0.4 * rng.normal(size=80) > 0.6).astype(int)
    fitted = DyadicClassifier(cuts="range", depth=2, penalties=[1.5]).fit(X, y)
    (minimum,) = solve_by_brute_force(X, (2, 2), y, np.ones(80), LOSSES["mistakes"][1], [1.5])
    details = fitted.result_.details
    assert details["approximation"] == "none" and details["objective"] == pytest.approx(minimum)
    assert np.sum(fitted.predict(X) != y) + 1.5 * details["cells"] == pytest.approx(minimum)


def test_rank_cuts_bisect_rows_and_skip_ties():
    assert compute_midpoints(np.arange(8.0) ** 2, True)[[63, 127, 191]].tolist() == [
        2.5,
        12.5,
        30.5,
    ]
    mostly_zero = np.r_[np.zeros(90), 1:11]
    assert compute_midpoints(mostly_zero, True)[[127, 191]].tolist() == [0.5, 5.5]


@pytest.mark.parametrize(
    "board",
    [
        Checkerboard(2),
        Checkerboard(4, -3.7, 12.9),
        Checkerboard(8, 1000, 1250),
        Checkerboard(4, n_noise=30),
        Checkerboard(4, n_sides=3),
    ],
    ids=str,
)
def test_checkerboard_is_recovered_among_noise_columns(board):
    error, n_rules, *_ = board.evaluate_dyadic(3000, 0)
    assert error < 3 and n_rules <= 2 * board.squares**board.n_sides


def test_adjacent_cells_of_one_class_merge_at_rounded_cut():
    x = np.random.default_rng(0).uniform(0, 80, 4000)
    result = DyadicClassifier().fit({"age": x}, np.where(x < 30, "young", "old")).result_
    rules = [(rule.conditions, rule.prediction) for rule in result.rules]
    assert rules == [(["age >= 30"], "old"), (["age < 30"], "young")]
    assert result.details["cells"] == 4


def test_heavy_tailed_column_uses_rank_cuts():
    x = np.exp(4 * np.random.default_rng(0).normal(size=500))
    result = DyadicClassifier().fit({"income": x}, x > 1).result_
    assert result.hyperparameters["cuts"] == "ranks"
    assert result.diagnostics.risk_estimate.value < 0.03


def test_many_categories_are_separated_by_one_split():
    rng = np.random.default_rng(0)
    category, chosen = rng.integers(30, size=1500), rng.random(30) < 0.5
    X = {"shop": [f"shop {chr(97 + i % 26)}{'x' * (i // 26)}" for i in category]}
    y = chosen[category] ^ (rng.random(1500) < 0.1)
    fitted = DyadicClassifier(validation="random").fit(X, y)
    assert fitted.result_.details["cells"] == 2 and (fitted.predict(X) == chosen[category]).all()


def test_noise_gives_few_rules_and_max_rules_is_enforced():
    X, y, _ = Checkerboard(4).generate(600, 0)
    assert len(DyadicClassifier().fit(X[:, :6], y).result_.rules) <= 4
    limited = DyadicClassifier(max_rules=9, penalties=[0.1]).fit(X, X[:, 0] < 0.3 * y + 0.4).result_
    assert 2 <= len(limited.rules) <= 9 and "max_rules" in {each.code for each in limited.notices}


def test_many_classes_use_shallow_depths():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6))
    y = (X > 0) @ np.arange(1, 7) % 7
    assert DyadicClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.8


def test_conditions_format_times_durations_and_rare_categories():
    rng = np.random.default_rng(0)
    minutes, y = rng.integers(1440, size=300), rng.random(300) < 0.5
    minutes[:2], y[:2] = [0, 719], [False, True]
    columns = {
        "starts is 12:00:00 or later": [
            f"{m % 720 // 60 + 12 * c:02}:{m % 60:02}" for m, c in zip(minutes, y, strict=True)
        ],
        "lasts >= 1 day, 0:00:00": [
            f"{m % 2 + (47 if c else 0)}:00:00" for m, c in zip(minutes, y, strict=True)
        ],
        "city is not 'Paris, TX'": np.where(
            y, minutes.astype(str).astype(object) + "ton", "Paris, TX"
        ),
    }
    for condition, cells in columns.items():
        name = condition.split()[0]
        options = {"categorical": [name]} if name == "city" else {}
        fitted = DyadicClassifier(validation="random", **options).fit({name: list(cells)}, y)
        assert [rule.conditions for rule in fitted.result_.rules if rule.prediction] == [
            [condition]
        ]


def evaluate_condition(condition, row):
    """Evaluate the text of `condition` on a raw row, independently of the model."""
    if ", or " in condition:
        return any(evaluate_condition(part, row) for part in condition.split(", or "))
    if match := re.fullmatch(r"(\w+) is (not )?missing", condition):
        return (row[match[1]] is None) != bool(match[2])
    if match := re.fullmatch(r"(?:(\S+) <= )?(.+) (<|>=) (\S+)", condition):
        low, subject, sign, limit = match.groups()
        value = get_subject_value(subject, row)
        if value is None or (low and value < parse_threshold(low)):
            return False
        return (value < parse_threshold(limit)) == (sign == "<")
    subject, negated, rest = re.fullmatch(r"(.+?) is (not )?(?:in )?(.+)", condition).groups()
    value = get_subject_value(subject, row)
    if "before" in rest or "or later" in rest:
        low, high = re.fullmatch(r"(?:(\S+) or later)?(?: and )?(?:before (\S+))?", rest).groups()
        text = value and value.isoformat()
        return bool(text) and (low or "") <= text < (high or "z")
    names = set(re.split(", | or ", rest))
    if subject == "when":
        return bool(value) and bool(names & {f"{value:%A}", f"{value:%B}"}) != bool(negated)
    return ((value or "missing") in names) != bool(negated)


def get_subject_value(subject, row):
    if subject in row:
        return row[subject]
    if (when := row["when"]) is None or subject == "the time of when":
        return when and when.time()
    if subject == "the place of when in its month":
        return 100 * (when.day - 1) / (calendar.monthrange(when.year, when.month)[1] - 1)
    assert subject == "the place of when in its year"
    return 100 * (when.timetuple().tm_yday - 1) / (364 + calendar.isleap(when.year))


def parse_threshold(text):
    return float(text.rstrip("%"))


def make_customers(n, seed):
    rng = np.random.default_rng(seed)

    def drop_at_random(values, missing_rate=0.0):
        return [None if rng.random() < missing_rate else value for value in values]

    hours = rng.integers(24 * 900, size=n).tolist()
    columns = {
        "age": drop_at_random(rng.integers(18, 83, n).tolist()),
        "income": drop_at_random(rng.lognormal(3, 1, n).round(1).tolist(), 0.2),
        "plan": drop_at_random(
            rng.choice(["basic", "plus", "gold", "family", "free"], n).tolist(), 0.1
        ),
        "side": drop_at_random(rng.choice(["left", "right"], n).tolist()),
        "autopay": drop_at_random(rng.choice(["yes", "no"], n).tolist(), 0.1),
        "when": drop_at_random([datetime(2022, 1, 1) + timedelta(hours=h) for h in hours], 0.1),
    }
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def assert_rules_match_model(fitted, rows, y, weights):
    model, rules = Model.from_bytes(fitted.model_.to_bytes()), fitted.result_.rules
    rows = rows + make_customers(200, 99)
    matches = np.array(
        [[all(evaluate_condition(c, row) for c in r.conditions) for r in rules] for row in rows]
    )
    assert (matches.sum(axis=1) == 1).all()
    output, matched_rules = model.predict(rows), [rules[index] for index in matches.argmax(axis=1)]
    assert output.predictions == [rule.prediction for rule in matched_rules]
    np.testing.assert_allclose(output.probabilities, [rule.probabilities for rule in matched_rules])
    for rule, inside in zip(rules, matches[: len(y)].T, strict=True):
        error_rate = np.average(y[inside] != rule.prediction, weights=weights[inside])
        assert (rule.n_rows, rule.error) == (inside.sum(), pytest.approx(error_rate))


LABEL_FUNCTIONS = {
    r"^plan is (basic|missing) or (basic|missing)$": lambda r: r["plan"] in ("basic", None),
    r"^side is left$": lambda r: r["side"] == "left",
    r"^autopay is yes": lambda r: r["autopay"] == "yes",
    r"^income is missing$": lambda r: r["income"] is None,
    r"^income >= [\d.]+, or income is missing$": lambda r: (r["income"] or 50) > 10,
    r"^when is Saturday or Sunday$": lambda r: bool(r["when"]) and r["when"].weekday() > 4,
    r"^when is in March or July$": lambda r: bool(r["when"]) and r["when"].month in (3, 7),
    r"^when is before 2022-\d\d-\d\d": lambda r: bool(r["when"]) and r["when"].year < 2023,
    r"^the time of when is before 06:00": lambda r: bool(r["when"]) and r["when"].hour < 6,
    r"^the place of when in its month < \d+": lambda r: bool(r["when"]) and r["when"].day < 8,
}


@pytest.mark.parametrize("pattern", LABEL_FUNCTIONS)
def test_conditions_use_input_columns_and_values(pattern):
    rows = make_customers(500, 0)
    y = np.array([LABEL_FUNCTIONS[pattern](row) for row in rows])
    fitted = DyadicClassifier(validation="random").fit(rows, y)
    assert any(re.search(pattern, c) for rule in fitted.result_.rules for c in rule.conditions)
    assert_rules_match_model(fitted, rows, y, np.ones(500))


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (2, {"penalties": [0.3]}),
        (3, {"penalties": [0.3], "cuts": "ranks", "standardize": False}),
        (3, {"metric": "balanced_accuracy"}),
        (3, {"metric": "log_loss"}),
        (2, {"metric": "auc"}),
        (2, {"metric": "average_precision"}),
        (2, {"metric": "f1"}),
        (3, {"costs": {"c": {"a": 8}}}),
        (2, {"class_weight": {"b": 4}}),
    ],
    ids=str,
)
def test_rules_match_predictions_under_every_metric(n_classes, options):
    rng, rows = np.random.default_rng(1), make_customers(400, 1)
    signal = np.array([r["age"] / 20 + (r["plan"] == "gold") + (not r["income"]) for r in rows])
    y = np.array([*"abc"])[np.digitize(signal + rng.normal(0, 0.5, 400), [3.2, 4][: n_classes - 1])]
    weights = rng.uniform(0.5, 2, 400)
    fitted = DyadicClassifier(validation="random", **options).fit(rows, y, weights)
    assert len(fitted.result_.rules) > 1
    assert_rules_match_model(fitted, rows, y, weights)


@pytest.mark.parametrize(
    "options", [{"metric": "balanced_accuracy"}, {"metric": "f1"}, {"costs": {True: {False: 20}}}]
)
def test_rare_class_gets_a_rule_if_the_metric_rewards_it(options):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 3))
    risky = X[:, 0] > 0.75
    y = rng.random(1500) < 0.3 * risky
    assert np.mean(DyadicClassifier(**options).fit(X, y).predict(X) == risky) > 0.93


def test_each_scenario_has_complete_rules():
    table = scenario_tables.TABLE_CASES["patients with an id"].generate(
        600, np.random.default_rng(1)
    )[0]
    fitted = DyadicClassifier().fit(table.drop("y"), table["y"])
    names = [scenario.name for scenario in fitted.model_.scenarios]
    assert len(names) == 2
    for name in names:
        assert sum(rule.n_rows for rule in fitted.result_.rules if rule.scenario == name) == 600


def test_comparison_returns_rules_of_winner():
    X, y, _ = Checkerboard(4).generate(400, 0)
    result = MethodComparison(methods=["rhm", "dyadic"]).fit(X, y).result_
    assert result.method == "dyadic" and result.rules == DyadicClassifier().fit(X, y).result_.rules


@pytest.fixture(scope="module")
def training_data():
    class RecordingClassifier(DyadicClassifier):
        def select_candidates(self, data):
            recorded.append(data)
            return super().select_candidates(data)

    recorded = []
    RecordingClassifier(standardize=False).fit(*Checkerboard(2, n_noise=2).generate(300, 0)[:2])
    return recorded[0]


def test_holdout_rows_are_scored_but_not_trained_on(training_data):
    holdout = Features.from_dense(3 * Checkerboard(2, n_noise=2).generate(50, 1)[0] - 1)
    selection, without_holdout = (
        DyadicClassifier().select_candidates(replace(training_data, holdout=s))
        for s in (holdout, None)
    )
    served = without_holdout.predictors[0].predict(holdout)
    assert selection.holdout_scores.shape == (len(selection.candidates), 50, 1)
    assert selection.holdout_scores[selection.weights.argmax()] == pytest.approx(served)


def test_labels_do_not_leak_into_own_or_earlier_scores(training_data):
    splitter = training_data.splitter.with_times(np.arange(300))
    training_data = replace(training_data, splitter=splitter, splits=splitter.make_folds())
    changed = np.where(np.arange(300) >= 240, 1 - training_data.y, training_data.y)
    before, after = (
        DyadicClassifier().select_candidates(replace(training_data, y=y)).out_of_fold
        for y in (training_data.y, changed)
    )
    assert np.array_equal(*(each.candidates[:, each.rows < 270] for each in (before, after)))
    assert np.array_equal(*(each.cross_fitted[each.rows < 240] for each in (before, after)))


def test_rare_categories_are_split_by_sort_order():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 1500, 2800)
    postcodes = np.array([f"{code:05}" for code in codes])
    y = (codes < 750) ^ (rng.random(len(codes)) < 0.1)
    fitted = DyadicClassifier().fit({"postcode": postcodes[:800]}, y[:800])
    predictions = fitted.predict({"postcode": postcodes[800:]})
    assert np.mean(predictions != y[800:]) < 0.13
    for rule in fitted.result_.rules:
        (condition,) = rule.conditions
        low = re.search(r"sorts at or after '(\d+)'", condition)
        high = re.search(r"before '(\d+)'", condition)
        is_match = (codes >= int(low[1] if low else 0)) & (codes < int(high[1] if high else 1500))
        # The postcodes are hashed, so a rule names the nearest prefix that many of them share.
        assert np.mean(predictions[is_match[800:]] == rule.prediction) > 0.9
        assert is_match[:800].sum() == pytest.approx(rule.n_rows, abs=30)
