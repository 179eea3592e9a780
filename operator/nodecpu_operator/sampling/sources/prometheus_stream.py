"""Decodes the JSON of a Prometheus reply a few series at a time, so that it is never held whole. No I/O."""

import re
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from nodecpu_operator.sampling.sources.reading import SourceError

MAX_UNDECODED_BYTES = 128 * 1024
_RESULT_START = re.compile(rb'"result"\s*:\s*\[')
# No string can hold this, because a quote inside one is escaped and its closing quote is never followed by a letter.
_UP_TO_LAST_SERIES = re.compile(rb'(.*\})\s*+,\s*+(?=\{\s*+"(?:metric|value|histogram)")', re.DOTALL)

_Data = TypeVar("_Data")


class NativeHistogram(msgspec.Struct, gc=False):
    count: str
    sum: str
    buckets: list[tuple[int, str, str, str]] = []
    """Which ends are open, the lower and upper bounds, and the count. Empty buckets are left out."""


class Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str] = (0, "NaN")
    histogram: tuple[float, NativeHistogram] | None = None


class Envelope(msgspec.Struct, Generic[_Data]):
    data: _Data


class _Vector(msgspec.Struct):
    result: list[Series]


def append_within_limit(undecoded: bytearray, chunk: bytes) -> None:
    undecoded += chunk
    if len(undecoded) > MAX_UNDECODED_BYTES:
        problem = f"Prometheus sent over {MAX_UNDECODED_BYTES >> 10} KiB without ending a series"
        raise SourceError("PrometheusTooLarge", f"{problem}; check prometheus.url, and the labels in groupBy")


class SeriesStream:
    """Passes each series of an instant query's reply to `take`. Raises msgspec.DecodeError."""

    def __init__(self, take: Callable[[Series], None]) -> None:
        self._take = take
        # The reply without the series that were taken, which is therefore still a valid reply.
        self._undecoded = bytearray()

    def feed(self, chunk: bytes) -> None:
        text = self._undecoded
        append_within_limit(text, chunk)
        if (start := _RESULT_START.search(text)) and (whole := _UP_TO_LAST_SERIES.match(text, start.end())):
            found = msgspec.json.decode(b"[%s]" % whole[1], type=list[Series])
            del text[whole.start() : whole.end()]
            for series in found:
                self._take(series)

    def finish(self) -> None:
        for series in msgspec.json.decode(self._undecoded, type=Envelope[_Vector]).data.result:
            self._take(series)
