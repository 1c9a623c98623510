"""Fair scheduling of a limited resource among owners."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy


class FairSemaphore:
    """A weighted semaphore with a limit for each owner.

    Each owner's waiters are served in FIFO order. The owner that holds the least goes first, and
    ties go to the owner that has waited longest.
    """

    def __init__(self, *, owner_limit: int, total_limit: int) -> None:
        self.owner_limit, self._total_limit = owner_limit, total_limit
        self._held: Counter[str] = Counter()
        self._waiters: dict[str, deque[tuple[int, asyncio.Future[None]]]] = {}

    @asynccontextmanager
    async def acquire(self, owner: str, amount: int = 1) -> AsyncIterator[None]:
        """Hold `amount`, which must not exceed `owner_limit`, for the duration of the block."""
        if owner not in self._waiters and self._has_capacity(owner, amount):
            self._held[owner] += amount
        else:
            await self._wait_for_capacity(owner, amount)
        try:
            yield
        finally:
            self._held[owner] -= amount
            self._wake_waiters()

    def fail_waiters(self, error: Exception) -> None:
        """Raise a copy of `error` in every waiter."""
        for queue in self._waiters.values():
            for _, future in queue:
                if not future.cancelled():
                    future.set_exception(copy(error))
        self._waiters.clear()

    def _has_capacity(self, owner: str, amount: int) -> bool:
        held = self._held
        return amount <= min(self.owner_limit - held[owner], self._total_limit - held.total())

    async def _wait_for_capacity(self, owner: str, amount: int) -> None:
        future = asyncio.get_running_loop().create_future()
        self._waiters.setdefault(owner, deque()).append((amount, future))
        try:
            await future
        except asyncio.CancelledError:
            # The task may be cancelled after its amount was granted.
            if not future.cancelled() and future.exception() is None:
                self._held[owner] -= amount
            self._wake_waiters()
            raise

    def _wake_waiters(self) -> None:
        while (owner := self._select_next_owner()) is not None:
            queue = self._waiters.pop(owner)
            amount, future = queue.popleft()
            if not future.cancelled():
                self._held[owner] += amount
                future.set_result(None)
            if queue:
                self._waiters[owner] = queue

    def _select_next_owner(self) -> str | None:
        for owner in sorted(self._waiters, key=self._held.__getitem__):
            amount, future = self._waiters[owner][0]
            if future.cancelled() or self._has_capacity(owner, amount):
                return owner
        return None
