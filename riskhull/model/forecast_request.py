"""`Model.forecast`: the next periods of every series, given any newer rows."""

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.limits import MAX_FORECAST_ROWS, MAX_HORIZON, TooLargeError
from riskhull.core.result import Forecast, ForecastPoint, Notice
from riskhull.model.forecaster import Forecaster
from riskhull.schema.target import Target
from riskhull.tables.column import format_list, quote
from riskhull.tables.table import Table


def compute_forecast(
    forecaster: Forecaster, target: Target, table: Table, horizon: int | None, coverage: float
) -> Forecast:
    """Rows of `table` with a target extend the history, and the others give future covariates."""
    horizon, layout = forecaster.horizon if horizon is None else horizon, forecaster.layout
    if not 1 <= horizon <= (max_horizon := min(MAX_HORIZON, MAX_FORECAST_ROWS // layout.n_series)):
        raise (InputError if horizon < 1 else TooLargeError)(
            f"`horizon={horizon}` must be between 1 and {max_horizon:,} for {layout.n_series:,} "
            "series.",
            field="horizon",
        )
    notices, column = list(table.notices), table.find(target.name)
    if column is not None and not (is_future := target.find_missing(column)).all():
        observed = table.take(~is_future)
        y = target.encode(observed.column(target.name))
        forecaster, table = _extend_history(forecaster, observed, y), table.take(is_future)

    series, steps = np.divmod(np.arange(layout.n_series * horizon), horizon)
    steps += 1
    periods = forecaster.history.origins[series] + steps
    covariates = _collect_covariates(forecaster, table, series, periods, notices)
    predictions = forecaster.predict(np.column_stack([series, periods, covariates]), coverage)
    assert predictions.intervals is not None
    keys = [layout.get_keys(index) for index in range(layout.n_series)]
    columns = series.tolist(), layout.format_periods(periods), steps.tolist()
    values = predictions.decisions.tolist(), predictions.intervals.tolist()
    # The list is long and valid by construction, so it skips validation.
    points: list[ForecastPoint] = [
        {"series": keys[i], "time": time, "step": step, "prediction": y, "low": low, "high": high}
        for i, time, step, y, (low, high) in zip(*columns, *values, strict=True)
    ]
    notices += forecaster.make_horizon_notices(steps)
    return Forecast.model_construct(forecasts=points, coverage=coverage, notices=notices)


def _extend_history(forecaster: Forecaster, table: Table, y: np.ndarray) -> Forecaster:
    series, periods = _locate_rows(forecaster, table)
    history, max_distance = forecaster.history, forecaster.encoder.featurizer.history_length
    if (is_far := periods > history.origins[series] + max_distance + len(y)).any():
        raise InputError(
            f"{table.column(forecaster.layout.time_column).describe_cells(np.flatnonzero(is_far))} "
            f"is over {max_distance:,} periods after the model's history. Fit the model again.",
            field="X",
        )
    is_relevant = periods > history.origins[series] - max_distance
    values = forecaster.metric.transform_target(y)
    observations = series, periods, values, forecaster.encoder.encode_tracked(table)
    return forecaster.with_history(history.extend(*(each[is_relevant] for each in observations)))


def _locate_rows(forecaster: Forecaster, table: Table) -> tuple[np.ndarray, np.ndarray]:
    layout = forecaster.layout
    series, periods = layout.locate_rows(table)
    if len(unseen := np.flatnonzero(series < 0)):
        keys = " with ".join(
            table.column(name).describe_cells(unseen[:1]) for name in layout.key_names
        )
        raise InputError(
            f"{len(unseen):,} row(s) belong to a series that the model was not fitted on, such as "
            f"{keys}. Remove them, or fit the model again with that series.",
            field="X",
        )
    if len(invalid_rows := np.flatnonzero(np.isnan(periods))):
        raise InputError(
            f"{table.column(layout.time_column).describe_cells(invalid_rows)} is not a period of "
            f"the model's calendar, which is {layout.frequency.name}.",
            field="X",
        )
    return series, periods.astype(np.int64)


def _collect_covariates(
    forecaster: Forecaster,
    table: Table,
    series: np.ndarray,
    periods: np.ndarray,
    notices: list[Notice],
) -> np.ndarray:
    """The encoded covariates of each requested period. One without a row gets their means."""
    encoder, layout = forecaster.encoder.covariates, forecaster.layout
    covariates = np.tile(forecaster.covariate_means, (len(series), 1))
    if not encoder.columns:
        return covariates
    is_given, horizon = np.zeros(len(series), bool), len(series) // layout.n_series
    if table.n_rows:
        row_series, row_periods = _locate_rows(forecaster, table)
        steps = row_periods - forecaster.history.origins[row_series]
        is_used = (steps >= 1) & (steps <= horizon)
        indices = (row_series * horizon + steps - 1)[is_used]
        features, value_notices = encoder.transform(table)
        covariates[indices], is_given[indices] = features.dense[is_used], True
        notices += [each for each in value_notices if each not in notices]
    if is_given.all():
        return covariates
    first = np.argmin(is_given)
    example = layout.describe_row(series[first], periods[first])
    finding = (
        f"{np.sum(~is_given):,} of the forecast periods have no row with "
        f"{format_list(encoder.columns)}, such as {example}."
    )
    if not is_given.any():
        keys = format_list([*layout.key_names, layout.time_column])
        raise InputError(
            f"{finding} Send a table with those columns and {keys}, or fit the model with "
            f"`past_columns`, such as {quote(encoder.columns[0])}, if they are not known ahead.",
            field="X",
        )
    notices.append(Notice(code="covariates_imputed", message=f"{finding} Their means were used."))
    return covariates
