"""Keeps this node's NodeCpuProfile equal to the measurements, and writes only when it is not."""

import contextlib
import logging
import random
import threading
import time
from typing import NoReturn

from pydantic import ValidationError

from nodecpu_agent.hardware.machine import named_by_node
from nodecpu_agent.probes.meter import Meter
from nodecpu_agent.progress import Progress
from nodecpu_agent.writer.follower import ObjectFollower, SeenObject
from nodecpu_agent.writer.light_client import CALL_SECONDS, CallError, Json, LightClient
from nodecpu_agent.writer.retry import RetryPacer
from nodecpu_core.api_paths import NODES, PROFILES
from nodecpu_core.model import Metadata, OwnerReference
from nodecpu_core.profile import NodeCpuProfile, ProfileSpec
from nodecpu_core.quantities import parse_quantity

log = logging.getLogger(__name__)

_IDLE_SECONDS = 60
_MAX_GAP_SECONDS = 10
_CALM_SECONDS = 30


def wanted_profile(node: Json, spec: ProfileSpec) -> Json:
    metadata = node["metadata"]
    machine = named_by_node(spec.machine, metadata.get("labels", {}), metadata.get("annotations", {}))
    owner = OwnerReference(api_version="v1", kind="Node", name=metadata["name"], uid=metadata["uid"])
    return NodeCpuProfile(
        metadata=Metadata(name=metadata["name"], owner_references=[owner]),
        spec=spec.model_copy(update={"machine": machine}),
    ).wire()


def _our_part(profile: Json | None) -> object:
    return profile and (profile["metadata"].get("ownerReferences"), profile.get("spec"))


class ProfileWriter:
    def __init__(self, api: LightClient, node_name: str, progress: Progress) -> None:
        self._api, self._node_name, self._progress = api, node_name, progress
        self.changed = threading.Event()
        self.node = ObjectFollower(api, NODES, node_name, self.changed, progress)
        self.profile = ObjectFollower(api, PROFILES, node_name, self.changed, progress)
        self.retry = RetryPacer("write the profile")
        self.published = False
        self.writes = 0
        self._node_missing = False
        self._written_over: SeenObject | None = None
        self._sent: Json | None = None
        self._stored: Json | None = None
        self._written_at = -float("inf")
        self._gap_seconds = 0.0

    @property
    def advertised_cpus(self) -> float | None:
        """The CPU that the Node offers to pods."""
        status = ((self.node.latest and self.node.latest.found) or {}).get("status", {})
        quantity = status.get("allocatable", {}).get("cpu") or status.get("capacity", {}).get("cpu")
        return float(parse_quantity(quantity)) if quantity else None

    def _write(self, wanted: Json, seen: SeenObject) -> None:
        query = {"fieldManager": "nodecpu-agent"}
        if seen.found is None:
            self._stored = self._api.call("POST", PROFILES, query, wanted)
        else:
            # Replacing whole fields drops facts that no longer hold, and cannot conflict with a status write.
            parts = {"/spec": wanted["spec"], "/metadata/ownerReferences": wanted["metadata"]["ownerReferences"]}
            patch = [{"op": "add", "path": path, "value": value} for path, value in parts.items()]
            self._stored = self._api.call("PATCH", f"{PROFILES}/{self._node_name}", query, patch)
        self._sent, self._written_over = wanted, seen
        self.writes += 1
        log.info("%s the profile of %s", "updated" if seen.found else "created", self._node_name)

    def _slow_down(self) -> None:
        """Widen the gap between writes while something keeps undoing them, such as a second agent."""
        calm = time.monotonic() - self._written_at > _CALM_SECONDS
        self._gap_seconds = 0.25 if calm else min(2 * self._gap_seconds, _MAX_GAP_SECONDS)
        self._written_at = time.monotonic()
        time.sleep(self._gap_seconds * random.uniform(0.5, 1))

    def _reconcile(self, meter: Meter) -> None:
        node, profile = self.node.latest, self.profile.latest
        if node is None or profile is None:
            return
        if node.found is None:
            if not self._node_missing:
                log.warning("the cluster has no Node %s: waiting for it (is --node-name right?)", self._node_name)
            self._node_missing = True
            return
        self._node_missing = False
        if not self.published and profile.found:
            with contextlib.suppress(ValidationError):
                meter.resume(ProfileSpec.model_validate(profile.found.get("spec")))
        wanted = wanted_profile(node.found, meter.spec)
        held = _our_part(profile.found)
        # The watch may not have shown the last write yet, and an older CRD stores less than it was sent.
        just_sent = wanted == self._sent and (profile is self._written_over or held == _our_part(self._stored))
        if held != _our_part(wanted) and not just_sent:
            self._write(wanted, profile)
            self.published = True
            self._slow_down()
        self.published = True

    def run(self, meter: Meter) -> NoReturn:
        while True:
            self._progress.expect("profile writer", 2 * CALL_SECONDS + _MAX_GAP_SECONDS + _IDLE_SECONDS)
            self.changed.clear()
            try:
                self._reconcile(meter)
            except CallError as error:
                pause_seconds = self.retry.pause_seconds(error)
                self._progress.expect("profile writer", pause_seconds)
                time.sleep(pause_seconds)
            else:
                self.retry.succeeded()
                self.changed.wait(_IDLE_SECONDS)
