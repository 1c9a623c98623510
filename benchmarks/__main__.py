"""`python -m benchmarks SUITE`. Each module of this package that has a `main` is a suite."""

import importlib
import pkgutil

import typer

import benchmarks

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

if __name__ == "__main__":
    for name in (info.name for info in pkgutil.iter_modules(benchmarks.__path__)):
        if name != "__main__":
            module = importlib.import_module(f"benchmarks.{name}")
            if hasattr(module, "main"):
                app.command(name)(module.main)
    app()
