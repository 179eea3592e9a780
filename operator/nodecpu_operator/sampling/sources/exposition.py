"""Picks one metric out of Prometheus text or OpenMetrics, chunk by chunk, without parsing the other lines."""

import re
from collections.abc import Mapping
from functools import lru_cache

from prometheus_client.parser import parse_labels

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources.reading import (
    Reading,
    SourceError,
    Tally,
    family_name,
    given_unit,
    missing_metric,
    series_names,
    wrong_type,
)

_MAX_LINE_BYTES = 256 * 1024
_MAX_CACHED_LABEL_BYTES = 512
_MAX_HISTOGRAMS = 500
_MAX_HELP_BYTES = 1000
_DECLARED_WITHIN_BYTES = 4096
_HISTOGRAM = re.compile(rb"\n# TYPE (\S{1,256}) (?:histogram|summary)\b")
_LABELS = rb'(?:[^"}\n]++|"(?:[^"\\\n]++|\\.)*+")*+'
_BOUND = re.compile(rb'(?:^|,)\s*le="([^"]*)"')


# Each pattern starts with a literal, which is what makes the search fast.
@lru_cache(maxsize=1024)
def _sample_pattern(name: str, ending: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n%s%s(?=[ \t{])[ \t]*+(?:\{(%s)\})?[ \t]*+(\S*)" % (_escaped(name), ending, _LABELS))


@lru_cache(maxsize=1024)
def _metadata_pattern(name: str) -> re.Pattern[bytes]:
    # OpenMetrics declares a counter without the ending that its samples have.
    family = _escaped(name.removesuffix("_total"))
    return re.compile(rb"\n# (TYPE|UNIT|HELP) %s(?:_total)? (.{0,%d})" % (family, _MAX_HELP_BYTES))


def _escaped(name: str) -> bytes:
    return re.escape(name.encode())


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
        # The part that each pattern finds, unless the series' ending says.
        self._samples = {"": _sample_pattern(self._name, b"_(sum|count|bucket|created)")}
        if metric.count_name:
            self._samples = {part: _sample_pattern(name, b"()") for part, name in series_names(metric).items()}
        self._matchers = list((metric.match_labels or {}).items())
        self._tally = Tally(metric)
        self._needs_unit = given_unit(metric) is None
        self._metadata: dict[bytes, str] = {}
        self._awaits_metadata = True
        self._sampled = False

    def reading(self, at: float, origin: str) -> Reading:
        if self._sampled and not self._tally.series and self._matchers:
            raise SourceError("NoMatchingSeries", f"has no series of {self._name} that matches metric.matchLabels")
        kind = self._metadata.get(b"TYPE")
        # A metric with labels has no samples until its first message, and then it reads as zero.
        if not self._sampled and kind not in (("counter",) if self._metric.count_name else ("histogram", "summary")):
            if kind is None or self._metric.count_name:
                raise missing_metric(self._metric, self.histograms)
            raise wrong_type(self._metric, kind[:20], self.histograms)
        unit = None
        if self._needs_unit:
            unit = units.from_metadata(self._metadata.get(b"UNIT", ""), self._metadata.get(b"HELP", ""))
        return self._tally.reading(at, origin, unit)

    def _scan(self, text: bytes) -> None:
        declared_in = text if self._awaits_metadata else b""
        for only_part, pattern in self._samples.items():
            if first := pattern.search(text):
                self._add(only_part, pattern.findall(text, first.start()))
                if only_part != "count":
                    # A metric is declared just above its samples, which saves searching the page twice.
                    declared_in = declared_in[max(0, first.start() - _DECLARED_WITHIN_BYTES) : first.start()]
                    self._awaits_metadata = False
        if not self._sampled:
            super()._scan(text)
        if self._needs_unit or not self._sampled:
            for keyword, said in _metadata_pattern(self._name).findall(declared_in):
                self._metadata[keyword] = said.decode(errors="replace").strip()

    def _add(self, only_part: str, samples: list[tuple[bytes, bytes, bytes]]) -> None:
        for ending, label_text, value in samples:
            part = only_part or ending.decode()
            self._sampled |= part != "created"  # Counters have this series too.
            try:
                labels = self._labels(part, label_text)
                if not self._matchers or all(labels.get(name, "") == wanted for name, wanted in self._matchers):
                    self._tally.add(part, labels, float(value))
            except ValueError as error:
                line = series_names(self._metric)[part]
                raise SourceError("Malformed", f"serves a {line} line that is not in the Prometheus format") from error

    def _labels(self, part: str, text: bytes) -> Mapping[str, str]:
        if self._matchers or (self._metric.group_by and part in ("count", "sum")):
            return (_parse_cached if len(text) <= _MAX_CACHED_LABEL_BYTES else _parse)(text)
        bound = _BOUND.search(text)
        return {"le": bound[1].decode()} if bound else {}
