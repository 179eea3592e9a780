"""The command line of the chart's one-off pods."""

import argparse
import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from nodecpu_core.fatal import give_up
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.credentials import Credentials


def run_hook(description: str, work: Callable[[KubeClient, str], Awaitable[None]]) -> None:
    parser = argparse.ArgumentParser(description=description, epilog="KUBECONFIG names the cluster, outside a pod.")
    parser.add_argument("--namespace", default="nodecpu", help="the install's namespace (default: %(default)s)")
    namespace = parser.parse_args().namespace

    async def connected() -> None:
        async with aclosing(KubeClient(Credentials())) as kube:
            await work(kube, namespace)

    try:
        asyncio.run(connected())
    except ApiError as error:
        give_up(str(error))
