"""Model-free tests of the association between each input column and the target."""

import numpy as np
from scipy.special import chdtrc

_FALSE_DISCOVERY_RATE = 0.04
_BIN_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_QUANTILE_ROWS = 256
_MAX_PAIRED, _MAX_REGRESSED, _ROWS_PER_FEATURE = 64, 128, 5


def compute_column_p_values(
    dense: np.ndarray,
    category_codes: np.ndarray,
    columns: np.ndarray,
    responses: np.ndarray,
    *,
    n_columns: int,
    design_effect: float,
) -> np.ndarray:
    """A p-value per column, for marginal, pairwise or conditional dependence of `responses`.

    `responses` (n, r) are uncorrelated, with mean 0 and variance 1. The rows are in random order.
    `columns` gives the input column of column of `dense`, then of `category_codes`.
    """
    n, r = responses.shape
    bins = _bin_by_quantiles(dense)
    centered = bins - bins.mean(axis=0, dtype=np.float32)
    # A trend test detects weak slopes, and an analysis of variance detects other shapes.
    trends = np.square(responses.T.astype(np.float32) @ centered).sum(axis=0)
    trends /= np.maximum(np.einsum("nd,nd->d", centered, centered), 1e-9)
    codes = np.hstack([bins, category_codes.clip(-1, n) + 1])
    between, dof = _compute_between_squares(codes, responses)
    paired = np.argsort(-trends, kind="stable")[:_MAX_PAIRED]
    products = _test_products(centered[:, paired], responses)
    products[columns[paired][:, None] == columns[paired]] = 0

    # Columns with few features come first. Some are informative only given the others.
    widths = np.bincount(columns)[columns[: len(trends)]]
    n_regressed = min(_MAX_REGRESSED, n // _ROWS_PER_FEATURE)
    regressed = np.argsort(widths, kind="stable")[:n_regressed]
    slopes = _test_slopes(dense[:, regressed], responses)

    tests = [
        (columns, chdtrc(np.maximum(dof, 1) * r, between / design_effect)),
        (columns[: len(trends)], chdtrc(r, trends / design_effect)),
        (columns[paired], len(paired) * chdtrc(r, products.max(axis=1) / design_effect)),
        (columns[regressed], chdtrc(r, slopes / design_effect)),
    ]
    tested, p_values = map(np.concatenate, zip(*tests, strict=True))
    min_p_values = np.ones(n_columns)
    np.minimum.at(min_p_values, tested, p_values)
    return min_p_values * np.maximum(np.bincount(tested, minlength=n_columns), 1)


def _bin_by_quantiles(dense: np.ndarray) -> np.ndarray:
    """Each value's quantile bin. A repeated value at a quantile gets a bin of its own."""
    ordered = np.sort(dense[:_QUANTILE_ROWS], axis=0)
    bins = np.zeros(dense.shape, dtype=np.int8)
    for cut in ordered[(_BIN_QUANTILES * len(ordered)).astype(int)]:
        tied = (ordered == cut).sum(axis=0) > 1
        bins += dense > cut
        bins += dense > np.where(tied, np.nextafter(cut, -np.inf), cut)
    return bins


def _compute_between_squares(
    codes: np.ndarray, responses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `codes`, the between-group sum of squares and degrees of freedom."""
    ends = np.cumsum(codes.max(axis=0) + 1, dtype=np.intp)
    starts = np.concatenate([[0], ends[:-1]])
    bin_indices = (codes + starts).ravel()
    sizes = np.bincount(bin_indices)
    squares = sum(np.bincount(bin_indices, y.repeat(len(starts))) ** 2 for y in responses.T)
    between = np.add.reduceat(squares / np.maximum(sizes, 1), starts)
    return between, np.add.reduceat(sizes > 0, starts) - 1


def _test_products(centered: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """The chi-squared statistic of the product of every two features."""
    total = np.zeros((centered.shape[1],) * 2)
    for response in responses.T.astype(np.float32):
        weighted = centered * response[:, None]
        total += np.square(weighted.T @ centered) / (np.square(weighted).T @ centered**2 + 1e-9)
    return total


def _test_slopes(dense: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """The chi-squared statistic of each slope in one linear regression on all of the features."""
    n, d = dense.shape
    centered = dense - dense.mean(axis=0)
    scaled = centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-300)
    inverse = np.linalg.inv(scaled.T @ scaled + 1e-6 * np.eye(d))
    slopes = inverse @ (scaled.T @ responses)
    variances = np.square(responses - scaled @ slopes).sum(axis=0) / max(n - d - 1, 1)
    return (slopes**2 / np.maximum(variances, 1e-6)).sum(axis=1) / inverse.diagonal()


def select_discoveries(p_values: np.ndarray) -> np.ndarray:
    """The mask of rejections by the Benjamini-Hochberg procedure."""
    ordered = np.sort(p_values)
    passing = ordered <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / len(ordered)
    return p_values <= ordered[passing].max(initial=-1)
