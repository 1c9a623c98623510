"""Parsers for single strings: numbers, dates, times, missing values and category spellings."""
