"""Transformers from columns to numeric features, one for each column type."""
