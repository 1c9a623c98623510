"""The served model, its scenarios and the migrations of its file."""

from riskhull.model.model import Model, load

__all__ = ["Model", "load"]
