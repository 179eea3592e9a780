import re
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nodecpu_core import names
from nodecpu_core.profile_facts import ProfileFacts, profile_facts
from nodecpu_operator.controllers.labels import rules
from nodecpu_operator.controllers.labels.clocks import FleetClocks
from nodecpu_operator.controllers.labels.values import label_value, model_slug
from nodecpu_operator.runtime.node_facts import NodeFacts

NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
NODE = NodeFacts(key="n", uid="node-uid", version=1, boot_id="boot")
seeded = settings(derandomize=True, deadline=None)


def profile(name="n", mhz=2694, **facts):
    usual = {"model": "Xeon E5-2686 v4", "microarchitecture": "broadwell", "virtual": True, "boot_id": "boot"}
    usual |= {"measured_mhz": mhz, "max_mhz": max(mhz or 0, facts.get("reported_max_mhz", 0)) or None}
    return ProfileFacts(key=name, uid="u", version=1, **usual | facts)


def label_all(*profiles):
    fleet, found = FleetClocks(), []
    for each in profiles:
        fleet.ceilings.learn(each)
        found.append(rules.labels_for(each, fleet))
        fleet.record(each.key, found[-1])
    return found


def classes(*profiles):
    return [labels.get(names.CPU_CLASS) for labels in label_all(*profiles)]


def test_unknown_facts_have_no_labels():
    assert label_all(ProfileFacts(key="n", uid="u", version=1)) == [{}]
    assert classes(profile(mhz=None), profile(model=None, microarchitecture=None)) == [None, None]


@pytest.mark.parametrize(("level", "reached"), [("none", 0), ("architectural", 1), ("standard", 2), ("enhanced", 3)])
def test_pmu_labels_say_at_least(level, reached):
    (labels,) = label_all(ProfileFacts(key="n", uid="u", version=1, pmu_level=level))
    ladder = [names.PMU_ARCHITECTURAL, names.PMU_STANDARD, names.PMU_ENHANCED]
    assert labels == {names.PMU_LEVEL: level} | dict.fromkeys(ladder[:reached], "true")


def test_equal_guests_share_a_class_with_or_without_cpufreq():
    r4, m4 = label_all(profile("r4", 2690, reported_max_mhz=3000), profile("m4", 2698))
    assert r4[names.CPU_CLASS] == m4[names.CPU_CLASS] == "broadwell-2700"
    assert r4[names.MEASURED_MHZ] == m4[names.MEASURED_MHZ] == "2700"
    assert (r4[names.MAX_MHZ], m4[names.MAX_MHZ]) == ("3000", "2700")


def test_bare_metal_shares_a_class_idle_or_busy_but_not_when_capped():
    metal = {"virtual": False, "reported_max_mhz": 3600}
    servers = profile("idle", 3595, **metal), profile("busy", 2800, **metal)
    capped = profile("capped", 2000, policy_cap_mhz=2000, **metal)
    assert classes(*servers, capped) == ["broadwell-3600", "broadwell-3600", "broadwell-2000"]


def overstated(name, mhz, **facts):
    return profile(name, mhz, **{"virtual": False, "reported_max_mhz": 6400, "microarchitecture": "alderlake"} | facts)


def last_maximum(*profiles):
    labels = label_all(*profiles)[-1]
    return labels[names.MAX_MHZ], labels[names.CPU_CLASS].removeprefix("alderlake-")


def test_what_an_idle_machine_reaches_labels_it_and_its_twins():
    idle, busy = overstated("idle", 4690, max_mhz=4690), overstated("busy", 4200)
    assert last_maximum(busy) == ("6400", "6400")
    assert last_maximum(idle) == last_maximum(busy, idle, busy) == ("4700", "4700")
    assert last_maximum(idle, overstated("weaker", 4500, max_mhz=4500)) == ("4700", "4700")
    assert last_maximum(idle, overstated("idle", 4200)) == ("4700", "4700")
    assert last_maximum(idle, overstated("capped", 3000, policy_cap_mhz=3000)) == ("4700", "3000")
    assert last_maximum(idle, overstated("other", 4200, model="Core i9")) == ("6400", "6400")
    assert last_maximum(idle, overstated("guest", 4200, virtual=True)) == ("6400", "4200")


def test_a_twin_that_reaches_the_kernels_limit_restores_it():
    hot = overstated("hot", 4700, max_mhz=4700)
    assert last_maximum(hot, overstated("sound", 6300), hot) == ("6400", "6400")


def test_no_agent_can_lower_the_labels_of_ordinary_servers():
    liar = overstated("liar", 2800, max_mhz=2800, reported_max_mhz=3700)
    assert last_maximum(liar, overstated("busy", 2800, reported_max_mhz=3700)) == ("3700", "3700")


def test_a_node_joins_within_3_percent_and_leaves_beyond_6():
    steps = [profile("a", 3000), profile("b", 3085), profile("b", 3175), profile("b", 3185), profile("c", 2905)]
    assert [name.removeprefix("broadwell-") for name in classes(*steps)] == ["3000", "3000", "3000", "3200", "2900"]


def test_another_model_neither_joins_a_class_nor_inherits_one():
    other = {"model": "EPYC 7763", "microarchitecture": "zen3"}
    assert (
        classes(profile("a", 3000), profile("b", 3080, **other), profile("a", 3120, **other))[1:] == ["zen3-3100"] * 2
    )


def test_the_kernels_exact_figures_are_not_pulled_into_a_neighbours_step():
    pair = [profile(str(mhz), 3000, reported_max_mhz=mhz, base_mhz=mhz) for mhz in (4000, 4100)]
    assert [(each[names.MAX_MHZ], each[names.BASE_MHZ]) for each in label_all(*pair)] == [("4000",) * 2, ("4100",) * 2]


@seeded
@given(st.integers(10, 50), st.lists(st.tuples(st.sampled_from("abcde"), st.integers(-9, 9)), min_size=2))
def test_a_rounding_edge_never_splits_identical_nodes(step, readings):
    found = label_all(*(profile(name, step * 100 + 50 + noise) for name, noise in readings))
    assert all(labels == found[0] for labels in found)


@seeded
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1000, 5500)), min_size=1))
def test_labels_stay_near_the_clock_and_settle(readings):
    for count in range(1, len(readings) + 1):
        profiles = [profile(*reading) for reading in readings[:count]]
        *_, labels, again = label_all(*profiles, profiles[-1])
        step = int(labels[names.MEASURED_MHZ])
        assert step % 100 == 0 and abs(profiles[-1].measured_mhz - step) <= 0.06 * step
        assert again == labels


@pytest.mark.parametrize(
    ("model", "slug"),
    [
        ("Intel(R) Xeon(R) CPU E5-2686 v4 @ 2.30GHz", "intel-xeon-e5-2686-v4"),
        ("Intel(R) Xeon(R) CPU @ 2.20GHz", "intel-xeon-2.20ghz"),
        ("INTEL(R) XEON(R) PLATINUM 8592+", "intel-xeon-platinum-8592-plus"),
        ("AMD EPYC 7763 64-Core Processor", "amd-epyc-7763"),
        ("Cortex-A510 + Cortex-X3", "cortex-a510-cortex-x3"),
        ("POWER7 (architected), altivec supported", "power7-architected-altivec-supported"),
        ("龙芯", None),
    ],
)
def test_model_slugs(model, slug):
    assert model_slug(model) == slug


def test_valid_values_are_kept_and_long_ones_stay_distinct():
    assert [label_value(text) for text in ("Standard_D4s_v5", "PowerEdge R640")] == [
        "Standard_D4s_v5",
        "PowerEdge-R640",
    ]
    assert label_value("x" * 70 + "1") != label_value("x" * 70 + "2")


@seeded
@given(st.text(max_size=256), st.text("ab-_. (", min_size=50, max_size=256))
def test_every_label_value_is_valid(machine, model):
    (labels,) = label_all(profile(machine_type=machine, model=model, microarchitecture=None))
    assert all(re.fullmatch(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", value, re.ASCII) for value in labels.values())


@pytest.mark.parametrize("stale", [{"boot_id": "earlier"}, {"owner_uid": "earlier"}])
def test_a_stale_profile_sets_nothing_and_keeps_labels_for_ten_minutes(stale):
    node = replace(NODE, labeled=True, labels={names.MACHINE_TYPE: "m4", names.MAX_MHZ: "2700"})
    old = profile(**stale)
    old = replace(old, status_json=rules.status_for(node, old, None, NOW).model_dump_json())
    assert old.status.cpu_class is None
    assert rules.plan(NODE, old, FleetClocks(), NOW + 9999) == rules.Plan(None)
    assert rules.plan(node, old, FleetClocks(), NOW + 599) == rules.Plan(None, review_in_seconds=1)
    assert rules.plan(node, old, FleetClocks(), NOW + 600) == rules.Plan({names.MACHINE_TYPE: "m4"})


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ({"mhz": 2694, "base_mhz": 2300, "reported_max_mhz": 3000}, "AtRatedClock"),
        ({"mhz": 2800, "reported_max_mhz": 3700}, "AtRatedClock"),
        ({"mhz": 1200, "base_mhz": 2300}, "SlowClock"),
        ({"mhz": 1500, "reported_max_mhz": 3700, "policy_cap_mhz": 1500}, "PolicyCap"),
        ({"mhz": 1200}, None),
    ],
)
def test_below_rated_clock(facts, reason):
    found = {each.type: each.reason for each in rules.status_for(NODE, profile(**facts), None, NOW).conditions}
    assert (found["Ready"], found.get("BelowRatedClock")) == ("Labeled", reason)


def test_an_unreadable_profile_changes_no_label_and_says_why():
    meta = {"name": "n", "uid": "u", "resourceVersion": "1", "generation": 1}
    broken = profile_facts({"metadata": meta, "spec": {"cpu": {"logicalCPUs": 2}, "pmu": {"level": "new"}}})
    assert rules.plan(replace(NODE, labeled=True), broken, FleetClocks(), NOW) == rules.Plan(None)
    assert rules.status_for(NODE, broken, None, NOW).conditions[0].message.startswith("pmu.level: ")
