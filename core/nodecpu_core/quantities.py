"""Kubernetes' quantities, such as `7910m` and `8Gi`. The `kubernetes` package is too heavy for the agent to load."""

from decimal import Decimal

_SCALES = {suffix: Decimal(1000) ** power for power, suffix in enumerate("num kMGTPE", start=-3) if suffix != " "}
_SCALES |= {f"{prefix}i": Decimal(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)}


def parse_quantity(quantity: str) -> Decimal:
    """`quantity` comes from the API server, which has checked it."""
    suffix = quantity[-2:] if quantity.endswith("i") else quantity[-1:]
    return Decimal(quantity.removesuffix(suffix)) * _SCALES[suffix] if suffix in _SCALES else Decimal(quantity)
