"""A file that is missing, unreadable or odd costs only its own fact."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_agent import files
from nodecpu_agent.hardware.inventory import NoCpus
from nodecpu_core.profile import ProfileSpec
from tools.generators.machines import CPUS, DMI, XEON, arm, cpufreq, machine, spec_of, write

RATES = {"cpuinfo_max_freq": 3_500_000, "scaling_max_freq": 3_000_000, "base_frequency": 2_300_000}
REST = cpufreq(scaling_driver="intel_pstate", scaling_governor="powersave", **RATES) | {
    f"{CPUS}/intel_pstate/no_turbo": 0,
    "sys/devices/system/node/node0/cpulist": "0-3",
    f"{DMI}/product_name": "PowerEdge R630",
}
TREES = [machine(XEON) | REST, machine(arm("0xd0c")) | REST]
OWN_FACTS = {
    "cpuinfo": {"architecture", "vendor", "model", "microarchitecture"},
    "thread_siblings_list": {"cores"},
    "core_siblings_list": {"sockets"},
    "cpuinfo_max_freq": {"maxMHz", "maxSource", "reportedMaxMHz", "totalMHz", "policyCapMHz"},
    "scaling_max_freq": {"policyCapMHz"},
    "base_frequency": {"baseMHz", "baseSource"},
    "scaling_driver": {"driver"},
    "scaling_governor": {"governor"},
    "no_turbo": {"boost"},
    "product_name": {"type", "typeSource"},
}
BREAKAGES = {
    "missing": lambda path: None,
    "unreadable": Path.mkdir,
    "pipe": os.mkfifo,
    "loop": lambda path: path.symlink_to(path.name),
}
NONSENSE = st.sampled_from([b"", b"\0" * 9, b"\xff\xfe", b"\x1b[2J", b"9" * 5000]) | st.sampled_from(list(BREAKAGES))
ANYTHING = NONSENSE | st.binary(max_size=20) | st.text("0123456789-,x:\n ", max_size=12).map(str.encode)


def facts(spec):
    return spec.get("machine", {}) | spec["cpu"] | spec["frequency"]


def before_and_after(tree, damage):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        before = spec_of(root, tree)
        for name, harm in damage.items():
            (root / name).unlink()
            if isinstance(harm, bytes):
                (root / name).write_bytes(harm)
            else:
                BREAKAGES[harm](root / name)
        return before, spec_of(root, {})


def damage(harms):
    return st.dictionaries(st.sampled_from(sorted(TREES[0])), harms, min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(TREES), damage(NONSENSE))
def test_every_other_fact_stays_and_none_turns_wrong(tree, damage):
    before, after = map(facts, before_and_after(tree, damage))
    at_stake = {fact for name in damage for fact in OWN_FACTS.get(Path(name).name, ())}
    assert before.keys() - after.keys() <= at_stake
    assert all(before[fact] == after[fact] for fact in after.keys() - {"baseSource"})


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(TREES), damage(ANYTHING))
def test_any_content_at_all_gives_a_valid_spec(tree, damage):
    ProfileSpec.model_validate(before_and_after(tree, damage)[1])


def test_a_link_out_of_a_capture_is_not_followed(tmp_path):
    write(tmp_path / "elsewhere", machine())
    (tmp_path / "capture").mkdir()
    for name in ("proc", "sys"):
        (tmp_path / "capture" / name).symlink_to(tmp_path / "elsewhere" / name)
    with pytest.raises(NoCpus):
        spec_of(tmp_path / "capture", {})


def test_an_endless_file_is_given_up():
    assert files.read("/dev/zero") is None
