"""The command line of the chart's one-off pods."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from nodecpu_core.daemon import give_up
from nodecpu_operator.credentials import Credentials
from nodecpu_operator.kube import ApiError, Kube


def run_hook(description: str, work: Callable[[Kube, str], Awaitable[None]]) -> None:
    parser = argparse.ArgumentParser(description=description, epilog="KUBECONFIG names the cluster, outside a pod.")
    parser.add_argument("--namespace", default="nodecpu", help="the install's namespace (default: %(default)s)")
    namespace = parser.parse_args().namespace

    async def connected() -> None:
        async with aclosing(Kube(Credentials())) as kube:
            await work(kube, namespace)

    try:
        asyncio.run(connected())
    except ApiError as error:
        give_up(str(error))
