"""Inspection of a served model: importances, explanations, drift, rules and promotion."""
