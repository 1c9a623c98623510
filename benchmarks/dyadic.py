"""`dyadic` with default options: checkerboards, data sets against a pruned tree, and scaling."""

import numpy as np
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from benchmarks.printing import Rows, print_table
from riskhull import DyadicClassifier
from tests.support.bayes_rules import Checkerboard
from tests.support.measurement import get_peak_memory_mb, time_call


def _fit_pruned_tree(X: np.ndarray, y: np.ndarray) -> GridSearchCV:
    grid = {"max_leaf_nodes": [2, 4, 8, 16, 32, 64, 128, 256]}
    return GridSearchCV(DecisionTreeClassifier(random_state=0), grid).fit(X, y)


def _measure_checkerboards(draws: int) -> Rows:
    ranges = ((0, 1), (-3.7, 12.9), (1000, 1250))
    boards = [Checkerboard(squares, *limits) for squares in (2, 4, 8) for limits in ranges]
    boards += [Checkerboard(8, n_noise=98), Checkerboard(2, n_sides=3), Checkerboard(4, n_sides=3)]
    for board in boards:
        runs = np.array([board.evaluate_dyadic(3000, seed) for seed in range(draws)])
        tree, tree_seconds = time_call(_fit_pruned_tree, *board.generate(3000, 0)[:2])
        yield [
            " x ".join([str(board.squares)] * board.n_sides),
            f"{board.low} to {board.high}",
            board.n_noise,
            runs[:, 0].mean(),
            runs[:, 0].max(),
            f"{runs[:, 1].max():.0f} / {board.squares**board.n_sides}",
            *np.median(runs[:, 2:], axis=0),
            board.compute_disagreement(tree.predict, seed=1),
            tree_seconds,
        ]


def _measure_datasets() -> Rows:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        folds = []
        for train, test in StratifiedKFold(shuffle=True, random_state=0).split(X, y):
            dyadic = DyadicClassifier().fit(X[train], y[train])
            tree = _fit_pruned_tree(X[train], y[train])
            error, tree_error = (100 * (1 - m.score(X[test], y[test])) for m in (dyadic, tree))
            n_rules = len(dyadic.result_.rules or ())
            folds.append([error, n_rules, tree_error, tree.best_estimator_.get_n_leaves()])
        yield [name, *np.mean(folds, axis=0)]


def _measure_scaling() -> Rows:
    for n_rows in (10_000, 100_000, 1_000_000):
        yield [n_rows, *Checkerboard(8).evaluate_dyadic(n_rows, 0), get_peak_memory_mb()]


def main(draws: int = 5) -> None:
    """Targets on 3,000 rows: within 3% of the Bayes rule, twice the true rules, and under 2 s."""
    Checkerboard(2).evaluate_dyadic(200, 0)  # Loads the compiled code.
    header = ["Board", "Range", "Noise columns", "Mean % off Bayes", "Worst", "Most rules / true"]
    header += ["Seconds", "CPU seconds", "Tree: % off", "Tree: seconds"]
    print_table(header, _measure_checkerboards(draws))
    print_table(["Table", "Error %", "Rules", "Tree: error %", "Tree: leaves"], _measure_datasets())
    header = ["Rows", "% off Bayes", "Rules", "Seconds", "CPU seconds", "Peak MB"]
    print_table(header, _measure_scaling())
