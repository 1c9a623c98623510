import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RBF, Matern

from riskhull.numerics.kernels import compute_squared_distances, evaluate_kernel, to_points

SIGMA = 0.8
REFERENCE_KERNELS = {
    "laplace": Matern(1 / SIGMA, nu=0.5),
    "matern32": Matern(1 / SIGMA, nu=1.5),
    "matern52": Matern(1 / SIGMA, nu=2.5),
    "gaussian": RBF(1 / SIGMA / 2**0.5),
}


@pytest.mark.parametrize("kernel", REFERENCE_KERNELS)
def test_kernels_match_scikit_learn(kernel):
    X = np.random.default_rng(0).normal(size=(600, 7))
    K = evaluate_kernel(kernel, SIGMA, compute_squared_distances(to_points(X), to_points(X)))
    np.testing.assert_allclose(K, REFERENCE_KERNELS[kernel](X), rtol=0, atol=2e-6)


@pytest.mark.parametrize(("columns", "density"), [(6, 1.0), (43, 0.05)])
@pytest.mark.parametrize(("manhattan", "metric"), [(False, "euclidean"), (True, "cityblock")])
def test_distances_match_scipy(manhattan, metric, columns, density):
    rng = np.random.default_rng(0)
    P = to_points(rng.normal(size=(701, columns)) * (rng.random((701, columns)) < density))
    actual = np.triu(compute_squared_distances(P, P, manhattan=manhattan, upper=True))
    np.testing.assert_allclose(actual, np.triu(cdist(P, P, metric) ** 2), rtol=1e-5)
    single_row = compute_squared_distances(P[5:6], P, manhattan=manhattan)
    assert np.array_equal(single_row[0, 5:], actual[5, 5:])
