import asyncio
import threading

from nodecpu_operator.sampling.lanes import Cost, Lane, LaneCapacity


async def test_large_work_holds_up_no_smaller_work_and_keeps_its_turn_when_cancelled():
    capacity, started, release, order = LaneCapacity(), threading.Event(), threading.Event(), []

    def large():
        started.set()
        release.wait(10)
        order.append("first large")

    first = asyncio.create_task(Lane("a", capacity).compute(large, Cost.LARGE))
    await asyncio.to_thread(started.wait, 10)
    first.cancel()
    second = asyncio.create_task(Lane("b", capacity).compute(lambda: order.append("second large"), Cost.LARGE))
    for cost in (Cost.MODERATE, Cost.SMALL):
        await Lane("c", capacity).compute(lambda cost=cost: order.append(cost), cost)
    release.set()
    await second
    assert order == [Cost.MODERATE, Cost.SMALL, "first large", "second large"]


async def test_namespaces_whose_requests_hang_leave_some_for_another():
    capacity, release, done, hanging = LaneCapacity(), asyncio.Event(), asyncio.Event(), []

    async def hang():
        hanging.append(None)
        await release.wait()

    async def finish():
        done.set()

    for namespace in range(20):
        lane = Lane(str(namespace), capacity)
        for _ in range(300):
            lane.submit(hang)
    Lane("other", capacity).submit(finish)
    await asyncio.wait_for(done.wait(), 10)
    assert 1000 < len(hanging) < 1050
    release.set()
    while len(hanging) < 6000:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
