"""Imported by the fork server of `ForkedService`, so that each service starts from loaded code."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # As the command does, before NumPy loads.

from service.commands.imports import suspend_gc

with suspend_gc():
    import service.asgi.app
    import service.cli
    import service.commands.launch
    import tests.support.service  # noqa: F401

service.commands.launch.warm_up()
service.commands.launch.load_embeddings()
