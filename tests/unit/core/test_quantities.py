from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import quantity as reference

from nodecpu_core.quantities import parse_quantity

NUMBERS = st.from_regex(r"[0-9]{1,9}(\.[0-9]{1,3})?", fullmatch=True)
SUFFIXES = st.sampled_from(["", *"numkMGTPE", *(f"{prefix}i" for prefix in "KMGTPE"), "e3", "E6", "e-3"])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(NUMBERS, SUFFIXES)
def test_it_agrees_with_the_kubernetes_package(number, suffix):
    assert parse_quantity(number + suffix) == reference.parse_quantity(number + suffix)
