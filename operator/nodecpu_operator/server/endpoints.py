"""The operator's HTTP endpoints."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from nodecpu_core.daemon import Address
from nodecpu_operator.leader import Leader
from nodecpu_operator.server.exporter import ClusterMetrics
from nodecpu_operator.server.plugin_api import plugin_api


async def serve(
    address: Address, current_leader: Callable[[], Leader | None], lease_is_in_order: Callable[[], bool]
) -> web.AppRunner:
    """These handlers share the event loop with all other work, so an answer shows that it is turning."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        leader = current_leader()
        if behind := (leader.caches.behind if leader else []) + ([] if lease_is_in_order() else ["the Lease"]):
            raise web.HTTPServiceUnavailable(text=f"not up to date with the API server on {', '.join(behind)}\n")
        return web.Response(text="ok\n")

    async def metrics(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
        await response.prepare(request)
        await response.write(generate_latest())
        if (leader := current_leader()) and leader.caches.has_nodes_and_profiles:
            texts = ClusterMetrics(leader).texts()
            while text := await asyncio.to_thread(next, texts, b""):
                await response.write(text)
        return response

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    app.add_subapp("/v1", plugin_api(current_leader))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, address.host or None, address.port).start()
    return runner
