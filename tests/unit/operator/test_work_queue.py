import asyncio
import contextlib

from nodecpu_core.kube.client import ApiError
from nodecpu_operator.runtime.work_queue import WorkQueue


async def drain(*queues):
    tasks = [asyncio.create_task(queue.run()) for queue in queues]
    async with asyncio.timeout(10):
        while any(queue.unfinished for queue in queues):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    for task in tasks:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


async def test_a_key_waits_once_is_looked_at_again_if_it_changed_meanwhile_and_is_retried():
    seen = []

    async def reconcile(key):
        seen.append(key)
        if seen == ["a"]:
            queue.add("a")
            await asyncio.sleep(0.05)
            seen.append("first ended")
        elif len(seen) == 3:
            raise ApiError(403, "no")

    queue = WorkQueue("Thing", reconcile)
    for _ in range(3):
        queue.add("a")
    await drain(queue)
    assert seen == ["a", "first ended", "a", "a"]


async def test_a_namespace_whose_writes_hang_holds_up_no_other():
    released, seen = asyncio.Event(), []

    async def reconcile(key):
        seen.append(key)
        if key.startswith("slow/"):
            await released.wait()
        elif key == "quick/9":
            released.set()

    queue = WorkQueue("Thing", reconcile)
    for key in [f"slow/{n}" for n in range(50)] + [f"quick/{n}" for n in range(10)]:
        queue.add(key)
    await drain(queue)
    assert seen.index("quick/9") == 11 and len(seen) == 60


async def test_a_queue_that_runs_after_another_waits_for_it():
    seen = []

    async def reconcile(key):
        seen.append(key)
        await asyncio.sleep(0.001)

    first = WorkQueue("Thing", reconcile)
    second = WorkQueue("Thing", reconcile, after=first)
    second.add("last")
    for number in range(40):
        first.add(str(number))
    await drain(second, first)
    assert seen.index("last") == 40
