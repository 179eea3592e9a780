"""What `kubectl nodecpu` asks the leader, through a port-forward.

These answers cross namespaces, so they go only to callers on loopback. In a pod, that means users whom the API server
allows to forward ports to it.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter

from nodecpu_core.analysis.status import Assessment
from nodecpu_core.report import Report
from nodecpu_operator.leader import Leader
from nodecpu_operator.sampling.lanes import Cost
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.sampling.sources.scrape import find_histograms
from nodecpu_operator.targets.registry import Refusal
from nodecpu_operator.targets.target import Target

_LOOPBACK = frozenset({"127.0.0.1", "::1", "::ffff:127.0.0.1"})
_NAME = "[a-z0-9][a-z0-9.-]*"
_AGENT_SECONDS = 3
_AGENTS_AT_A_TIME = 256
_ANSWER = TypeAdapter(dict[str, Any])
_LEADER = web.RequestKey("leader", Leader)


def plugin_api(current_leader: Callable[[], Leader | None]) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.remote not in _LOOPBACK:
            raise web.HTTPForbidden(text="this path is served only through a port-forward")
        leader = current_leader()
        if leader is None or not leader.loaded:
            raise web.HTTPServiceUnavailable(text="this operator replica is not leading yet; try again in a moment")
        request[_LEADER] = leader
        return await handler(request)

    app = web.Application(middlewares=[guard])
    within = f"/namespaces/{{namespace:{_NAME}}}"
    app.router.add_get(f"{within}/monitors/{{name}}", _monitor)
    app.router.add_get(f"{within}/monitors/{{name}}/recording", _recording)
    app.router.add_get(f"{within}/pods/{{name:{_NAME}}}/histograms", _histograms)
    app.router.add_post("/reports", _reports)
    return app


def _target(request: web.Request) -> Target:
    key = "{namespace}/{name}".format_map(request.match_info)
    if isinstance(target := request[_LEADER].targets.get(key), Target):
        return target
    why = f": {target.message}" if isinstance(target, Refusal) else ""
    raise web.HTTPNotFound(text=f"the operator runs no monitor {key}{why}")


async def _monitor(request: web.Request) -> web.Response:
    """The status as it is now, and every pod rather than only the slowest."""
    target = _target(request)

    def answer() -> bytes:
        assessment = Assessment(target.detector)
        body = {"status": target.status.current(assessment.status()), "pods": assessment.pods()}
        return _ANSWER.dump_json(body, exclude_none=True)

    return web.json_response(body=await target.lane.compute(answer, Cost.of_judging(len(target.roster.pods), 0)))


async def _recording(request: web.Request) -> web.StreamResponse:
    target = _target(request)
    windows = await target.lane.compute(target.recording.json_lines)
    response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
    await response.prepare(request)
    while lines := await target.lane.compute(lambda: next(windows, b""), Cost.MODERATE):
        await response.write(lines)
    return response


async def _histograms(request: web.Request) -> web.Response:
    leader = request[_LEADER]
    pod = leader.caches.pods.namespace(request.match_info["namespace"]).by_name.get(request.match_info["name"])
    found = await find_histograms(leader.fetcher, pod.state().ip, pod.template.layout) if pod and pod.running else []
    return web.json_response(found)


async def _reports(request: web.Request) -> web.Response:
    """Takes `{node: [cgroup ID]}`, and gives each node's report with usage, or why there is none."""
    try:
        wanted = msgspec.json.decode(await request.read(), type=dict[str, list[str]])
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    agents, slots = request[_LEADER].agents, asyncio.Semaphore(_AGENTS_AT_A_TIME)

    async def ask(node: str) -> Report | SourceError:
        async with slots:
            return await agents.usage(node, set(wanted[node]), _AGENT_SECONDS)

    answers = dict(zip(wanted, await asyncio.gather(*map(ask, wanted)), strict=True))
    body: dict[str, Any] = {
        "reports": {node: each for node, each in answers.items() if isinstance(each, Report)},
        "errors": {node: str(each) for node, each in answers.items() if not isinstance(each, Report)},
    }
    return web.json_response(body=_ANSWER.dump_json(body, exclude_none=True))
