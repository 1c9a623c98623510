"""The observations of many series, stored end to end with one entry for each period."""

from typing import Self

import numpy as np

from riskhull.core.serialization import Array, Serializable


class History(Serializable):
    """Each series runs from its first observation to its origin, where its forecasts start."""

    offsets: Array
    """(n_series + 1,) where each series starts in `values`."""
    first_periods: Array
    """(n_series,) the period of each series' first entry."""
    values: Array
    """The target, with NaN for a missing period."""
    covariates: Array
    """(len(values), c) standardized covariates. A missing period repeats the one before."""

    @classmethod
    def from_observations(
        cls,
        series: np.ndarray,
        periods: np.ndarray,
        values: np.ndarray,
        covariates: np.ndarray,
        origins: np.ndarray,
    ) -> Self:
        """Average repeated periods. Each series needs an observation, and none past its origin."""
        first_periods = origins.copy()
        np.minimum.at(first_periods, series, periods)
        offsets = np.append(0, np.cumsum(origins - first_periods + 1))
        positions = offsets[series] + periods - first_periods[series]
        counts = np.bincount(positions, minlength=offsets[-1])
        means = np.bincount(positions, values, offsets[-1]) / np.where(counts, counts, np.nan)
        latest_rows = np.zeros(offsets[-1], np.int64)
        latest_rows[positions] = np.arange(len(positions))
        filled = np.maximum.accumulate(np.where(counts, np.arange(offsets[-1]), 0))
        return cls(
            offsets=offsets,
            first_periods=first_periods,
            values=means,
            covariates=covariates[latest_rows[filled]].astype(np.float32),
        )

    @property
    def n_series(self) -> int:
        return len(self.first_periods)

    @property
    def origins(self) -> np.ndarray:
        """The last period of each series."""
        return self.first_periods + np.diff(self.offsets) - 1

    def locate(self, series: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """The index in `values` of each period of a series."""
        return self.offsets[series] + periods - self.first_periods[series]

    def list_observations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The series, the period and the index in `values` of every observation."""
        positions = np.flatnonzero(~np.isnan(self.values))
        series = np.searchsorted(self.offsets, positions, side="right") - 1
        return series, positions - self.offsets[series] + self.first_periods[series], positions

    def truncate(self, max_length: int) -> History:
        """Keep the `max_length` periods of each series that end with its last observation."""
        series, periods, positions = self.list_observations()
        last_periods = periods[np.searchsorted(series, np.arange(self.n_series), side="right") - 1]
        is_kept = periods > last_periods[series] - max_length
        kept = positions[is_kept]
        return History.from_observations(
            series[is_kept],
            periods[is_kept],
            self.values[kept],
            self.covariates[kept],
            self.origins,
        )

    def extend(
        self, series: np.ndarray, periods: np.ndarray, values: np.ndarray, covariates: np.ndarray
    ) -> History:
        """Add observations, which replace any that are stored for the same periods."""
        origins = self.origins
        is_stored = (periods >= self.first_periods[series]) & (periods <= origins[series])
        old_series, old_periods, positions = self.list_observations()
        is_kept = ~np.isin(positions, self.locate(series[is_stored], periods[is_stored]))
        np.maximum.at(origins, series, periods)
        return History.from_observations(
            np.append(old_series[is_kept], series),
            np.append(old_periods[is_kept], periods),
            np.append(self.values[positions[is_kept]], values),
            np.vstack([self.covariates[positions[is_kept]], covariates]),
            origins,
        )

    def compute_naive_errors(self, season_length: int) -> tuple[np.ndarray, np.ndarray]:
        """Each series' in-sample MAE and RMSE of the seasonal naive forecast.

        A series without two observations a season apart uses consecutive ones, or else gets 0.
        """
        series, periods, positions = self.list_observations()
        values = self.values[positions]
        has_season = periods - season_length >= self.first_periods[series]
        seasonal = np.where(
            has_season, values - self.values[positions - season_length * has_season], np.nan
        )
        consecutive = np.where(np.diff(series, prepend=-1), np.nan, np.diff(values, prepend=0))
        is_seasonal = np.bincount(series, ~np.isnan(seasonal)) > 0
        errors = np.abs(np.where(is_seasonal[series], seasonal, consecutive))
        counts = np.maximum(np.bincount(series, ~np.isnan(errors)), 1)
        errors = np.nan_to_num(errors)
        return np.bincount(series, errors) / counts, np.sqrt(
            np.bincount(series, errors**2) / counts
        )


def choose_origins(last_periods: np.ndarray, horizon: int) -> np.ndarray:
    """The period from which each series is forecast.

    Where most series end together, one that stops within `horizon` of them has only missed its
    latest periods, and is forecast with the others. Any other series continues from its own end.
    """
    end = find_common_end(last_periods)
    if end is None:
        return last_periods
    return np.where(end - last_periods <= horizon, end, last_periods)


def find_common_end(last_periods: np.ndarray) -> int | None:
    """The latest period, if at least half of the series end with it."""
    end = int(last_periods.max())
    return end if np.mean(last_periods == end) >= 0.5 else None
