"""Errors that the caller can correct."""


class InputError(ValueError):
    """A table or an option is invalid. The message names the cause and the remedy."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field
        """The name of the invalid option, or "X" or "y"."""


class ModelFileError(ValueError):
    """A model file is corrupt, or was written by a newer release."""
