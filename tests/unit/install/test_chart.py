import json
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml

from nodecpu_agent.settings import AgentSettings
from nodecpu_core import names
from nodecpu_operator.settings import Settings
from tools.harness import CHART, ROOT, chart, generate
from tools.harness.installation import labels_of
from tools.harness.processes import run
from tools.harness.tools import tool

EVERYTHING = f"--values={Path(__file__).with_name('everything.yaml')}"


def rendered(*flags, **values):
    return {(o["kind"], o["metadata"]["name"].removeprefix("nodecpu-")): o for o in chart.render(*flags, values=values)}


def pod_of(objects, component):
    return objects[{"agent": "DaemonSet", "operator": "Deployment"}[component], component]["spec"]["template"]


@pytest.mark.parametrize("flags", [[], [EVERYTHING]], ids=["defaults", "everything"])
def test_helm_3_and_4_lint_it_and_agree(flags):
    for helm in ("helm3", "helm"):
        run(tool(helm), "lint", "--strict", CHART, *flags)
    assert chart.render(*flags, helm="helm3") == chart.render(*flags)


def test_generated_files_are_fresh():
    files = generate.crd_files() | generate.install_files()
    assert [path.name for path, text in files.items() if path.read_text() != text] == [], "run `make generate`"


def test_the_default_image_is_the_one_that_make_builds():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    image = pod_of(rendered(), "agent")["spec"]["containers"][0]["image"]
    assert image == f"localhost/nodecpu:{version}"
    assert f"--tag {image} " in run("make", "--dry-run", "image", "BUILDER=buildah", cwd=ROOT).stdout


def test_a_digest_takes_the_place_of_the_tag():
    digest = f"sha256:{'a' * 64}"
    pod = pod_of(rendered(image={"digest": digest, "tag": "1"}), "agent")["spec"]
    assert {c["image"] for c in pod["containers"] + pod["initContainers"]} == {f"localhost/nodecpu@{digest}"}


@pytest.mark.parametrize("component", ["agent", "operator"])
def test_long_running_containers_hold_no_privilege(component):
    pod = pod_of(rendered(EVERYTHING), component)["spec"]
    (container,) = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert not pod.keys() & {"hostPID", "hostNetwork", "hostIPC"}
    assert "cpu" not in container["resources"]["limits"]
    read_only = {mount["name"]: mount.get("readOnly") for mount in container["volumeMounts"]}
    host_paths = [(v["hostPath"]["path"], read_only[v["name"]]) for v in pod["volumes"] if "hostPath" in v]
    assert host_paths == ([("/sys/fs/cgroup", True)] if component == "agent" else [])


@pytest.mark.parametrize(
    ("privilege", "added", "user"),
    [("perfmon", ["PERFMON"], None), ("sysAdmin", ["PERFMON", "SYS_ADMIN"], 0), ("none", None, None)],
)
def test_the_pmu_probe_holds_what_the_admin_allows(privilege, added, user):
    (probe,) = pod_of(rendered(agent={"pmuProbe": {"privilege": privilege}}), "agent")["spec"]["initContainers"]
    assert probe["securityContext"]["capabilities"].get("add") == added
    assert probe["securityContext"].get("runAsUser") == user


@pytest.mark.parametrize(("component", "settings"), [("agent", AgentSettings), ("operator", Settings)])
def test_the_daemons_know_every_flag(component, settings):
    arguments = pod_of(rendered(EVERYTHING), component)["spec"]["containers"][0]["args"]
    assert {argument[2:].partition("=")[0].replace("-", "_") for argument in arguments} <= settings.model_fields.keys()


def test_prometheus_credentials_come_from_the_secret():
    pod = pod_of(rendered(EVERYTHING), "operator")["spec"]
    (container,) = pod["containers"]
    folder = container["volumeMounts"][0]["mountPath"]
    assert pod["volumes"][0]["secret"] == {"secretName": "prometheus-login"}
    assert {argument for argument in container["args"] if "prometheus" in argument} == {
        "--prometheus-url=https://prometheus.monitoring:9090/prefix",
        "--prometheus-namespace-label=namespace",
        "--prometheus-username=reader",
        f"--prometheus-password-file={folder}/password",
        f"--prometheus-ca-file={folder}/ca.crt",
    }


def test_extra_labels_go_everywhere_and_never_displace_a_selector():
    objects = rendered(EVERYTHING)
    assert {o["metadata"]["labels"]["team"] for o in objects.values()} == {"platform"}
    for component, selector in (("agent", names.AGENT_SELECTOR), ("operator", names.OPERATOR_SELECTOR)):
        wanted = labels_of(selector) | {"team": "platform", "sidecar.istio.io/inject": "false"}
        assert pod_of(objects, component)["metadata"]["labels"].items() >= wanted.items()


def test_only_the_operator_and_named_scrapers_reach_the_daemons():
    operator = {"podSelector": {"matchLabels": labels_of(names.OPERATOR_SELECTOR)}}
    scraper = {"podSelector": {"matchLabels": {"app": "scraper"}}}

    def peers(objects, component):
        return [rule["from"] for rule in objects["NetworkPolicy", component]["spec"].get("ingress", [])]

    closed, scraped = rendered(), rendered(networkPolicy={"scrapers": [scraper]})
    assert (peers(closed, "agent"), peers(closed, "operator")) == ([[operator]], [])
    assert (peers(scraped, "agent"), peers(scraped, "operator")) == ([[operator, scraper]], [[scraper]])


def test_monitoring_objects_carry_the_tested_files():
    objects = rendered(EVERYTHING)
    assert objects["PrometheusRule", "alerts"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    dashboard = json.loads(objects["ConfigMap", "dashboard"]["data"]["nodecpu.json"])
    assert dashboard == json.loads((CHART / "files/dashboard.json").read_text())
    assert objects["PodMonitor", "operator"]["spec"]["podMetricsEndpoints"][0]["honorLabels"]


@pytest.mark.parametrize(("version", "has_policies"), [("1.29.9-eks-a737599", False), ("1.30.0-gke.1", True)])
def test_an_old_cluster_gets_a_warning_in_place_of_the_policies(version, has_policies, tmp_path):
    copy = shutil.copytree(CHART, tmp_path / "chart")  # `helm template` prints no notes, so make them an object
    (copy / "templates/notes.yaml").write_text('notes: {{ include "nodecpu/templates/NOTES.txt" . | toJson }}')

    text = run(tool("helm"), "template", copy, f"--kube-version={version}").stdout

    assert ("kind: ValidatingAdmissionPolicy" in text) == has_policies
    assert ("policies were NOT installed" in text) != has_policies


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"agnet": {}}, "agnet"),
        ({"agent": None}, "agent"),
        ({"agent": {"pmuProbe": {"privilege": "root"}}}, "perfmon"),
        ({"image": {"tag": 1.10}}, "/image/tag"),
        ({"image": {"repository": "registry.example.com/nodecpu:1.0"}}, "image.tag"),
        ({"commonLabels": {"tier": 1}}, "/commonLabels/tier"),
        ({"prometheus": {"url": "prometheus:9090"}}, "/prometheus/url"),
        ({"prometheus": {"tokenKey": "token"}}, "prometheus.existingSecret"),
        ({"prometheus": {"existingSecret": "login"}}, "prometheus.tokenKey"),
        ({"prometheus": {"username": "reader"}}, "prometheus.passwordKey"),
        ({"monitoring": {"podMonitor": {"enabled": True}}}, "networkPolicy.scrapers"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    with pytest.raises(AssertionError, match=f"(?s)Error.*{named}"):
        chart.render(values=values)
