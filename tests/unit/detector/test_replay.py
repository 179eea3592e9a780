import json
import re
import subprocess
import sys
from itertools import count
from pathlib import Path

import msgspec
import pytest

from nodecpu_cli.replay import command
from nodecpu_cli.replay.workloads import replay
from nodecpu_core.recording import RecordingError
from tests.unit.detector.simulation import Simulation, fleet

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
        (lambda line: edited(line, time=0), "time goes back from 180 to 0"),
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
    assert json.loads(nodecpu(path, "-o", "json", "--tolerance-percent", "60")[1]) == {"findings": []}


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


def test_the_targets_on_recordings_with_known_answers(test_data):
    scorer = [sys.executable, "-B", test_data / "detection" / "score.py", "--seed", "101"]
    text = subprocess.run([*scorer, "--", NODECPU, "replay", "-o", "json"], capture_output=True, text=True, check=True)
    figures = r": recall (\S+), precision (\S+), false a day (\S+), delay (\S+)"
    recall, precision, false, delay = map(float, re.search("simulated" + figures, text.stdout).groups())
    assert (recall >= 0.95, precision >= 0.99, false <= 0.07, delay <= 20) == (True,) * 4, text.stdout
    recall, _, false, _ = map(float, re.search("real" + figures, text.stdout).groups())
    assert (recall >= 0.85, false) == (True, 0), text.stdout
