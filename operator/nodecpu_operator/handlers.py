"""All of kopf's handlers and settings. `runtime/profile_watch.py` runs them.

kopf watches the profiles. It reads whole pages of whole objects, so the kinds that are large, or whose size tenants
decide, go through `runtime/watch.py`. Only event handlers are used, since the others write annotations or finalizers.
"""

from collections.abc import Awaitable, Callable
from typing import Any

import kopf

from nodecpu_core import names
from nodecpu_core.kube.client import PAGE_SIZE, WATCH_GRACE_SECONDS, jittered
from nodecpu_core.profile_facts import ProfileFacts, profile_facts


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object to compare it with its last version, which only its stateful handlers need."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def registry(
    log_in: Callable[[], Awaitable[kopf.AiohttpSession]], on_profile: Callable[[str | None, ProfileFacts], object]
) -> kopf.OperatorRegistry:
    handlers = kopf.OperatorRegistry()

    @kopf.on.login(registry=handlers)
    async def login(**_: Any) -> kopf.AiohttpSession:
        return await log_in()

    @kopf.on.event(names.GROUP, names.VERSION, names.PROFILES, registry=handlers)
    async def profile_changed(*, event: kopf.RawEvent, **_: Any) -> None:
        on_profile(event["type"], profile_facts(event["object"]))

    return handlers


def settings(watch_seconds: int) -> kopf.OperatorSettings:
    chosen = kopf.OperatorSettings()
    chosen.scanning.disabled = True
    chosen.posting.enabled = False
    chosen.persistence.diffbase_storage = _NoDiffs()
    chosen.process.ultimate_exiting_timeout = None
    chosen.queueing.idle_timeout = 0.01
    chosen.watching.chunk_size = PAGE_SIZE
    chosen.watching.server_timeout = watch_seconds
    chosen.watching.client_timeout = watch_seconds + WATCH_GRACE_SECONDS
    chosen.watching.reconnect_backoff = jittered(1)
    chosen.networking.request_timeout = 30
    chosen.networking.error_backoffs = [jittered(seconds) for seconds in (1, 1, 2, 3, 5, 8)]
    return chosen
