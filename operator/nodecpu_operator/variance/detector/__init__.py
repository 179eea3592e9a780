"""Turns windows of processing time into findings. It is pure: the operator and `nodecpu replay` do the I/O."""

from nodecpu_operator.variance.detector.assessment import Assessment
from nodecpu_operator.variance.detector.core import Detector
from nodecpu_operator.variance.detector.findings import Change, Finding

__all__ = ["Assessment", "Change", "Detector", "Finding"]
