import json
import re
import subprocess
import sys
from itertools import count, groupby
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_cli.replay import command
from nodecpu_cli.replay.workloads import replay
from nodecpu_core.analysis.status import Assessment
from nodecpu_core.recording import RecordingError
from tools.generators.windows import Simulation, change, fleet

NODECPU = Path(sys.executable).with_name("nodecpu")


def record(simulation, windows):
    return [msgspec.json.encode(each).decode() + "\n" for _ in range(windows) for each in simulation.step()]


def recording(workload="shop/consumers"):
    return record(Simulation(fleet(3, 1, wait=0.4), workload=workload), 30)


def found(lines):
    return [(w.name, e.pod, e.opening.cause, e.opened_at, e.closed_at) for w in replay(lines) for e in w.episodes]


def edited(line, **fields):
    return json.dumps(json.loads(line) | fields) + "\n"


def nodecpu(*arguments, data=b""):
    done = subprocess.run([NODECPU, "replay", *arguments], input=data, capture_output=True, check=False)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_replay_finds_what_the_live_detector_did():
    [(tick, pod, cause)] = Simulation(fleet(3, 1, wait=0.4)).run(30).changes
    assert found(recording()) == [("shop/consumers", pod, cause, tick * 60, None)]


def test_workloads_may_be_interleaved():
    one, other = recording("a"), recording("b")
    assert found([line for pair in zip(one, other, strict=True) for line in pair]) == found(one) + found(other)


def test_blank_lines_repeated_lines_unknown_fields_and_staggered_times_change_nothing():
    lines = recording()
    staggered = [edited(line, time=json.loads(line)["time"] + i % 3, note="x") for i, line in enumerate(lines)]
    assert found([each for line in staggered for each in (line, line, "\n")]) == found(lines)


@pytest.mark.parametrize(("seconds", "step"), [(1, 20), (2, 20), (60, 20), (60, 70), (60, 3600)])
def test_a_clock_that_steps_back_changes_no_finding(seconds, step):
    lines = record(Simulation(fleet(3, 1, wait=0.4), seconds=seconds), 30)
    lines[18:] = [edited(line, time=json.loads(line)["time"] - step) for line in lines[18:]]
    [workload] = replay(lines)
    assert (workload.detector.tick, [each.pod for each in workload.episodes]) == (30, ["p0"])


@pytest.mark.parametrize(
    "disorder",
    [lambda lines: sorted(lines, key=lambda line: json.loads(line)["pod"]), reversed, lambda lines: lines + lines[30:]],
    ids=["by pod", "newest first", "two recordings that overlap"],
)
def test_lines_out_of_order_are_refused(disorder):
    with pytest.raises(RecordingError, match=r"time goes back .*; sort each workload's lines by time"):
        replay(disorder(recording()))


def test_a_recording_holds_its_monitors_tolerance():
    lines = [edited(line, tolerancePercent=60) for line in recording()]
    assert (found(lines), len(replay(lines, 7)[0].episodes)) == ([], 1)


_events = st.sampled_from([{"wait": 1}, {"wait": 0}, {"slowness": 1.12}, {"slowness": 1.04}, {"messages": 0}, None])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 1), _events, st.integers(1, 25)), max_size=5))
def test_replay_agrees_with_a_monitor_that_is_read_in_every_window(events):
    simulation, lines, verdicts = Simulation(fleet(6)), [], []
    for number, pod in enumerate(simulation.pods):
        pod.fields = {"cpu_class": f"class-{number % 2}"}
    for half, event, windows in [(0, {}, 20), *events]:
        if event is None:
            simulation.remove(simulation.pods[half])
        else:
            change(simulation.pods[half::2], **event)
        for _ in range(windows):
            simulation.detector.observe(batch := simulation.step())
            lines += [msgspec.json.encode(each).decode() for each in batch]
            verdicts.append((batch[0].time, simulation.status.verdict))
    [replayed] = replay(lines)
    assert replayed.verdicts == [next(run) for _, run in groupby(verdicts, lambda each: each[1])]
    assert Assessment(replayed.detector).status() == simulation.status


def test_nan_costs_only_its_window():
    lines = recording()
    lines[-2] = edited(lines[-2], sumSeconds=float("nan"), cpuSeconds=float("inf"))
    assert found(lines) == found(recording())


def test_a_finding_closes_when_its_pod_has_gone():
    simulation = Simulation(fleet(3, 1, wait=0.4))
    lines = record(simulation, 30)
    del simulation.pods[0]
    assert found(lines + record(simulation, 30))[0][-1] == (30 + 15) * 60


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda line: line[:40], "not JSON"),
        (lambda line: "[" * 100_000, "recursion"),
        (lambda line: "[1]", "Expected `object`"),
        (lambda line: line.replace('"pod"', '"name"'), "missing required field `pod`"),
        (lambda line: edited(line, count="many"), r"got `str` - at `\$.count`"),
        (lambda line: edited(line, count=10**400), "out of range"),
        (lambda line: edited(line, time=float("nan")), "`time` is nan"),
        (lambda line: edited(line, tolerancePercent=0), "tolerancePercent"),
        (lambda line: edited(line, pod="p0"), "pod p0 already has other figures"),
    ],
)
def test_a_malformed_line_is_named(damage, problem):
    lines = recording()
    lines[7] = damage(lines[7])
    with pytest.raises(RecordingError, match=f"line 8: .*{problem}"):
        replay(lines)


def test_json_output_from_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "recording.jsonl"
    path.write_text("".join(recording()), encoding="utf-8-sig", newline="\r\n")
    [finding] = json.loads(nodecpu(path, "-o", "json")[1])["findings"]
    assert "waits for a CPU" in finding.pop("evidence")
    assert finding == {
        "workload": "shop/consumers",
        "pod": "p0",
        "cause": "NodeContention",
        "slowdown": pytest.approx(0.36, abs=0.05),
        "openedAt": 720,
        "closedAt": None,
    }
    [workload] = json.loads(nodecpu(path, "-o", "json")[1])["workloads"]
    assert "busy neighbours off n0" in workload.pop("advice")
    assert workload == {
        "workload": "shop/consumers",
        "verdict": "UnevenNodeCpu",
        "summary": "1 pod is slow: short of CPU time on the node.",
        "verdicts": [{"verdict": "Collecting", "from": 60}, {"verdict": "UnevenNodeCpu", "from": 720}],
    }
    assert json.loads(nodecpu(path, "-o", "json", "--tolerance-percent", "60")[1])["findings"] == []


def test_explain_shows_each_rule_for_a_flagged_pod_and_for_one_that_is_not():
    simulation = Simulation(fleet(4, 1, wait=0.4))
    change(simulation.pods[1:2], wait=0.1, work=1.5)
    data = "".join(record(simulation, 30)).encode()
    text = nodecpu("-", "--explain", "p0", data=data)[1]
    assert "At 720 s, p0 is flagged as NodeContention." in text
    assert "  waiting, over 12 samples: accepted\n" in text
    assert re.search(r"yes  stands_out +it loses 0\.40 s for each second on a CPU, and its peers lose 0\.0\d s", text)
    trials = json.loads(nodecpu("-", "--explain", "p1", "-o", "json", data=data)[1])["explanations"][0]["trials"]
    assert {each["signal"]: each["rulings"][-1]["rule"] for each in trials}["waiting"] == "explains_gap"
    assert "p2 is not flagged" in nodecpu("-", "--explain", "p2", data=data)[1]
    assert nodecpu("-", "--explain", "p9", data=data)[2].endswith("no pod p9; at its end it has p0, p1, p2, p3\n")


def test_text_output_from_standard_input_keeps_names_as_text():
    code, text, errors = nodecpu("-", "-o", "wide", data="".join(recording("a\x1b[2J")).encode())
    assert (code, errors) == (0, "")
    assert text.startswith("a\\x1b[2J: UnevenNodeCpu after 30 windows\n")
    assert "  p0: NodeContention from 720 s, still open\n" in text
    assert "  p2 on n2: " in text


@pytest.mark.parametrize(
    ("file", "data", "message"),
    [
        ("no-such-file", b"", "cannot read no-such-file: No such file"),
        ("-", b"\n", "standard input has no windows"),
        ("-", "{}\n".encode("utf-16"), "standard input, line 1: not UTF-8"),
    ],
)
def test_errors_are_one_line(file, data, message):
    code, text, errors = nodecpu(file, data=data)
    assert (code, text, errors.count("\n")) == (1, "", 1)
    assert errors.startswith(f"error: {message}")


def test_a_slow_replay_shows_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(command.time, "monotonic", count(step=10).__next__)
    path = tmp_path / "recording.jsonl"
    path.write_text("".join(record(Simulation(fleet(4)), 1000)))
    command.replay(path)
    assert capsys.readouterr().err == "Replayed 2,000 lines (50%)\nReplayed 4,000 lines (100%)\n"


def scored(script, *flags):
    command = [sys.executable, "-B", script, "--seed", "101", *flags, "--", NODECPU, "replay", "-o", "json"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_findings_on_recordings_with_known_answers(test_data):
    """The targets are means over eight seeds. One seed's recall lies about 0.01 from that."""
    text = scored(test_data / "detection" / "score.py")
    figures = r": recall (\S+), precision (\S+), false a day (\S+), delay (\S+)"
    recall, precision, false, delay = map(float, re.search("simulated" + figures, text).groups())
    assert (recall >= 0.94, precision >= 0.99, false <= 0.07, delay <= 20) == (True,) * 4, text
    recall, _, false, _ = map(float, re.search("real" + figures, text).groups())
    assert (recall >= 0.85, false) == (True, 0), text


def test_verdicts_on_recordings_with_known_answers(test_data):
    text = scored(test_data / "detection" / "verdicts.py", "--runs", "8")
    blamed, found, delay = map(float, re.search(r"blamed (\S+), slow found (\S+), delay (\S+)", text).groups())
    assert (blamed <= 0.02, found >= 0.9, delay <= 4) == (True,) * 3, text
