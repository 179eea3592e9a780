"""Picks one metric out of Prometheus text or OpenMetrics, chunk by chunk, without parsing the other lines."""

import re

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources.reading import (
    Reading,
    SourceError,
    family_name,
    given_unit,
    missing_metric,
    series_names,
    wrong_type,
)
from nodecpu_operator.sampling.sources.role_cache import ROLE_CACHE
from nodecpu_operator.sampling.sources.sample_line import SAMPLE, parse_labels
from nodecpu_operator.sampling.sources.tally import SeriesRole, Tally, bucket_role, series_role

MAX_LINE_BYTES = 16 * 1024
_NOT_METRICS_LINE_BYTES = 256 * 1024
_MAX_HISTOGRAM_NAMES_BYTES = 24 * 1024
_USUAL_METRIC_BYTES = 4096
_HISTOGRAM = re.compile(rb"# TYPE (?<=\n# TYPE )(\S{1,256}+) (?:histogram|summary)\b")
_UNDECLARED_SUM = re.compile(rb"\n([\w:]{1,256})_sum[ {]")
_DECLARATION = re.compile(rb"# (TYPE|UNIT|HELP) (\S++) (.{0,1000})")
_UNMATCHED = SeriesRole("unmatched")


class HistogramNames:
    """Collects the names of a page's histograms and summaries."""

    def __init__(self) -> None:
        self._tail = b"\n"
        self._line_bytes = 0
        self._longest_line_bytes = 0
        # One text is a fraction of the size of a set, and most pages are never asked for these.
        self._names = b""

    @property
    def histograms(self) -> set[str]:
        return {name.decode(errors="replace") for name in self._names.split()}

    def feed(self, chunk: bytes) -> None:
        text = self._tail + chunk
        end = text.rfind(b"\n")
        if end:
            self._scan(text, end)
        self._line_bytes = len(text) - end - 1 if end else self._line_bytes + len(chunk)
        # Of a line that is too long, just enough is kept to tell that it is.
        self._tail = text[end : end + MAX_LINE_BYTES + 2]
        if self._line_bytes > MAX_LINE_BYTES:
            self._longest_line_bytes = max(self._longest_line_bytes, self._line_bytes)
            self._scan(self._tail, len(self._tail))

    def finish(self) -> None:
        if self._line_bytes:
            self.feed(b"\n")

    def _scan(self, text: bytes, end: int) -> None:
        """Up to `end`, the text is whole lines, each of which follows a newline."""
        declares_types = text.find(b"\n# TYPE ", 0, end) >= 0
        for name in dict.fromkeys((_HISTOGRAM if declares_types else _UNDECLARED_SUM).findall(text, 0, end)):
            if len(self._names) > _MAX_HISTOGRAM_NAMES_BYTES:
                break
            self._names += name + b" "


class MetricParser:
    """What is the same for all of one monitor's pages."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.name = family_name(metric)
        self.needs_unit = given_unit(metric) is None
        self.parts = {name.encode(): part for part, name in series_names(metric).items()}
        self.sample_names = tuple(self.parts)
        # OpenMetrics declares a counter without the ending that its samples have. The likeliest name is first.
        stem = self.name.removesuffix("_total").encode()
        self.declared_names = (self.name.encode(), stem, stem + b"_total")
        self.search_texts = [stem, *([metric.count_name.encode()] if metric.count_name else [])]
        self.matchers = metric.match_labels or {}
        # A label that is matched with the empty string must be absent.
        self._required_labels = {label: value for label, value in self.matchers.items() if value}
        self._forbidden_labels = self.matchers.keys() - self._required_labels.keys()
        self.wanted_labels = {label.encode() for label in (*(metric.match_labels or ()), *(metric.group_by or ()))}
        # The cache outlives a monitor, and must not keep its parser alive.
        self.cache_key = object()

    def new_page(self, *, list_histograms: bool = True) -> "MetricPage":
        """The list of a page's other histograms serves only to explain why the metric is missing."""
        return MetricPage(self, list_histograms)

    def matches(self, labels: dict[str, str]) -> bool:
        return self._required_labels.items() <= labels.items() and not any(
            map(labels.get, self._forbidden_labels.intersection(labels))
        )


class MetricPage(HistogramNames):
    """One pod's page, as it arrives. A long line of another metric is skipped."""

    def __init__(self, parser: MetricParser, list_histograms: bool) -> None:
        super().__init__()
        self._list_histograms = list_histograms
        self._parser = parser
        self._table = ROLE_CACHE.table(parser.cache_key)
        self._tally = Tally(parser.metric)
        self._declarations: dict[tuple[bytes, bytes], bytes] = {}
        self._sampled = False
        self._last_label_text = b""
        self._last_labels: dict[str, str] = {}
        # The last bucket that was parsed: its text before and after the bound, and whether it matched.
        self._last_bucket = b"\n", b"", False

    def reading(self, at: float, origin: str) -> Reading:
        parser = self._parser
        if not self._sampled:
            self._check_declared()
        elif not self._tally.series and parser.matchers:
            raise SourceError("NoMatchingSeries", f"has no series of {parser.name} that matches metric.matchLabels")
        unit = units.from_metadata(self._declared(b"UNIT")[:32], self._declared(b"HELP")) if parser.needs_unit else None
        return self._tally.reading(at, origin, unit)

    def _check_declared(self) -> None:
        """A metric with labels has no samples until its first message, and then it reads as zero."""
        metric, kind = self._parser.metric, self._declared(b"TYPE")
        if kind in (("counter",) if metric.count_name else ("histogram", "summary")):
            return
        if self._longest_line_bytes > _NOT_METRICS_LINE_BYTES:
            limit = f"{_NOT_METRICS_LINE_BYTES >> 10} KiB"
            raise SourceError("Malformed", f"serves a line of over {limit}; check metric.port and metric.path")
        if not kind or metric.count_name:
            raise missing_metric(metric, self.histograms)
        raise wrong_type(metric, kind[:20], self.histograms)

    def _declared(self, keyword: bytes) -> str:
        for name in self._parser.declared_names:
            if said := self._declarations.get((keyword, name)):
                return said.decode(errors="replace").strip()
        return ""

    def _scan(self, text: bytes, end: int) -> None:
        # Only the lines from the first mention of the metric to the last are looked at.
        first, last = end, 0
        for search_text in self._parser.search_texts:
            # Searching backwards takes half the time, and a metric's lines are mostly close together.
            if (found := text.rfind(search_text, 0, end)) >= 0:
                near = max(0, found - _USUAL_METRIC_BYTES)
                start = near if text.rfind(search_text, 0, near + len(search_text)) < 0 else 0
                first, last = min(first, text.find(search_text, start)), max(last, found)
        if last:
            stop = text.find(b"\n", last)
            self._add_lines(text[text.rfind(b"\n", 0, first) + 1 : stop if stop > 0 else end].split(b"\n"))
        if self._list_histograms and not self._sampled:
            super()._scan(text, end)

    def _add_lines(self, lines: list[bytes]) -> None:
        known_role, add = self._table.roles.get, self._tally.add
        for line in filter(None, lines):
            series, _, value = line.rpartition(b" ")
            role = known_role(series) or self._next_bucket(series)
            if role is None or len(line) > MAX_LINE_BYTES:
                self._parse_line(line)
                continue
            if role is not _UNMATCHED:
                try:
                    add(role, float(value))
                except ValueError:
                    self._parse_line(line)
            if not self._sampled and role.part != "created":
                self._sampled = True

    def _next_bucket(self, series: bytes) -> SeriesRole | None:
        """Most series that the cache lacks differ from the line above only in their bound."""
        start, end, matched = self._last_bucket
        if not (series.startswith(start) and series.endswith(end)):
            return None
        try:
            bound = float(series[len(start) : -len(end)])
        except ValueError:
            return None
        role = bucket_role(bound) if matched else _UNMATCHED
        ROLE_CACHE.remember(self._table, series, role)
        return role

    def _parse_line(self, line: bytes) -> None:
        parser = self._parser
        if not line.startswith(parser.sample_names):
            if (declaration := _DECLARATION.match(line)) and declaration[2] in parser.declared_names:
                self._declarations[declaration[1], declaration[2]] = declaration[3]
            return
        sample = SAMPLE.match(line)
        assert sample is not None, "every part of the pattern is optional"
        series, name, before, bound, after, value = sample.groups(b"")
        if (part := parser.parts.get(name)) is None:
            return
        if len(line) > MAX_LINE_BYTES:
            limit = f"{MAX_LINE_BYTES >> 10} KiB"
            raise SourceError("TooLarge", f"serves a {name.decode()} line of over {limit}, so give it fewer labels")
        self._sampled |= part != "created"  # Counters have this series too.
        try:
            # A line that ends in a timestamp or an exemplar finds its series in the cache only now.
            role = self._table.roles.get(series)
            if role is None:
                role = self._role(part, before + after, bound)
                if part != "created" or role is not _UNMATCHED:
                    ROLE_CACHE.remember(self._table, series, role)
                if part == "bucket" and bound and "le" not in parser.matchers:
                    start, end = sample.span("bound")
                    self._last_bucket = series[:start], series[end:], role is not _UNMATCHED
            if role is not _UNMATCHED:
                self._tally.add(role, float(value))
        except ValueError as error:
            problem = f"serves a {name.decode()} line that is not in the Prometheus format"
            raise SourceError("Malformed", problem) from error

    def _role(self, part: str, label_text: bytes, bound: bytes) -> SeriesRole:
        parser = self._parser
        if parser.wanted_labels and label_text != self._last_label_text:
            self._last_label_text, self._last_labels = label_text, parse_labels(label_text, parser.wanted_labels)
        labels = self._last_labels | {"le": bound.decode()} if bound else self._last_labels
        if parser.matchers and not parser.matches(labels):
            return _UNMATCHED
        return series_role(parser.metric, part, labels)
