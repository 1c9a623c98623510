"""The model_selection package."""
