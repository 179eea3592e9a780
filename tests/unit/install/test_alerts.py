import json

import pytest
import yaml

from tools.harness import CHART
from tools.harness.processes import run
from tools.harness.tools import tool

RULES = CHART / "files/alerts.yaml"
MONITOR = 'namespace="shop",monitor="workers"'
ALWAYS, NEVER, BRIEFLY = "1x90", "0x90", "0x80 1x9"
HEALTHY = {
    'nodecpu_operator_leader{pod="leader"}': ALWAYS,
    'nodecpu_operator_leader{pod="standby"}': NEVER,
    "nodecpu_operator_label_backlog": "0x40 5000x2 0x47",
    "nodecpu_operator_missed_windows_total": "3x90",
    'nodecpu_node_condition{node="a",condition="Ready"}': ALWAYS,
    'nodecpu_node_condition{node="a",condition="BelowRatedClock"}': NEVER,
    f"nodecpu_monitor_ready{{{MONITOR}}}": ALWAYS,
    f"nodecpu_monitor_pods{{{MONITOR}}}": "40x90",
}


def findings(cause):
    return f'nodecpu_monitor_findings{{{MONITOR},cause="{cause}"}}'


CASES = {
    "healthy": ({}, None),
    "a passing finding": ({findings("SlowerCpu"): BRIEFLY}, None),
    "an unexplained finding": ({findings("Unexplained"): ALWAYS}, None),
    "scaled to zero": ({f"nodecpu_monitor_{name}{{{MONITOR}}}": NEVER for name in ("ready", "pods")}, None),
    "many slow pods": (
        {findings("SlowerCpu"): "12x90", findings("NodeContention"): "3x90"},
        f'alertname="NodeCpuWorkloadUneven",{MONITOR}',
    ),
    "throttled": ({findings("Throttled"): "2x90"}, f'alertname="NodeCpuWorkloadThrottled",{MONITOR}'),
    "uneven load": ({findings("UnevenLoad"): ALWAYS}, f'alertname="NodeCpuWorkloadUnevenLoad",{MONITOR}'),
    "blind": ({f"nodecpu_monitor_ready{{{MONITOR}}}": NEVER}, f'alertname="NodeCpuMonitorNotReady",{MONITOR}'),
    "no leader": ({'nodecpu_operator_leader{pod="leader"}': "1x30 stale"}, 'alertname="NodeCpuOperatorDown"'),
    "missed windows": ({"nodecpu_operator_missed_windows_total": "0+1x90"}, 'alertname="NodeCpuOperatorBehind"'),
    "backlog": ({"nodecpu_operator_label_backlog": "9x90"}, 'alertname="NodeCpuOperatorBehind"'),
    "stale profiles": (
        {f'nodecpu_node_condition{{node="{node}",condition="Ready"}}': NEVER for node in "ab"},
        'alertname="NodeCpuProfilesNotReady"',
    ),
    "low clocks": (
        {f'nodecpu_node_condition{{node="{node}",condition="BelowRatedClock"}}': ALWAYS for node in "ab"},
        'alertname="NodeCpuBelowRatedClock"',
    ),
}


def test_the_rules_are_valid_and_each_has_a_case():
    run(tool("promtool"), "check", "rules", RULES)
    alerts = {rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
    assert alerts == {fired.split('"')[1] for _, fired in CASES.values() if fired}


@pytest.mark.parametrize(("series", "fired"), CASES.values(), ids=CASES)
def test_at_most_one_alert_fires(series, fired, tmp_path):
    check = {
        "expr": 'count without (severity, alertstate) (ALERTS{alertstate="firing"})',
        "eval_time": "89m",
        "exp_samples": [{"labels": f"{{{fired}}}", "value": 1}] if fired else [],
    }
    inputs = [{"series": name, "values": values} for name, values in (HEALTHY | series).items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    run(tool("promtool"), "test", "rules", tmp_path / "test.yaml")
