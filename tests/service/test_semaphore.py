import asyncio
import random
from collections import Counter

from service.compute.semaphore import FairSemaphore


async def record_order(semaphore, owners):
    order = []

    async def acquire_once(owner):
        async with semaphore.acquire(owner):
            order.append(owner)
            await asyncio.sleep(0)

    await asyncio.gather(*map(acquire_once, owners))
    return "".join(order)


def test_new_owner_does_not_wait_behind_another_owners_backlog():
    assert (
        asyncio.run(record_order(FairSemaphore(owner_limit=1, total_limit=1), "aaaaabbc"))
        == "aabcabaa"
    )
    assert (
        asyncio.run(record_order(FairSemaphore(owner_limit=2, total_limit=3), "aaaaab")).index("b")
        == 2
    )


def test_limits_hold_and_nothing_leaks_under_cancellation():
    rng, held = random.Random(0), Counter()
    semaphore = FairSemaphore(owner_limit=5, total_limit=8)

    async def yield_randomly(max_steps):
        for _ in range(rng.randrange(max_steps)):
            await asyncio.sleep(0)

    async def acquire_once(owner, amount):
        async with semaphore.acquire(owner, amount):
            held[owner] += amount
            try:
                assert held[owner] <= 5 and held.total() <= 8
                await yield_randomly(4)
            finally:
                held[owner] -= amount

    async def run_tasks():
        tasks = [
            asyncio.create_task(acquire_once(rng.choice("abc"), rng.randint(1, 5)))
            for _ in range(400)
        ]
        for task in rng.sample(tasks, 200):
            await yield_randomly(3)
            task.cancel()
        results = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 20)
        assert not any(isinstance(result, Exception) for result in results)
        async with asyncio.timeout(20), semaphore.acquire("a", 5), semaphore.acquire("b", 3):
            return results.count(None)

    assert asyncio.run(run_tasks()) >= 200


def test_failed_waiters_hold_nothing():
    async def fail_waiters():
        semaphore = FairSemaphore(owner_limit=1, total_limit=1)
        async with semaphore.acquire("a"):
            waiting = [asyncio.create_task(record_order(semaphore, owner)) for owner in "ab"]
            await asyncio.sleep(0.01)
            semaphore.fail_waiters(OSError())
        results = await asyncio.gather(*waiting, return_exceptions=True)
        return list(map(type, results)), await record_order(semaphore, "ab")

    assert asyncio.run(fail_waiters()) == ([OSError, OSError], "ab")
