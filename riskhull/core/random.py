"""Named random streams, which make results independent of thread scheduling."""

import zlib

import numpy as np


def create_rng(seed: int, stream: str, *keys: int) -> np.random.Generator:
    """Create the generator for `stream`. Renaming a stream changes the results that use it."""
    return np.random.default_rng([seed, zlib.crc32(stream.encode()), *keys])
