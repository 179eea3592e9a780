"""From the chart and the image of 0.1.0 to this build, while a busy neighbour keeps two pods flagged."""

import json
import shutil
from contextlib import contextmanager

import pytest

from nodecpu_core import names
from tests.e2e import release
from tools.cluster import first_release
from tools.cluster.images import FIRST_RELEASE_IMAGE, IMAGE
from tools.harness import CHART
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, pods
from tools.harness.installation import BIN
from tools.harness.processes import Process
from tools.harness.tools import tool
from tools.harness.waiting import eventually

pytestmark = pytest.mark.skipif(
    not first_release.is_in_clone(),
    reason=f"this clone lacks commit {first_release.COMMIT}, which is release 0.1.0: run `git fetch --unshallow`",
)

WINDOWS_WITH_NEW_AGENTS = 12


@pytest.fixture
def first_release_installed(api):
    release.uninstall(api)
    chart = first_release.source() / "charts/nodecpu"
    release.install(api, f"--set-string=image.tag={first_release.COMMIT}", chart=chart)
    yield
    release.install(api)


def marks(resource):
    """Our labels, and the monitor that a flag belongs to. A flag's evidence may follow the figures."""
    metadata = resource["metadata"]
    labels = {key: value for key, value in metadata["labels"].items() if key.startswith(names.PREFIX)}
    return labels, metadata.get("annotations", {}).get(names.FLAGGED_BY)


@contextmanager
def marks_unchanged(api, collection, log_path):
    """Fails if any object's marks differed at any moment."""
    listed = api.get(collection)
    before = {item["metadata"]["name"]: marks(item) for item in listed["items"]}
    path = f"{collection}?watch=true&resourceVersion={listed['metadata']['resourceVersion']}"
    with Process([tool("kubectl"), "get", f"--raw={path}"], log_path, api.environment) as watch:
        yield
        for name in before:
            api.patch(f"{collection}/{name}", {"metadata": {"annotations": {"end-of-watch": ""}}})
        eventually(lambda: watch.log().count('"end-of-watch"') >= len(before) and watch.log().endswith("\n"))
        for line in watch.log().splitlines():
            changed = json.loads(line)["object"]
            assert marks(changed) == before[changed["metadata"]["name"]], changed["metadata"]["name"]


def images_of(api, selector):
    return {pod["spec"]["containers"][0]["image"] for pod in api.items(pods(NAMESPACE), labelSelector=selector)}


def chart_that_replaces_no_agent(folder):
    template = shutil.copytree(CHART, folder) / "templates/agent.yaml"
    template.write_text(template.read_text().replace("type: RollingUpdate", "type: OnDelete"))
    return folder


def test_no_label_or_flag_changes_in_an_upgrade_from_the_first_release(
    api, first_release_installed, workloads, tmp_path
):
    def recording():
        return api.run(BIN / "kubectl-nodecpu", "record", "consumer", f"--namespace={workloads.namespace}").stdout

    def found_in_the_operators_own_windows():
        """Its history starts empty, and only the agents' counters can show contention."""
        replayed = json.loads(api.run(BIN / "nodecpu", "replay", "-o", "json", "-", stdin=recording()).stdout)
        assert {finding["pod"]: finding["cause"] for finding in replayed["findings"]} == flagged
        return True

    def windows_with_counters():
        windows = map(json.loads, recording().splitlines())
        return [window for window in windows if window["pod"] == min(flagged) and window.get("waitSeconds")]

    placed = workloads.start_consumers(pinned=True)
    workloads.start_burner(1, "300m", nodeName=workloads.nodes[0])
    flagged = {pod: "NodeContention" for pod in placed if placed[pod] == workloads.nodes[0]}
    eventually(lambda: workloads.flags() == flagged, 90, interval=0.5, what="0.1.0 to flag the pods")
    assert images_of(api, names.OPERATOR_SELECTOR) == {FIRST_RELEASE_IMAGE}

    with (
        marks_unchanged(api, NODES, tmp_path / "nodes.jsonl"),
        marks_unchanged(api, workloads.pods, tmp_path / "pods.jsonl"),
    ):
        release.apply(api, chart=chart_that_replaces_no_agent(tmp_path / "chart"))
        eventually(lambda: images_of(api, names.OPERATOR_SELECTOR) == {IMAGE}, 90, what="the old operator to end")
        eventually(found_in_the_operators_own_windows, 90, interval=3)
        assert images_of(api, names.AGENT_SELECTOR) == {FIRST_RELEASE_IMAGE}

        release.install(api)
        api.kubectl("rollout", "status", "daemonset/nodecpu-agent", f"--namespace={NAMESPACE}", "--timeout=2m")
        assert images_of(api, names.AGENT_SELECTOR) == {IMAGE}
        rolled_at = max(window["time"] for window in eventually(windows_with_counters))
        eventually(
            lambda: sum(window["time"] > rolled_at for window in windows_with_counters()) >= WINDOWS_WITH_NEW_AGENTS,
            60,
            interval=3,
            what="windows with the new agents' counters",
        )
        assert found_in_the_operators_own_windows()

    assert workloads.flags() == workloads.findings() == flagged
