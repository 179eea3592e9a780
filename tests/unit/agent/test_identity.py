import pytest

from tools.generators.machines import CPUS, EPYC, XEON, XEON_GUEST, arm, machine, per_cpu

GUEST = {"flags": "lm hypervisor"}


def intel(model, stepping=0, name="Intel(R) Xeon(R) CPU"):
    return XEON_GUEST | {"model": model, "stepping": stepping, "model name": name}


def amd(family, model, name="AMD EPYC"):
    return EPYC | GUEST | {"cpu family": family, "model": model, "model name": name}


@pytest.mark.parametrize(
    ("fields", "design"),
    [
        (intel(79), "broadwell"),
        (intel(85, 4, "Intel(R) Xeon(R) Platinum 8175M CPU"), "skylake"),
        (intel(85, 7, "Intel(R) Xeon(R) Platinum 8259CL CPU"), "cascadelake"),
        (intel(207, 2, "INTEL(R) XEON(R) PLATINUM 8581C CPU"), "emeraldrapids"),
        (amd(23, 49, "AMD EPYC 7R32"), "zen2"),
        (amd(25, 17, "AMD EPYC 9R14"), "zen4"),
        (amd(26, 2), "zen5"),
        pytest.param(intel(85, "unknown"), None, id="no stepping"),
        pytest.param(intel(254), None, id="newer Intel"),
        pytest.param(amd(27, 1), None, id="newer AMD"),
        pytest.param(intel(61, 2, "Intel Core Processor (Broadwell)"), None, id="stock Intel"),
        pytest.param(amd(23, 1, "AMD EPYC Processor (with IBPB)"), None, id="stock AMD"),
        pytest.param(intel(63, 0, "Intel(R) Xeon(R) Gold 6248R CPU"), None, id="masked Intel"),
        pytest.param(amd(23, 49, "AMD EPYC 7763 64-Core Processor"), None, id="masked AMD"),
    ],
)
def test_an_x86_design_is_right_or_absent(spec, fields, design):
    assert spec(machine(fields))["cpu"].get("microarchitecture") == design


def names(spec):
    return tuple(spec["cpu"].get(key) for key in ("architecture", "vendor", "model", "microarchitecture"))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (XEON, ("amd64", "Intel", "Intel(R) Xeon(R) CPU E5-2686 v4 @ 2.30GHz", "broadwell")),
        (arm("0xd0c") | {"model name": "ARMv8 Processor rev 1"}, ("arm64", "Arm", "Neoverse-N1", "neoverse-n1")),
        (arm("0xac3", "0xc0"), ("arm64", "Ampere", "Ampere-1", "ampere-1")),
        (arm("0xdff"), ("arm64", "Arm", "Arm part 0xdff", None)),
        (arm("0x001", "0x99"), ("arm64", None, "Implementer 0x99 part 0x001", None)),
        ({"cpu": "POWER9, altivec supported"}, (None, "IBM", "POWER9, altivec supported", "power9")),
        ({"cpu": "POWER7 (architected)"}, ("ppc64", "IBM", "POWER7 (architected)", None)),
        ({"isa": "rv64imafdc", "uarch": "sifive,u74-mc"}, ("riscv64", None, "sifive,u74-mc", None)),
    ],
)
def test_names(spec, fields, expected):
    assert names(spec(machine(fields))) == expected


def test_s390x(spec):
    text = "vendor_id : IBM/S390\nfeatures : esan3 zarch\nprocessor 0: version = 00,  machine = 8561\nprocessor 1: x"
    found = spec({"proc/cpuinfo": text})
    assert names(found) == ("s390x", "IBM", "IBM Z 8561", None)
    assert found["cpu"]["logicalCPUs"] == 2


def test_the_id_register_names_an_arm_core_without_cpuinfo(spec):
    tree = {f"{CPUS}/online": "0"} | per_cpu("regs/identification/midr_el1", "0x00000000410fd4f1")
    assert spec(tree)["cpu"]["model"] == "Neoverse-V2"
