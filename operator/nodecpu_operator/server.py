"""The operator's HTTP endpoints."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from nodecpu_core.daemon import Address
from nodecpu_operator.exporter import Snapshot
from nodecpu_operator.plugin_api import plugin_api
from nodecpu_operator.term import Term


async def serve(
    address: Address, current_term: Callable[[], Term | None], standing_by: Callable[[], bool]
) -> web.AppRunner:
    """These handlers share the event loop with all other work, so an answer shows that it is turning."""

    async def healthz(_: web.Request) -> web.Response:
        if (term := current_term()) and term.stuck:
            raise web.HTTPServiceUnavailable(text="the watches have stopped although the API server answers\n")
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        term = current_term()
        if not (term.loaded if term else standing_by()):
            raise web.HTTPServiceUnavailable(text="still reading from the API server\n")
        return web.Response(text="ok\n")

    async def metrics(_: web.Request) -> web.Response:
        text = generate_latest()
        if (term := current_term()) and term.loaded:
            text += await asyncio.to_thread(generate_latest, Snapshot(term))
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    app.add_subapp("/v1", plugin_api(current_term))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, address.host or None, address.port).start()
    return runner
