import json
import os
import tarfile
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from nodecpu_cli.errors import UserError
from nodecpu_cli.inspect_text import describe
from nodecpu_cli.main import app
from nodecpu_core.model import Metadata
from nodecpu_core.profile import Cpu, Frequency, NodeCpuProfile, Pmu, ProfileSpec
from tools.generators.machines import XEON, cpufreq, machine, write


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False).stdout


def test_measures_this_machine():
    spec = NodeCpuProfile.model_validate_json(inspect("-o", "json")).spec
    assert spec.cpu.logical_cpus == os.cpu_count()
    assert spec.boot_id == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert 500 < spec.frequency.measured_mhz < 7000
    assert spec.speed.score > 10


def test_a_capture_gets_nothing_of_this_machine(tmp_path):
    write(tmp_path, {"sys/devices/system/cpu/online": "0-2"})
    spec = yaml.safe_load(inspect("--root", tmp_path, "-o", "yaml"))["spec"]
    assert spec.keys() == {"cpu", "frequency", "pmu"}
    assert (spec["cpu"], spec["pmu"]["level"]) == ({"logicalCPUs": 3}, "unknown")
    assert spec["frequency"].keys() == {"unmeasuredReason"}


def test_text_gives_sources_and_warns_of_cpu_mhz(tmp_path):
    write(tmp_path, machine(XEON | {"model name": "[red]Odd[/red] @ 2.30GHz"}) | cpufreq(cpuinfo_max_freq=3_000_000))
    text = inspect("--root", tmp_path)
    rows = [" ".join(row.split()) for row in text.splitlines()]
    assert "CPU [red]Odd[/red] @ 2.30GHz /proc/cpuinfo" in rows
    assert "Base clock 2300 MHz the model's name" in rows
    assert '"cpu MHz: 1199", 60% below the maximum' in text
    assert "\x1b" not in text


def test_text_says_when_the_kernels_limit_is_not_believed():
    rates = Frequency(max_mhz=4700, max_source="Measured", measured_mhz=4700, reported_max_mhz=6400)
    spec = ProfileSpec(cpu=Cpu(logical_cpus=4), frequency=rates, pmu=Pmu(level="none"))
    *_, note = describe(NodeCpuProfile(metadata=Metadata(name="desktop"), spec=spec), None).renderables
    assert "states 6400 MHz, but the CPU reaches only 4700 MHz" in note.plain


def test_no_warning_where_cpu_mhz_happens_to_be_right(tmp_path):
    write(tmp_path, machine(XEON | {"cpu MHz": "2999.8"}) | cpufreq(cpuinfo_max_freq=3_000_000))
    assert "cpu MHz" not in inspect("--root", tmp_path)


@pytest.mark.parametrize(("name", "complaint"), [("absent", "is not a directory"), (".", "lists a CPU")])
def test_a_wrong_root_is_named(tmp_path, name, complaint):
    with pytest.raises(UserError, match=complaint):
        inspect("--root", tmp_path / name)


def test_captured_machines_give_their_known_answers(test_data, tmp_path):
    truths = json.loads((test_data / "machines/truth.json").read_text())
    assert truths
    for name, truth in truths.items():
        with tarfile.open(test_data / f"machines/{name}.tar.gz") as archive:
            archive.extractall(tmp_path / name, filter="data")
        spec = json.loads(inspect("--root", tmp_path / name, "-o", "json"))["spec"]
        found = [spec["cpu"].get(key) for key in ("logicalCPUs", "cores", "sockets", "numaNodes")]
        assert found == [truth[key] for key in ("logical_cpus", "cores", "sockets", "numa_nodes")], name
        max_mhz = truth["max_mhz"] and round(truth["max_mhz"])
        assert spec["frequency"].get("reportedMaxMHz") == spec["frequency"].get("maxMHz") == max_mhz, name
        assert truth["model_name"] in (None, spec["cpu"].get("model")), name
