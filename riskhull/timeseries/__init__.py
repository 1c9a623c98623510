"""Regular time series: their calendar, their history, and features computed from the past."""
