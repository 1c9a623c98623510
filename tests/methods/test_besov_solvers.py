from itertools import product

import numpy as np
import pytest
import pywt

from riskhull.core.runtime import limit_blas_threads
from riskhull.core.time_budget import TimeBudget
from riskhull.methods.besov.bases import (
    count_tensor_functions,
    make_pairwise_basis,
    make_tensor_basis,
)
from riskhull.methods.besov.screening import Effects, screen_effects
from riskhull.methods.besov.solvers.path import PathSolver
from riskhull.methods.besov.solvers.program import Penalty
from riskhull.predictors.wavelet import WaveletSum
from riskhull.predictors.wavelet_basis import FATHER, HAAR, LINE, MOTHER, ONE

EFFECTS = Effects(columns=[0, 1], n_values=[100, 100], pairs=[(0, 1)])
BASES = {
    "daubechies": make_tensor_basis(2, 2, 2, 0.5),
    "haar": make_pairwise_basis("haar", EFFECTS, 80, 4, 0.5),
    "hat": make_pairwise_basis("hat", EFFECTS, 80, 4, 0.5),
}


@pytest.fixture(autouse=True)
def _limit_blas_threads():
    with limit_blas_threads():
        yield


def make_sample(seed, n=80):
    rng = np.random.default_rng(seed)
    points = rng.random((n, 2))
    is_positive = (points[:, 0] > 0.4) ^ (points[:, 1] > 0.6) ^ (rng.random(n) < 0.1)
    weights = rng.uniform(0.2, 3, n)
    return points, np.where(is_positive, 1.0, -1.0), weights / weights.mean()


def evaluate_factor(basis, factor, x):
    """One factor's functions at x, (n, translates), computed from their definitions."""
    column, shape, resolution = factor
    x = x[:, column]
    if shape in (ONE, LINE):
        return (np.ones_like(x) if shape == ONE else (2 * x - 1) * 2**resolution)[:, None]
    if basis.spin is not None:
        x = basis.spin[0, column] * x + basis.spin[1, column]
    first = 1 - basis.overlap if shape >= FATHER else 0
    t = 2**resolution * x[:, None] - np.arange(first, 2**resolution)
    if shape >= FATHER:
        father, mother, grid = pywt.Wavelet(f"db{basis.order}").wavefun(level=14)
        return np.interp(t, grid, mother if shape == MOTHER else father, left=0, right=0)
    if shape == HAAR:
        return np.where((t >= 0) & (t < 1), np.sign(0.5 - t), 0)
    return np.maximum(1 - np.abs(2 * t - 1), 0)


@pytest.mark.parametrize("basis", [BASES["haar"], BASES["hat"], make_tensor_basis(2, 4, 3, 0.7)])
def test_matrix_matches_basis_definition(basis):
    rng = np.random.default_rng(0)
    points = rng.random((50, 2))
    for spun in (basis, basis.apply_random_spin(rng, 2)):
        blocks = [
            np.einsum("ia,ib->iab", *(evaluate_factor(spun, f, points) for f in block)).reshape(
                50, -1
            )
            * 2 ** (-spun.smoothness * max(level, 0))
            for block, level in zip(spun.blocks, spun.levels, strict=True)
        ]
        tolerance = 0.03 if basis.order > 1 else 1e-12
        np.testing.assert_allclose(
            spun.build_matrix(points).toarray(), np.hstack(blocks), atol=tolerance
        )


@pytest.mark.parametrize(("d", "order", "levels"), [(1, 1, 5), (2, 3, 3), (3, 2, 2)])
def test_tensor_basis_has_counted_size_and_spans_constants(d, order, levels):
    basis = make_tensor_basis(d, order, levels, 0.5)
    assert count_tensor_functions(d, order, levels) == (basis.widths.sum(), basis.sizes.sum())
    points = np.vstack([np.random.default_rng(0).random((20, d)), np.zeros(d), np.ones(d)])
    np.testing.assert_allclose(basis.build_matrix(points)[:, : basis.sizes[0]].sum(axis=1), 1)


@pytest.mark.parametrize("density", [0, 0.05, 1])
def test_sparse_sum_matches_dense_product(density):
    rng = np.random.default_rng(1)
    basis, points = BASES["hat"].apply_random_spin(rng, 2), rng.random((30, 2))
    size = basis.sizes.sum()
    coefficients = rng.normal(size=(size, 3)) * (rng.random((size, 1)) < density)
    wavelets = WaveletSum.from_nonzero(basis, np.arange(size), coefficients)
    np.testing.assert_allclose(
        wavelets.evaluate(points), basis.build_matrix(points) @ coefficients, atol=1e-12
    )


def make_conic_problem(basis, points, y, weights, lam, options):
    """The objective of the thesis, written for an independent solver."""
    cp = pytest.importorskip("cvxpy")
    c = cp.Variable(basis.sizes.sum())
    ends = np.cumsum(basis.sizes)
    norms = [cp.pnorm(c[a:b], options.p) for a, b in zip(ends - basis.sizes, ends, strict=True)]
    levels = [
        sum(
            norm
            for norm, block_level in zip(norms, basis.levels, strict=True)
            if block_level == level
        )
        for level in range(basis.levels.max() + 1)
    ]
    norm = norms[0] + cp.pnorm(cp.hstack(levels), options.q)
    penalty = 2 * cp.square(norm) if options.squared else norm
    hinge = weights @ cp.pos(1 - cp.multiply(y, basis.build_matrix(points) @ c))
    return c, cp.Problem(cp.Minimize(hinge + lam * penalty))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("penalty", "lam"), [("linear", 0.7), ("squared", 0.02)])
@pytest.mark.parametrize(
    ("name", "p", "q"),
    [*product(BASES, [1], [1]), ("hat", 1.25, 1), ("daubechies", 1.5, 1.5), ("haar", 2, 2)],
)
def test_optimum_matches_conic_solver(name, p, q, penalty, lam):
    cp = pytest.importorskip("cvxpy")
    points, y, weights = make_sample(0)
    options = Penalty(p, q, squared=penalty == "squared")
    solver = PathSolver(BASES[name], points, y[:, None], weights, options)
    solver.advance_to(lam / len(y), TimeBudget())
    gap = solver.solve_to_tolerance(TimeBudget())

    c, problem = make_conic_problem(BASES[name], points, y, weights, lam, options)
    optimum = problem.solve(solver=cp.CLARABEL)
    coefficients = np.zeros(c.size)
    coefficients[solver.functions] = solver.coefficients[:, 0]
    c.value = coefficients
    excess = 1 - optimum / problem.objective.value
    assert -1e-7 <= excess <= gap + 1e-7
    assert gap <= options.gap_tolerance


@pytest.mark.parametrize("seed", range(24))
def test_gap_reaches_tolerance_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    points, y, weights = make_sample(seed, n=int(rng.integers(2, 150)))
    if seed % 4 == 0:
        points = points.round(1)
    if seed % 7 == 0:
        y[:] = -1
    p = [1, 1, 1.05, 1.7][seed // 2 % 4]
    options = Penalty(p, p, squared=bool(seed % 2))
    basis = list(BASES.values())[seed % 3].apply_random_spin(rng, 2)
    solver = PathSolver(basis, points, y[:, None], weights, options)
    solver.advance_to(10 ** rng.uniform(-3.5, 0.5), TimeBudget())
    assert solver.solve_to_tolerance(TimeBudget()) <= options.gap_tolerance


@pytest.mark.parametrize("squared", [False, True])
def test_jointly_solved_rare_classes_reach_their_optima(squared):
    cp = pytest.importorskip("cvxpy")
    points, _, weights = make_sample(3, n=400)
    labels = (points * 4).astype(int) @ [1, 4]
    targets, penalty = np.where(labels[:, None] == [0, 5, 14], 1.0, -1.0), Penalty(squared=squared)
    solver, lam = (
        PathSolver(BASES["hat"], points, targets, weights, penalty),
        0.02 if squared else 0.3,
    )
    solver.advance_to(lam / 400, TimeBudget())
    assert solver.solve_to_tolerance(TimeBudget()) <= 1e-6
    for iterate in solver.iterates:
        _, problem = make_conic_problem(BASES["hat"], points, iterate.y, weights, lam, penalty)
        optimum = problem.solve(solver=cp.CLARABEL)
        assert solver.program.compute_primal(iterate.y, lam, iterate.c) == pytest.approx(
            optimum, rel=1e-5
        )
        assert np.mean(iterate.a == 0) > 0.3


@pytest.mark.parametrize("p", [1, 1.5])
def test_interrupted_fit_reports_its_gap(p):
    points, y, weights = make_sample(0)
    solver = PathSolver(BASES["hat"], points, y[:, None], weights, Penalty(p=p))
    assert not solver.advance_to(1e-3, budget=TimeBudget(deadline=0))
    assert solver.solve_to_tolerance(budget=TimeBudget(deadline=0)) > Penalty(p).gap_tolerance


def test_screening_finds_pair_without_main_effects():
    rng = np.random.default_rng(0)
    points = rng.random((600, 40))
    points[:, 3] = 0.5
    is_positive = (points[:, 7] > 0.5) ^ (points[:, 31] > 0.5) ^ (rng.random(600) < 0.2)
    effects = screen_effects(points, np.where(is_positive, 1.0, -1.0)[:, None], np.ones(600))
    assert effects.pairs[0] == (7, 31)
    assert len(effects.pairs) <= 3
    assert 3 not in effects.columns
