"""Detection of time series: a regular time column, and keys that with it identify the rows.

It looks only at the table's structure, never at the target.
"""

from dataclasses import dataclass

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.limits import MAX_SERIES, TooLargeError
from riskhull.core.options import JobOptions
from riskhull.core.result import Notice
from riskhull.metrics import Metric
from riskhull.model_selection.time_columns import find_time_columns
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.table import Table
from riskhull.timeseries.frequency import Frequency, infer_frequency, infer_integer_frequency
from riskhull.timeseries.layout import KeyColumn, SeriesLayout, combine_codes

FORECAST_OPTIONS = ("horizon", "series_column", "past_columns")

_MIN_PERIODS = 8
_MAX_DUPLICATE_FRACTION = 0.03
# The fraction of the periods between a series' first and last rows that must have a row.
_MIN_INFERRED_DENSITY, _MIN_REQUESTED_DENSITY = 0.5, 0.1
_MAX_KEY_COLUMNS, _SEARCHED_PERIODS = 4, 32
_YEARS = (1600, 2300)


@dataclass(frozen=True)
class SeriesTable:
    """The rows of a prepared table as time series."""

    layout: SeriesLayout
    horizon: int
    metric: Metric
    rows: np.ndarray
    """The rows that have a period, to which `series` and `periods` refer."""
    series: np.ndarray
    periods: np.ndarray
    past_covariates: Table
    notices: list[Notice]

    def update_schema(self, schema: Schema) -> Schema:
        """The time and the keys become features, and the past covariates metadata."""
        roles = dict.fromkeys([self.layout.time_column, *self.layout.key_names], "feature")
        roles |= dict.fromkeys(self.past_covariates.names, "metadata")
        columns = [
            column.model_copy(update={"role": roles.get(column.name, column.role)})
            for column in schema.columns
        ]
        role_columns = {k: name for k, name in schema.role_columns.items() if name not in roles}
        return Schema(columns=columns, role_columns=role_columns)


def get_forecast_option(options: JobOptions) -> str | None:
    """The first option that requests a forecast."""
    requested = [name for name in FORECAST_OPTIONS if getattr(options, name)]
    return next(iter(requested), "metric" if options.metric == "mase" else None)


def detect_series(
    table: Table, schema: Schema, options: JobOptions, metric: Metric, conflict: str | None
) -> SeriesTable | None:
    """Return None for a table that is no time series, unless an option requests a forecast.

    `conflict` names an option that rules out a forecast.
    """
    option, errors = get_forecast_option(options), []
    if conflict and option:
        raise InputError(
            f"`{option}` requests a forecast, which needs the method `auto` and a numeric target, "
            f"and cannot be combined with this `{conflict}`. Remove one of the two.",
            field=option,
        )
    if conflict:
        return None
    for name, times in _list_time_columns(table, schema, options).items():
        try:
            return _arrange_series(table, schema, name, times, options, metric)
        except InputError as error:
            errors.append(error)
    if option:
        message = (
            f"`{option}` requests a forecast, but none of the columns {format_list(table.names)} "
            "holds dates or period numbers. Name one in `time_column`."
        )
        raise errors[0] if errors else InputError(message, field=option)
    return None


def _list_time_columns(table: Table, schema: Schema, options: JobOptions) -> dict[str, np.ndarray]:
    if "time_column" in schema.role_columns:
        names = [schema.role_columns["time_column"]]
    else:
        names = [*find_time_columns(table, schema)]
        names.sort(key=lambda name: schema[name].type != "date")
    times = {name: schema[name].format.parse(table.column(name)).values for name in names}
    # A counter such as `step` makes a forecast only on request.
    return {
        name: values
        for name, values in times.items()
        if schema[name].format.value_type == "date"
        or _is_year(values)
        or get_forecast_option(options)
    }


def _is_year(times: np.ndarray) -> bool:
    return bool(_YEARS[0] <= np.nanmin(times) and np.nanmax(times) <= _YEARS[1])


def _arrange_series(
    table: Table,
    schema: Schema,
    time_name: str,
    times: np.ndarray,
    options: JobOptions,
    metric: Metric,
) -> SeriesTable:
    frequency = _infer_calendar(table.column(time_name), times, schema)
    all_periods = frequency.to_periods(times)
    rows = np.flatnonzero(~np.isnan(all_periods))
    periods = all_periods[rows].astype(np.int64)
    past = [table.column(name, field="past_columns") for name in options.past_columns or ()]
    given = options.series_column or options.group_column or []
    given = [given] if isinstance(given, str) else given
    columns = [table.column(name, field="series_column") for name in given]
    if options.group_column and schema.role_columns["group_column"] not in [
        c.name for c in columns
    ]:
        message = f"`group_column={quote(options.group_column)}` must be one of `series_column`."
        raise InputError(message, field="group_column")
    if not columns:
        excluded = {time_name, *(c.name for c in past), *schema.role_columns.values()}
        columns = _search_keys(table.without(excluded), schema, rows, periods)
    names = [time_name, *(column.name for column in (*columns, *past))]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise InputError(
            f"{format_list(repeated)} can be only one of the time column, `series_column` and "
            "`past_columns`.",
            field="past_columns" if past else "series_column",
        )

    keys = [KeyColumn.fit(column) for column in columns]
    codes = [key.encode(column)[rows] for key, column in zip(keys, columns, strict=True)]
    series = combine_codes(codes, len(rows))
    first_rows = np.unique(series, return_index=True)[1]
    layout = SeriesLayout(
        time_column=time_name,
        time_format=schema[time_name].format,
        frequency=frequency,
        key_columns=keys,
        key_codes=np.array([each[first_rows] for each in codes], np.int32)
        .reshape(len(codes), len(first_rows))
        .T.copy(),
    )
    notices = _check_duplicates(layout, series, periods)
    if options.group_column and not get_forecast_option(options):
        _check_concurrent(options, series, periods)
    horizon = _resolve_horizon(layout, series, periods, options)
    if n_unplaced := table.n_rows - len(rows):
        message = f"{n_unplaced:,} rows without a time in {quote(time_name)} are not forecast from."
        notices.append(Notice(code="missing_times", message=message))
    past_covariates = Table(past, n_rows=table.n_rows)
    return SeriesTable(layout, horizon, metric, rows, series, periods, past_covariates, notices)


def _infer_calendar(column: Column, times: np.ndarray, schema: Schema) -> Frequency:
    distinct, first_rows = np.unique(times, return_index=True)
    distinct = distinct[~np.isnan(distinct)]
    if schema[column.name].format.value_type == "date":
        frequency = infer_frequency(distinct)
    else:
        frequency = infer_integer_frequency(distinct, is_year=_is_year(times))
    if frequency is None:
        examples = ", ".join(column.describe_cell(row) for row in first_rows[:4])
        raise InputError(
            f"The times in {quote(column.name)} follow no regular calendar: they start with "
            f"{examples}. Aggregate the rows by hour, day, week or month.",
            field="time_column",
        )
    return frequency


def _search_keys(
    table: Table, schema: Schema, rows: np.ndarray, periods: np.ndarray
) -> list[Column]:
    """Greedily add the column that separates most rows while the series stay dense."""
    distinct = np.unique(periods)
    start = max(np.searchsorted(distinct, np.median(periods)) - _SEARCHED_PERIODS // 2, 0)
    is_searched = np.isin(periods, distinct[start : start + _SEARCHED_PERIODS])
    rows, periods = rows[is_searched], periods[is_searched]
    codes = {
        column.name: np.unique(column.values[rows], return_inverse=True)[1]
        for column in table.columns
        if schema[column.name].format.value_type in ("category", "integer", "boolean")
    }

    def count_separated_rows(names: list[str]) -> int:
        series = combine_codes([codes[name] for name in names], len(rows))
        n_distinct, lengths = (
            len(np.unique(_pair(series, periods))),
            _measure_spans(series, periods),
        )
        is_dense = n_distinct >= _MIN_INFERRED_DENSITY * lengths.sum()
        return n_distinct if is_dense and n_distinct >= _MIN_PERIODS / 2 * len(lengths) else 0

    chosen: list[str] = []
    enough, n_separated = (1 - _MAX_DUPLICATE_FRACTION) * len(rows), len(np.unique(periods))
    while n_separated < enough and len(chosen) < _MAX_KEY_COLUMNS:
        counts = {name: count_separated_rows([*chosen, name]) for name in codes}
        if max(counts.values(), default=0) <= n_separated:
            break
        # Of columns that do equally well, the key is the one with the minimum cardinality.
        chosen.append(max(counts, key=lambda name: (counts[name], -codes[name].max())))
        n_separated = counts[chosen[-1]]
    return [column for column in table.columns if column.name in chosen and n_separated >= enough]


def _check_duplicates(
    layout: SeriesLayout, series: np.ndarray, periods: np.ndarray
) -> list[Notice]:
    _, first_rows, counts = np.unique(_pair(series, periods), return_index=True, return_counts=True)
    if not (n_duplicates := len(series) - len(counts)):
        return []
    row = first_rows[np.argmax(counts > 1)]
    finding = (
        f"{n_duplicates:,} rows repeat a period of {quote(layout.time_column)}, such as "
        f"{layout.describe_row(series[row], periods[row])}."
    )
    if n_duplicates > _MAX_DUPLICATE_FRACTION * len(series):
        raise InputError(
            f"{finding} Name the columns that identify a series in `series_column`, or aggregate "
            "the rows to one for each series and period.",
            field="series_column",
        )
    return [Notice(code="duplicate_periods", message=f"{finding} Their targets were averaged.")]


def _check_concurrent(options: JobOptions, series: np.ndarray, periods: np.ndarray) -> None:
    """`group_column` asks about new groups, unless with `time_column` none can come later."""
    n_concurrent = len(np.unique(series[periods == periods.min()]))
    if not options.time_column or n_concurrent < (series.max() + 1) / 2:
        raise InputError("`group_column` asks about new groups.", field="group_column")


def _resolve_horizon(
    layout: SeriesLayout, series: np.ndarray, periods: np.ndarray, options: JobOptions
) -> int:
    """Check that the series are few, dense and long enough, and return the horizon."""
    option, lengths = get_forecast_option(options), _measure_spans(series, periods)
    subject = f"The series in {quote(layout.time_column)} ({layout.frequency.name})"
    if layout.n_series > MAX_SERIES:
        raise TooLargeError(
            f"{format_list(layout.key_names)} identify {layout.n_series:,} series, and the limit "
            f"is {MAX_SERIES:,}. Fit them in parts.",
            field="series_column",
        )
    density = len(series) / lengths.sum()
    if density < (_MIN_REQUESTED_DENSITY if option else _MIN_INFERRED_DENSITY):
        raise InputError(
            f"{subject} have rows for only {density:.1%} of their periods. Add the missing "
            "periods, or aggregate the rows to a longer period.",
            field="time_column",
        )
    length = get_typical_length(lengths)
    horizon = options.horizon or max(min(layout.frequency.default_horizon, length // 4), 1)
    if length < max(2 * horizon, _MIN_PERIODS) * (1 if option else 2):
        remedy = f"Set `horizon` to {length // 2} or less" if length >= _MIN_PERIODS else "Add rows"
        raise InputError(
            f"{subject} span {length} periods, but a backtest of `horizon={horizon}` needs "
            f"{max(2 * horizon, _MIN_PERIODS)}. {remedy}.",
            field="horizon",
        )
    return horizon


def get_typical_length(lengths: np.ndarray) -> int:
    """The length of the series that holds the median period, so that short series count little."""
    return int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf"))


def _pair(series: np.ndarray, periods: np.ndarray) -> np.ndarray:
    return series * (np.ptp(periods) + 1) + periods - periods.min()


def _measure_spans(series: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The number of periods from each series' first row to its last."""
    first, last = np.full(series.max() + 1, periods.max()), np.full(series.max() + 1, periods.min())
    np.minimum.at(first, series, periods)
    np.maximum.at(last, series, periods)
    return last - first + 1
