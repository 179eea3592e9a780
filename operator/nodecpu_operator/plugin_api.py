"""What `kubectl nodecpu` asks the leader, through a port-forward.

These answers cross namespaces, so they go only to callers on loopback. In a pod, that means users whom the API server
allows to forward ports to it.
"""

import asyncio
import zlib
from collections.abc import Callable
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter

from nodecpu_core.analysis.status import Assessment
from nodecpu_core.kube.client import ApiError
from nodecpu_core.kube.objects import pods_in
from nodecpu_core.kube.pods import Pod
from nodecpu_operator.sampling.sources.agents import TimedReport
from nodecpu_operator.sampling.sources.scrape import find_histograms
from nodecpu_operator.term import Term
from nodecpu_operator.variance.runner import Runner
from nodecpu_operator.variance.share import Share

_LOOPBACK = frozenset({"127.0.0.1", "::1", "::ffff:127.0.0.1"})
_NAME = "[a-z0-9][a-z0-9.-]*"
_AGENT_SECONDS = 3
_ANSWER = TypeAdapter(dict[str, Any])
_TERM = web.RequestKey("term", Term)


def plugin_api(current_term: Callable[[], Term | None]) -> web.Application:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.remote not in _LOOPBACK:
            raise web.HTTPForbidden(text="this path is served only through a port-forward")
        term = current_term()
        if term is None or not term.loaded:
            raise web.HTTPServiceUnavailable(text="this operator replica is not leading yet; try again in a moment")
        request[_TERM] = term
        try:
            return await handler(request)
        except ApiError as error:
            raise web.HTTPBadGateway(text=str(error)) from error

    app = web.Application(middlewares=[guard])
    within = f"/namespaces/{{namespace:{_NAME}}}"
    app.router.add_get(f"{within}/monitors/{{name}}", _monitor)
    app.router.add_get(f"{within}/monitors/{{name}}/recording", _recording)
    app.router.add_get(f"{within}/pods/{{name:{_NAME}}}/histograms", _histograms)
    app.router.add_post("/reports", _reports)
    return app


def _runner(request: web.Request) -> Runner:
    key = "{namespace}/{name}".format_map(request.match_info)
    if running := request[_TERM].monitors.running.get(key):
        return running.runner
    raise web.HTTPNotFound(text=f"the operator runs no monitor {key}")


async def _monitor(request: web.Request) -> web.Response:
    """The status as it is now, and every pod rather than only the slowest."""
    runner = _runner(request)
    pods = [pod.wire() for pod in Assessment(runner.detector).pods()]
    return web.json_response({"status": runner.publisher.current.wire(), "pods": pods})


async def _recording(request: web.Request) -> web.StreamResponse:
    parts = _runner(request).history.compressed()
    response = web.StreamResponse(headers={"Content-Type": "application/jsonl"})
    await response.prepare(request)
    for part in parts:
        await response.write(zlib.decompress(part))
    return response


async def _histograms(request: web.Request) -> web.Response:
    term, selector = request[_TERM], f"metadata.name={request.match_info['name']}"
    pods = await term.kube.cached(pods_in(request.match_info["namespace"]), Pod, fieldSelector=selector)
    found = await find_histograms(term.sources.fetcher, Share(), pods[0]) if pods and pods[0].running else []
    return web.json_response(found)


async def _reports(request: web.Request) -> web.Response:
    """Takes `{node: [cgroup ID]}`, and gives each node's report with usage, or why there is none."""
    try:
        wanted = msgspec.json.decode(await request.read(), type=dict[str, list[str]])
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    agents, share = request[_TERM].sources.agents, Share()
    asked = (agents.report(share, _AGENT_SECONDS, node, pods, usage=True) for node, pods in wanted.items())
    answers = dict(zip(wanted, await asyncio.gather(*asked), strict=True))
    body: dict[str, Any] = {
        "reports": {node: each.report for node, each in answers.items() if isinstance(each, TimedReport)},
        "errors": {node: str(each) for node, each in answers.items() if not isinstance(each, TimedReport)},
    }
    return web.json_response(body=_ANSWER.dump_json(body, exclude_none=True))
