"""Runs the `riskhull` command as `python -m service`."""

from service.cli import app

app(prog_name="riskhull")
