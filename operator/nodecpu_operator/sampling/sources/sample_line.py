"""The syntax of one sample in Prometheus text or OpenMetrics. Every pattern takes time linear in the line."""

import re
from collections.abc import Collection

_TEXT = rb'[^"\\]*+(?:\\.[^"\\]*+)*+'
_BOUND_NAME = rb"[ \t,]*+le[ \t]*+=[ \t]*+"
# A bucket's bound is set apart, because the labels around it are then the same from one line to the next.
SAMPLE = re.compile(
    rb"""(?P<series> (?P<name>[^\s{]*+) (?: [ \t]*+ \{
        (?P<before> (?> (?: (?!%(bound_name)s) [^"}]*+ "%(text)s" )* ) )
        (?: %(bound_name)s "(?P<bound>[^"\\]*+)" )?+
        (?P<after> (?: [^"}]++ | "%(text)s" )*+ )
    \} )? ) [ \t]*+ (?P<value>\S*+)"""
    % {b"text": _TEXT, b"bound_name": _BOUND_NAME},
    re.VERBOSE,
)
# The last group takes all that is left once something is not a label.
_LABEL = re.compile(rb'[ \t,]*+(?:(?:([^\s"=,]++)|"%s")[ \t]*+=[ \t]*+"(%s)"|(.*+))' % (_TEXT, _TEXT))
_ESCAPE = re.compile(r'\\([\\"n])')


def parse_labels(text: bytes, wanted: Collection[bytes]) -> dict[str, str]:
    """The wanted ones of the labels between a sample's braces. Raises ValueError."""
    labels = {}
    for name, value, rest in _LABEL.findall(text):
        if rest:
            raise ValueError("not a label")
        if name in wanted:
            decoded = value.decode()
            labels[name.decode()] = _ESCAPE.sub(_unescape, decoded) if "\\" in decoded else decoded
    return labels


def _unescape(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]
