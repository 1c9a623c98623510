"""Predictions and forecasts as CSV and Parquet files. It imports no storage or training code."""
