"""Finds the machine's type, and whether a hypervisor runs it."""

import re
from collections.abc import Mapping

from nodecpu_agent import files
from nodecpu_agent.hardware.cpuinfo import CpuInfo
from nodecpu_core import names
from nodecpu_core.profile import Machine

_PLACEHOLDER = re.compile(
    r"(?i).*(o\.e\.m|to be filled|default string|product ?name|not (specified|applicable|available|defined)).*"
    r"|oem|none|null|n/?a|unknown.*|undefined|invalid|empty|default|standard|generic|type1.*|all series|super server"
    r"|(system|server|computer|desktop|product)( (name|version))?|0?123456789.*|[\W_0x]*"
)
# Names of a platform, which every machine on it shares.
_PLATFORM = re.compile(r"(?i).*(virtual|\bvirt\b|qemu|hvm domu|compute engine|cloud ecs).*")
# Distributions that put their own name in the instance-type label.
_DISTRIBUTIONS = {"k3s", "rke", "rke2", "k0s", "microk8s", "minikube", "kind", "talos"}
_HYPERVISORS = {
    "vmware": r"VMware",
    "virtualbox": r"VirtualBox|innotek",
    "hyperv": r"Microsoft Corporation\|Virtual Machine",
    "xen": r"^Xen\||HVM domU",
    "parallels": r"Parallels",
    "apple": r"Apple Virtualization",
    "bhyve": r"BHYVE",
    "kvm": r"KVM|QEMU|Bochs|OpenStack|KubeVirt|oVirt|RHEV|\|AHV|Droplet|\|vServer|Cloud Hypervisor|crosvm",
}
# These clouds give their metal machines the same vendor as their VMs.
_KVM_CLOUDS = r"Amazon EC2|Google Compute Engine|Alibaba Cloud|Tencent Cloud|Scaleway\|SCW-|Linode|Vultr"
_TYPE_IN_DMI = {"Amazon EC2", "Scaleway"}
_CLOCK_SOURCES = {"hyperv": "hyperv_clocksource", "xen": "xen", "kvm": "kvm-clock"}


def _dmi(tree: files.Tree, name: str) -> str | None:
    return tree.line(f"sys/class/dmi/id/{name}") or tree.line(f"sys/devices/virtual/dmi/id/{name}")


def _specific(name: str | None) -> str | None:
    return None if not name or _PLACEHOLDER.fullmatch(name) or _PLATFORM.fullmatch(name) else name


def _board(tree: files.Tree, info: CpuInfo) -> str | None:
    power_model = info.line("model") if info.line("platform") else None
    return info.line("Model") or tree.line("sys/firmware/devicetree/base/model") or power_model


def _ibm_hypervisor(tree: files.Tree, info: CpuInfo) -> str | None:
    if info.line("vendor_id") == "IBM/S390":
        programs = re.findall(r"Control Program: *(KVM|z/VM)", tree.read("proc/sysinfo") or "")
        return {"KVM": "kvm", "z/VM": "zvm"}[programs[0]] if programs else "prsm"
    if info.line("platform") == "pSeries":
        return "kvm" if "qemu" in (info.line("model") or "") else "powervm"
    return None


def _hypervisor(tree: files.Tree, info: CpuInfo) -> str | None:
    if named := tree.line("sys/hypervisor/type") or _ibm_hypervisor(tree, info):
        return named
    firmware = f"{_dmi(tree, 'sys_vendor') or ''}|{_dmi(tree, 'product_name') or ''}"
    for name, pattern in _HYPERVISORS.items():
        if re.search(pattern, firmware):
            return name
    flagged = "hypervisor" in info.flags
    if "flags" in info.first and not flagged:  # only x86 has the flag
        return None
    if re.search(_KVM_CLOUDS, firmware):
        return "kvm" if flagged or "metal" not in firmware else None
    clocks = tree.read("sys/devices/system/clocksource/clocksource0/available_clocksource") or ""
    for name, clock in _CLOCK_SOURCES.items():
        if clock in clocks:
            return name
    # Light VMs on Arm have no DMI, and a pod cannot see the device tree, but their devices are virtual.
    board = _board(tree, info)
    nameless = not _specific(_dmi(tree, "product_name")) and not _specific(board)
    virtual = board == "linux,dummy-virt" or (nameless and tree.names("sys/bus/virtio/devices"))
    return "other" if flagged or virtual else None


def read_machine(tree: files.Tree, info: CpuInfo) -> Machine:
    hypervisor = _hypervisor(tree, info)
    product = _specific(_dmi(tree, "product_name"))
    # In a guest, DMI names the platform, unless the cloud is known to put the instance type there.
    if product and (not hypervisor or _dmi(tree, "sys_vendor") in _TYPE_IN_DMI):
        return Machine(type=product, type_source="DMI", hypervisor=hypervisor)
    board = _specific(_board(tree, info)) or (None if hypervisor else _specific(_dmi(tree, "board_name")))
    return Machine(type=board, type_source="Board" if board else None, hypervisor=hypervisor)


def named_by_node(machine: Machine | None, labels: Mapping[str, str], annotations: Mapping[str, str]) -> Machine | None:
    """The machine with the type that its Node gives, which outranks the firmware's."""
    hypervisor = machine.hypervisor if machine else None
    if override := files.line(annotations.get(names.MACHINE_TYPE_OVERRIDE)):
        return Machine(type=override, type_source="NodeAnnotation", hypervisor=hypervisor)
    for label in (labels.get(names.INSTANCE_TYPE), labels.get("beta.kubernetes.io/instance-type")):
        if label and label.lower() not in _DISTRIBUTIONS and not _PLACEHOLDER.fullmatch(label):
            return Machine(type=label, type_source="NodeLabel", hypervisor=hypervisor)
    return machine
