"""`besov` with default options: known Bayes rules, the binary data sets, and scaling."""

from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.data import load_real_datasets
from benchmarks.printing import Row, Rows, print_table
from riskhull import BesovClassifier
from tests.support.bayes_rules import RULES, BayesRule, label_mixed
from tests.support.measurement import get_peak_memory_mb, time_call


def _make_letters(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Generate 26 classes of three clusters each, with 16 correlated integer features."""
    rng = np.random.default_rng(seed)
    centers = 0.6 * rng.normal(size=(26, 3, 6)) + 1.2 * rng.normal(size=(26, 1, 6))
    mixing, y = rng.normal(size=(6, 16)) / 2.5, rng.integers(26, size=n_rows)
    latent = centers[y, rng.integers(3, size=n_rows)] + 0.45 * rng.normal(size=(n_rows, 6))
    observed = latent @ mixing + 0.3 * rng.normal(size=(n_rows, 16))
    return np.clip(np.round(7.5 + 2 * observed), 0, 15), y


def _fit_besov(X: object, y: object, seed: int) -> tuple[BesovClassifier, float, float]:
    """Return the fitted estimator, the seconds that it took and its duality gap."""
    model, seconds = time_call(BesovClassifier(seed=seed).fit, X, y)
    return model, seconds, float(model.result_.details["duality_gap"] or 0)


def _measure_bayes_rules(repeats: int) -> Rows:
    for name, rule in RULES.items():
        runs = []
        for seed in range(repeats):
            X, y = rule.generate(seed)
            model, seconds, gap = _fit_besov(X, y, seed)
            svc = peers.fit_tuned_svc(X, y, "classification")
            errors = map(rule.compute_disagreement, (model.predict, svc.predict))
            runs.append([*errors, seconds, gap])
        error, svc_error, seconds, _ = np.mean(runs, axis=0)
        max_gap = np.max(runs, axis=0)[3]
        yield [name, error, rule.target_disagreement or "", svc_error, seconds, max_gap]


def _measure_datasets(data: Path, repeats: int) -> Rows:
    for dataset in load_real_datasets(data):
        if dataset.kind != "binary":
            continue
        runs = []
        for seed in range(repeats):
            split = dataset.split_small(seed)
            model, seconds, gap = _fit_besov(split.X_train, split.y_train, seed)
            error = split.compute_error(model.predict(split.X_test))
            svc_error = peers.run_peer_cached("tuned_svc", split, seed).error
            runs.append((100 * error, 100 * svc_error, seconds, gap))
        error, svc_error, seconds, _ = np.mean(runs, axis=0)
        yield [dataset.name, error, svc_error, error - svc_error, seconds, np.max(runs, axis=0)[3]]


def _measure_scaling(max_rows: int) -> Rows:
    for n_rows in (500, 5_000, 100_000, 1_000_000):
        if n_rows <= max_rows:
            rule = BayesRule(label_mixed, n_rows, 20)
            model, seconds, gap = _fit_besov(*rule.generate(0), seed=0)
            memory_mb = get_peak_memory_mb()
            yield [n_rows, seconds, memory_mb, rule.compute_disagreement(model.predict), gap]


def _measure_many_classes() -> Row:
    X, y = _make_letters(8000, seed=0)
    model, seconds, gap = _fit_besov(X[:2000], y[:2000], seed=0)
    svc, svc_seconds = time_call(peers.fit_tuned_svc, X[:2000], y[:2000], "classification")
    errors = [100 * np.mean(fitted.predict(X[2000:]) != y[2000:]) for fitted in (model, svc)]
    return [2000, *errors, seconds, seconds / svc_seconds, gap]


def main(data: Path = Path("data"), repeats: int = 10, longest: int = 5_000) -> None:
    """Real data sets get half of `repeats`; with 0, only times are measured.

    `longest` is the maximum row count of the scaling test, up to a million.
    """
    for options in BesovClassifier.warm_up_options:
        BesovClassifier(**options).fit(*RULES["cosine"].generate(0))
    header = ["Rows, of 20 columns", "Seconds", "Peak MB of the process", "Disagreement %", "Gap"]
    print_table(header, _measure_scaling(longest))
    header = ["Rows, of 26 classes", "Error %", "Tuned SVC", "Seconds", "Times the SVC's", "Gap"]
    print_table(header, [_measure_many_classes()])
    if repeats:
        header = ["Bayes rule", "Disagreement %", "Target", "Tuned SVC", "Seconds", "Largest gap"]
        print_table(header, _measure_bayes_rules(repeats))
        header = ["Table", "Error %", "Tuned SVC", "Difference", "Seconds", "Largest gap"]
        print_table(header, _measure_datasets(data, max(repeats // 2, 1)))
