"""Features and local forecasts for (series, origin, step) rows, from the history up to the origin.

Everything in the target's units is centred on a reference forecast and divided by the series'
volatility, so that one model serves series of every level and scale.
"""

from dataclasses import dataclass

import numpy as np

from riskhull.core.runtime import Runtime
from riskhull.core.serialization import Serializable
from riskhull.timeseries.frequency import Frequency
from riskhull.timeseries.history import History
from riskhull.timeseries.lags import N_RECENT_VALUES, SEASONAL_LAG_NAMES, compute_lags
from riskhull.timeseries.regression import forecast_by_regression
from riskhull.timeseries.smoothing import SMOOTHER_NAMES, forecast_by_smoothing

SEASONAL_NAIVE = "seasonal naive"
_REGRESSION_NAMES = ("series regression", "log series regression")
_MAX_SCALED_LAG = 30.0
_SERIES_PER_TASK = 64
_MEAN_CHANGE = SEASONAL_LAG_NAMES.index("mean change to this phase")


@dataclass(frozen=True)
class ForecastRows:
    """Each row asks for a series' value `steps` periods after the period `origins`."""

    series: np.ndarray
    origins: np.ndarray
    steps: np.ndarray

    def __len__(self) -> int:
        return len(self.series)

    @property
    def periods(self) -> np.ndarray:
        return self.origins + self.steps

    def take(self, indices: np.ndarray) -> ForecastRows:
        return ForecastRows(self.series[indices], self.origins[indices], self.steps[indices])


@dataclass(frozen=True)
class HistoryFeatures:
    X: np.ndarray
    """The inputs of a global model, whose target is `(y - references) / scales`."""
    references: np.ndarray
    scales: np.ndarray
    local_forecasts: np.ndarray
    """(n, m) in the order of `HistoryFeaturizer.local_model_names`."""
    error_features: np.ndarray
    """What the size of a scaled error depends on, apart from the step."""


class HistoryFeaturizer(Serializable):
    frequency: Frequency
    n_known_covariates: int
    """The first of `History.covariates` are known ahead, and the rest only up to the origin."""
    default_scale: float
    """The scale of a series that has been zero so far."""

    @property
    def local_model_names(self) -> list[str]:
        regressions = _REGRESSION_NAMES if self.n_known_covariates else ()
        return [SEASONAL_NAIVE, "historical mean", *SMOOTHER_NAMES, *regressions]

    @property
    def history_length(self) -> int:
        """The periods to store. Older ones have next to no weight in any feature."""
        return min(max(5 * self.frequency.season_lengths[-1], 1000), 10_000)

    def transform(
        self, history: History, rows: ForecastRows, known: np.ndarray, runtime: Runtime
    ) -> HistoryFeatures:
        """`known` holds the (n, n_known_covariates) covariates of the forecast periods."""
        order = np.lexsort((rows.origins, rows.series))
        by_series = np.split(order, np.flatnonzero(np.diff(rows.series[order])) + 1)

        def transform_batch(start: int) -> list[np.ndarray]:
            parts = [
                self._transform_series(history, rows.take(indices), known[indices])
                for indices in by_series[start : start + _SERIES_PER_TASK]
            ]
            return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

        batches = runtime.map(transform_batch, range(0, len(by_series), _SERIES_PER_TASK))
        inverse = np.argsort(order)
        lags, statistics, forecasts, covariates = (
            np.concatenate(arrays)[inverse] for arrays in zip(*batches, strict=True)
        )

        level, magnitude, volatility, seasonal_volatility, _, zero_fraction = statistics.T[:6]
        scales = (volatility + seasonal_volatility) / 2
        # Between the spikes of an intermittent series, the volatility understates their size.
        spike_size = magnitude * zero_fraction / np.maximum(1 - zero_fraction, 0.1)
        floor = np.where(magnitude > 0, 1e-4 * magnitude, self.default_scale)
        scales = np.sqrt(scales) * np.sqrt(np.maximum(scales, spike_size)) + floor

        first_seasonal = N_RECENT_VALUES + len(self._windows)
        theta, slow = forecasts[:, 1], forecasts[:, 2]
        long_mean, overall_mean = lags[:, first_seasonal - 3], lags[:, first_seasonal - 1]
        references = (theta + slow + long_mean + lags[:, first_seasonal + _MEAN_CHANGE]) / 4
        scaled = (np.column_stack([lags, forecasts, level]) - references[:, None]) / scales[:, None]
        np.clip(scaled, -_MAX_SCALED_LAG, _MAX_SCALED_LAG, out=scaled)
        size = np.abs(level) + 0.1 * magnitude + floor
        log_volatilities = np.log((statistics[:, 2:5] + floor[:, None]) / size[:, None])
        calendar = self._compute_calendar_features(rows.periods)
        X = [scaled, log_volatilities, np.log(scales), statistics[:, 5:], covariates, calendar]
        error_features = [
            log_volatilities[:, 1] - log_volatilities[:, 0],
            np.clip(log_volatilities[:, 2] - log_volatilities[:, 0], -2, 2),
            zero_fraction,
            np.log1p(np.ptp(np.column_stack([forecasts[:, :3], references]), axis=1) / scales),
        ]
        return HistoryFeatures(
            X=np.column_stack(X),
            references=references,
            scales=scales,
            local_forecasts=np.column_stack([lags[:, first_seasonal], overall_mean, forecasts]),
            error_features=np.column_stack(error_features),
        )

    @property
    def _level_window(self) -> int:
        season_length = self.frequency.season_lengths[0]
        return max(season_length, 4) if season_length != 52 else 13

    @property
    def _windows(self) -> np.ndarray:
        level, longest = self._level_window, self.frequency.season_lengths[-1]
        short = [max(level // 3, 2) + 1, max(level // 2, 4) + 1]
        return np.array(
            [*short, 2 * level, 4 * level, max(longest, 8 * level), self.history_length]
        )

    def _transform_series(
        self, history: History, rows: ForecastRows, known: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """One series' lags, statistics, local forecasts and covariate features, by origin."""
        series, season_lengths = rows.series[0], np.array(self.frequency.season_lengths)
        origins = rows.origins - history.first_periods[series]
        span = slice(history.offsets[series], history.offsets[series] + origins[-1] + 1)
        values, covariates = history.values[span], history.covariates[span].astype(np.float64)
        lags, statistics = compute_lags(
            values, season_lengths, self._windows, self._level_window, origins, rows.steps
        )
        forecasts = forecast_by_smoothing(values, season_lengths[0], origins, rows.steps)
        if self.n_known_covariates:
            inputs = covariates[:, : self.n_known_covariates].copy(), origins, known
            # The offset comes from the first observation, which every origin has seen.
            offset = 0.1 * (abs(values[0]) or self.default_scale)
            logs = forecast_by_regression(np.log(np.maximum(values, 0) + offset), *inputs)
            highest = 10 * np.fmax.accumulate(np.abs(values))[origins] + offset
            multiplicative = np.exp(np.minimum(logs, np.log(highest))) - offset
            additive = forecast_by_regression(values, *inputs)
            forecasts = np.column_stack([forecasts, additive, multiplicative])
        features = self._compare_covariates(covariates, origins, rows.steps, known)
        return lags, statistics, forecasts, features

    def _compare_covariates(
        self, covariates: np.ndarray, origins: np.ndarray, steps: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """How far each covariate is from its overall mean, its recent mean and a cycle earlier."""
        if not covariates.shape[1]:
            return np.empty((len(origins), 0))
        sums = np.vstack([np.zeros(covariates.shape[1]), covariates.cumsum(axis=0)])
        ends, season_length = origins + 1, self.frequency.season_lengths[0]
        starts = np.maximum(ends - self._level_window, 0)
        recent_means = (sums[ends] - sums[starts]) / (ends - starts)[:, None]
        same_phase = covariates[np.maximum(origins - (-steps % season_length), 0)]
        latest = np.hstack([known, covariates[origins, self.n_known_covariates :]])
        baselines = sums[ends] / ends[:, None], recent_means, same_phase
        return np.hstack([latest - baseline for baseline in baselines])

    def _compute_calendar_features(self, periods: np.ndarray) -> np.ndarray:
        phases = [periods % length for length in self.frequency.season_lengths if length <= 7 * 96]
        if self.frequency.unit == "seconds":
            days = self.frequency.to_times(periods).view("datetime64[s]").astype("datetime64[D]")
            phases += [(days - days.astype(f"datetime64[{unit}]")).view(np.int64) for unit in "YM"]
        return np.column_stack(phases)


def warm_up() -> None:
    """Compile or load the numba code of this package."""
    series, periods, covariates = np.zeros(4, np.int64), np.arange(4), np.ones((4, 1))
    history = History.from_observations(series, periods, np.ones(4), covariates, periods[-1:])
    frequency = Frequency(unit="months", step=6, anchor=0)
    featurizer = HistoryFeaturizer(frequency=frequency, n_known_covariates=1, default_scale=1)
    featurizer.transform(history, ForecastRows(series, periods, series + 1), covariates, Runtime(1))
