import numpy as np
import pandas as pd
import pytest

from riskhull.timeseries.frequency import infer_frequency


def to_seconds(dates):
    return dates.to_numpy().astype("datetime64[s]").astype(float)


@pytest.mark.parametrize(
    ("alias", "name", "season_lengths"),
    [
        ("15min", "every 15 minutes", [96, 672]),
        ("h", "hourly", [24, 168]),
        ("bh", "hourly", [8, 40]),
        ("D", "daily", [7, 364]),
        ("B", "business daily", [5, 260]),
        ("W-FRI", "weekly", [52]),
        ("2W", "every 2 weeks", [26]),
        ("4W", "every 4 weeks", [13]),
        ("MS", "monthly", [12]),
        ("ME", "monthly", [12]),
        ("QE", "quarterly", [4]),
        ("QS-FEB", "quarterly", [4]),
        ("YE", "yearly", [1]),
    ],
)
def test_calendar_continues_as_pandas_does_despite_missing_periods(alias, name, season_lengths):
    times = to_seconds(
        pd.date_range("1990-01-01", periods=200 if "Y" in alias else 700, freq=alias)
    )
    is_observed = np.random.default_rng(0).random(len(times)) > 0.1
    frequency = infer_frequency(times[:-40][is_observed[:-40]])
    assert (frequency.name, frequency.season_lengths) == (name, season_lengths)
    periods = frequency.to_periods(times)
    assert (np.diff(periods) == 1).all()
    assert (frequency.to_times(periods.astype(int)) == times).all()


def test_irregular_times_have_no_calendar():
    times = np.sort(np.random.default_rng(0).uniform(1.6e9, 1.7e9, 300))
    assert infer_frequency(times) is None


def test_weekend_is_no_period_of_business_days():
    frequency = infer_frequency(to_seconds(pd.date_range("2024-01-01", periods=100, freq="B")))
    assert np.isnan(frequency.to_periods(to_seconds(pd.to_datetime(["2024-06-01"]))))[0]
