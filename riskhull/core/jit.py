"""A wrapper of `numba.njit` that works without a writable cache directory."""

from collections.abc import Callable
from typing import Any

import numba

from riskhull.core.numba_cache import ensure_cache_directory

ensure_cache_directory()


def njit(*, cache: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit(...)`, but disables the cache if no directory is writable."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=cache, **options)(function)  # noqa: TID251
        except RuntimeError:
            return numba.njit(**options)(function)  # noqa: TID251

    return decorate
