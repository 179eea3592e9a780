import pytest

from nodecpu_agent.hardware.machine import named_by_node
from nodecpu_core import names
from nodecpu_core.profile import Machine
from tools.generators.machines import CPUS, DMI, XEON, XEON_GUEST, arm, machine

ARM = arm("0xd0c")


def firmware(vendor, product):
    return {f"{DMI}/sys_vendor": vendor, f"{DMI}/product_name": product}


@pytest.mark.parametrize(
    ("fields", "tree", "kind", "hypervisor"),
    [
        (XEON, firmware("Dell Inc.", "PowerEdge R630"), "PowerEdge R630", None),
        (XEON, firmware("Amazon EC2", "m5.metal"), "m5.metal", None),
        (XEON, firmware("Google", "Google Compute Engine"), None, None),
        (XEON, firmware("innotek GmbH", "VirtualBox"), None, "virtualbox"),
        (XEON, firmware("ASUS", "System Product Name") | {f"{DMI}/board_name": "PRIME X570-P"}, "PRIME X570-P", None),
        (XEON_GUEST, firmware("Amazon EC2", "m5.large"), "m5.large", "kvm"),
        (XEON_GUEST, firmware("Xen", "HVM domU") | {"sys/hypervisor/type": "xen"}, None, "xen"),
        (XEON_GUEST, firmware("VMware, Inc.", "VMware7,1") | {f"{DMI}/board_name": "440BX"}, None, "vmware"),
        (XEON_GUEST, firmware("QEMU", "Standard PC (Q35 + ICH9, 2009)"), None, "kvm"),
        (XEON_GUEST, firmware("OpenStack Foundation", "OpenStack Nova"), None, "kvm"),
        (XEON_GUEST, firmware("Some Host", "Some Cloud Product"), None, "other"),
        (XEON_GUEST, {f"{CPUS}/../clocksource/clocksource0/available_clocksource": "tsc kvm-clock"}, None, "kvm"),
        (ARM, firmware("Amazon EC2", "m6g.xlarge"), "m6g.xlarge", "kvm"),
        (ARM, firmware("Amazon EC2", "c8g.metal-24xl"), "c8g.metal-24xl", None),
        (ARM, firmware("Google", "Google Compute Engine"), None, "kvm"),
        (ARM, firmware("Microsoft Corporation", "Virtual Machine"), None, "hyperv"),
        (ARM, firmware("Hetzner", "vServer"), None, "kvm"),
        (ARM, firmware("GIGABYTE", "R272-P30"), "R272-P30", None),
        (ARM, {"sys/bus/virtio/devices/virtio0": ""}, None, "other"),
        (ARM | {"Model": "Raspberry Pi 5 Model B"}, {}, "Raspberry Pi 5 Model B", None),
        (ARM, {"sys/firmware/devicetree/base/model": "linux,dummy-virt\0"}, None, "other"),
        ({"platform": "PowerNV", "model": "9006-22P"}, {}, "9006-22P", None),
        ({"platform": "pSeries", "model": "IBM pSeries (emulated by qemu)"}, {}, None, "kvm"),
    ],
)
def test_type_and_hypervisor(spec, fields, tree, kind, hypervisor):
    found = spec(machine(fields) | tree).get("machine", {})
    assert (found.get("type"), found.get("hypervisor")) == (kind, hypervisor)


@pytest.mark.parametrize(
    "product", ["To Be Filled By O.E.M.", "Default string", "Not Specified", "Super Server", "0123456789", "   ", "N/A"]
)
def test_a_placeholder_is_no_type(spec, product):
    assert "machine" not in spec(machine() | firmware("Maker", product))


@pytest.mark.parametrize(
    ("label", "override", "expected"),
    [
        (None, None, ("m5.large", "DMI")),
        ("m5d.large", None, ("m5d.large", "NodeLabel")),
        ("k3s", None, ("m5.large", "DMI")),
        ("", " ", ("m5.large", "DMI")),
        ("m5d.large", " Rack 7 ", ("Rack 7", "NodeAnnotation")),
        ("m5d.large", "x" * 300, ("m5d.large", "NodeLabel")),
    ],
)
def test_the_node_outranks_the_firmware(label, override, expected):
    seen = Machine(type="m5.large", type_source="DMI", hypervisor="kvm")
    found = named_by_node(seen, {names.INSTANCE_TYPE: label}, {names.MACHINE_TYPE_OVERRIDE: override})
    assert (found.type, found.type_source, found.hypervisor) == (*expected, "kvm")
