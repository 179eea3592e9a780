"""Finds and undoes each kind of object that nodecpu has written."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from nodecpu_core import names
from nodecpu_core.api_paths import MONITORS, NODES, PODS, PROFILES, monitors_in, pods_in
from nodecpu_core.fatal import give_up
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.objects import Meta, Stub
from nodecpu_operator.runtime.node_facts import OUR_LABELS

# A pod on an unreachable node never goes. It can write nothing, because its rights went with the release.
_WAIT_FOR_DAEMONS_SECONDS = 45


async def _unless_gone(request: Awaitable[Any]) -> Any:
    try:
        return await request
    except ApiError as error:
        if not error.outdated:
            raise
        return None


async def _still_installed(kube: KubeClient, namespace: str) -> bool:
    operator = await _unless_gone(kube.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/nodecpu-operator", Stub))
    return bool(operator and not operator.metadata.deletion_timestamp)


async def _wait_for_daemons(kube: KubeClient, namespace: str) -> None:
    deadline = time.monotonic() + _WAIT_FOR_DAEMONS_SECONDS
    for selector in (names.OPERATOR_SELECTOR, names.AGENT_SELECTOR):
        while time.monotonic() < deadline and await kube.cached(pods_in(namespace), Stub, labelSelector=selector):  # noqa: ASYNC110
            await asyncio.sleep(1)


async def _sweep(
    kube: KubeClient,
    path: str,
    undo: Callable[[Meta], Awaitable[Any]],
    *,
    selector: str = "",
    marked: str | None = None,
) -> tuple[int, list[str]]:
    """Undo each object that has the annotation `marked`, if one is given. One refusal does not stop the rest."""
    done, failures = 0, []

    async def attempt(meta: Meta) -> None:
        nonlocal done
        try:
            await _unless_gone(undo(meta))
            done += 1
        except ApiError as error:
            failures.append(f"{path.rpartition('/')[2]}/{meta.name}: {error}")

    async def walk() -> None:
        async for page in kube.pages(path, Stub, {"labelSelector": selector}):
            found = [item.metadata for item in page.items or []]
            await asyncio.gather(*(attempt(meta) for meta in found if not marked or marked in meta.annotations))

    await _unless_gone(walk())  # the CRDs may have been deleted first
    return done, failures


async def clean_up(kube: KubeClient, namespace: str) -> list[str]:
    """Returns what could not be removed."""

    def strip(path: str, meta: Meta, labels: tuple[str, ...], *annotations: str) -> Awaitable[Meta]:
        return kube.patch_metadata(path, meta.uid, "", dict.fromkeys(labels), dict.fromkeys(annotations))

    def unlabel(node: Meta) -> Awaitable[Meta]:
        return strip(f"{NODES}/{node.name}", node, OUR_LABELS, names.LABELED)

    def unflag(pod: Meta) -> Awaitable[Meta]:
        return strip(f"{pods_in(pod.namespace)}/{pod.name}", pod, (names.UNEVEN_CPU,), names.EVIDENCE, names.FLAGGED_BY)

    def delete(path: str) -> Awaitable[object]:
        return kube.send("DELETE", path, {}, object)

    def forget_verdict(monitor: Meta) -> Awaitable[Meta]:
        return kube.replace_status(f"{monitors_in(monitor.namespace)}/{monitor.name}", monitor.uid, {})

    results = {
        "Nodes unlabelled": await _sweep(kube, NODES, unlabel, marked=names.LABELED),
        "pods unflagged": await _sweep(kube, PODS, unflag, selector=names.UNEVEN_CPU),
        "profiles deleted": await _sweep(kube, PROFILES, lambda profile: delete(f"{PROFILES}/{profile.name}")),
        "verdicts cleared": await _sweep(kube, MONITORS, forget_verdict),
    }
    await _unless_gone(delete(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{names.LEASE}"))
    print(", ".join(f"{done} {what}" for what, (done, _) in results.items()))
    return [failure for _, failures in results.values() for failure in failures]


async def clean_up_after_release(kube: KubeClient, namespace: str) -> None:
    # `helm template | kubectl apply` starts this hook beside a new install.
    if await _still_installed(kube, namespace):
        print(f"nodecpu is still installed in {namespace}, so nothing was removed")
        return
    await _wait_for_daemons(kube, namespace)
    if failures := await clean_up(kube, namespace):
        give_up(f"{len(failures)} object(s) were left as they are; the first is {failures[0]}")
