"""Picks one metric out of Prometheus text or OpenMetrics, chunk by chunk, without parsing the other lines."""

import re
from collections.abc import Mapping
from functools import lru_cache

from prometheus_client.parser import parse_labels

from nodecpu_core.monitor import Metric
from nodecpu_operator.variance.sources.reading import Reading, SourceError, Tally, family_name, missing_metric

_MAX_LINE_BYTES = 256 * 1024
_MAX_CACHED_LABEL_BYTES = 512
_MAX_HISTOGRAMS = 500
_HISTOGRAM = re.compile(rb"\n# TYPE (\S{1,256}) (?:histogram|summary)\b")
_LABELS = rb'(?:[^"}\n]++|"(?:[^"\\\n]++|\\.)*+")*+'
_BOUND = re.compile(rb'(?:^|,)\s*le="([^"]*)"')


@lru_cache(maxsize=1024)
def _patterns(name: str) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """A sample of the family, and its TYPE line. Starting with a literal is what makes the search fast."""
    family = re.escape(name.encode())
    return (
        re.compile(rb"\n%s_(sum|count|bucket)(?=[ \t{])[ \t]*+(?:\{(%s)\})?[ \t]*+(\S*)" % (family, _LABELS)),
        # OpenMetrics declares a counter without the ending that its samples have.
        re.compile(rb"\n# TYPE %s(?:_total)? (\w+)" % family.removesuffix(b"_total")),
    )


def _parse(text: bytes) -> Mapping[str, str]:
    return parse_labels(text.decode())


_parse_cached = lru_cache(maxsize=8192)(_parse)


class Lines:
    """Collects the names of an endpoint's histograms and summaries."""

    def __init__(self) -> None:
        self._tail = b"\n"
        self.histograms: set[str] = set()

    def feed(self, chunk: bytes) -> None:
        text = self._tail + chunk
        cut = text.rfind(b"\n")
        self._tail = text[cut:]
        if len(self._tail) > _MAX_LINE_BYTES:
            raise SourceError("Malformed", "serves a line of over 256 KiB; check metric.port and metric.path")
        self._scan(text[:cut])

    def finish(self) -> None:
        self.feed(b"\n")

    def _scan(self, text: bytes) -> None:
        if len(self.histograms) < _MAX_HISTOGRAMS:
            self.histograms.update(name.decode(errors="replace") for name in _HISTOGRAM.findall(text))


class Exposition(Lines):
    def __init__(self, metric: Metric) -> None:
        super().__init__()
        self._metric = metric
        self._name = family_name(metric)
        self._sample, self._declaration = _patterns(self._name)
        self._matchers = list((metric.match_labels or {}).items())
        self._tally = Tally(metric)
        self._type: str | None = None
        self._sampled = False

    def reading(self, at: float, origin: str) -> Reading:
        if self._sampled and not self._tally.series and self._matchers:
            raise SourceError("NoMatchingSeries", f"has no series of {self._name} that matches metric.matchLabels")
        if not self._sampled and self._type is None:
            raise missing_metric(self._metric, self.histograms)
        # A histogram with labels has no samples until its first message, and then it reads as zero.
        if not self._sampled and self._type not in ("histogram", "summary"):
            others = ", ".join(sorted(self.histograms)[:5]) or "none"
            fix = f"name a histogram or summary of processing time (it has: {others})"
            raise SourceError("WrongType", f"serves {self._name} as a {self._type}; {fix}")
        return self._tally.reading(at, origin)

    def _scan(self, text: bytes) -> None:
        for part, label_text, value in self._sample.findall(text):
            self._sampled = True
            try:
                labels = self._labels(part, label_text)
                if all(labels.get(name, "") == wanted for name, wanted in self._matchers):
                    self._tally.add(part.decode(), labels, float(value))
            except ValueError as error:
                line = f"{self._name}_{part.decode()}"
                raise SourceError("Malformed", f"serves a {line} line that is not in the Prometheus format") from error
        if not self._sampled:
            super()._scan(text)
            if declared := self._declaration.search(text):
                self._type = declared[1].decode()

    def _labels(self, part: bytes, text: bytes) -> Mapping[str, str]:
        if self._matchers or (self._metric.group_by and part != b"bucket"):
            return (_parse_cached if len(text) <= _MAX_CACHED_LABEL_BYTES else _parse)(text)
        bound = _BOUND.search(text)
        return {"le": bound[1].decode()} if bound else {}
