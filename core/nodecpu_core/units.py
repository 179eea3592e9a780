"""The unit of a metric that times something: from its name, from what its page says, or from its figures. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

TimeUnit = Literal["hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"]

SECONDS_IN: dict[TimeUnit, float] = {
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
    "nanoseconds": 1e-9,
}
# For each unit, the words that can mean nothing else, and those that can: `us` is also a region.
_SPELLINGS: dict[TimeUnit, tuple[str, str]] = {
    "hours": ("", "hours h"),
    "minutes": ("", "minutes"),
    "seconds": ("seconds secs", "second sec s"),
    "milliseconds": ("milliseconds millisecond millis msec msecs", "ms"),
    "microseconds": ("microseconds microsecond micros usec usecs", "us \u00b5s \u03bcs"),
    "nanoseconds": ("nanoseconds nanosecond nanos nsec nsecs", "ns"),
}
_CLEAR_WORDS = {word: unit for unit, (clear, _) in _SPELLINGS.items() for word in clear.split()}
_ALL_WORDS = {word: unit for unit, spellings in _SPELLINGS.items() for word in " ".join(spellings).split()}
_TIME_WORDS = frozenset({"duration", "latency", "time", "runtime", "elapsed"})
_TYPE_WORDS = frozenset({"total", "sum", "histogram", "hist", "summary", "distribution"})
# Digits stay in their word, so that `s3_ms` has a unit and `k8s` has none. `DBMs` is two words.
_NAME_WORD = re.compile("[A-Z]?[a-z][a-z0-9]*|[A-Z][A-Z0-9]*(?![a-z])|[0-9][a-z0-9]*")
# Neither "per second", "in the last 60 seconds" nor "in us-east" gives a unit.
_HELP_UNIT = re.compile(
    rf"""\b(?:in|unit:)\s(ms|{"|".join(_CLEAR_WORDS)})(?![\w/-])
    | \b(?:in|unit:)\s(\w+)(?=[.,;)]|$)
    | [(\[](\w\w+)[)\]]
    | (?:^|\b(?:total|of)\s)(\w+)\s(?:spent|taken)""",
    re.VERBOSE,
)


@lru_cache(maxsize=1024)
def from_name(name: str) -> TimeUnit | None:
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    while words and words[-1] in _TYPE_WORDS:
        words.pop()
    found = None
    # The first word names the program, as in ms_orders_duration.
    for index in range(len(words) - 1, 0, -1):
        previous, word = words[index - 1 : index + 1]
        if previous in ("per", "by") or (previous.isdigit() and word not in _CLEAR_WORDS):
            continue
        if word in _CLEAR_WORDS:  # It outranks a doubtful word after it, as in job_seconds_us.
            return _CLEAR_WORDS[word]
        if index == len(words) - 1 or (word == "ms" and previous in _TIME_WORDS):
            found = found or _ALL_WORDS.get(word)
    return found


@lru_cache(maxsize=1024)
def from_metadata(unit_line: str, help_text: str) -> TimeUnit | None:
    """From the text of the metric's `# UNIT` line, or else of its `# HELP` line if that names one unit only."""
    if unit := _ALL_WORDS.get(unit_line.strip().lower()):
        return unit
    words = ("".join(groups) for groups in _HELP_UNIT.findall(help_text.lower()))
    named = {_ALL_WORDS[word] for word in words if word in _ALL_WORDS}
    return named.pop() if len(named) == 1 else None


@dataclass(frozen=True, slots=True)
class Figures:
    """What was seen of a metric. `mean`, `bounds` and `busy` are in its own unit."""

    mean: float
    bounds: Sequence[float] = ()
    """The finite bucket bounds that its author chose, in rising order."""
    busy: float | None = None
    """The growth of one pod's sum in a second."""
    wanted_cores: float | None = None
    """The CPU that one pod used or waited for meanwhile."""


_COMMON_UNITS: tuple[TimeUnit, ...] = ("seconds", "milliseconds", "microseconds", "nanoseconds")
# Some real program shows each sign below, so one sign never rules a unit out.
_SIGNS_TO_RULE_OUT = 2
_BUSY_CORES = 0.1
_IDLE_CORES = 0.02  # what a runtime can use by itself


def from_figures(figures: Figures) -> TimeUnit | None:
    """The unit in which the figures are ordinary, provided that they are far-fetched in every other."""
    (fewest, best), (next_fewest, _), *_ = sorted((len(signs_against(unit, figures)), unit) for unit in _COMMON_UNITS)
    return best if fewest < _SIGNS_TO_RULE_OUT <= next_fewest - fewest else None


def ruled_out(unit: TimeUnit, figures: Figures) -> bool:
    return len(signs_against(unit, figures)) >= _SIGNS_TO_RULE_OUT


def signs_against(unit: TimeUnit, figures: Figures) -> list[str]:
    """What would be odd about the figures if they were in this unit."""
    signs = _too_long(SECONDS_IN[unit], figures)
    if unit != "seconds":  # No longer unit is in common use, so short times say nothing against seconds.
        signs |= _too_short(SECONDS_IN[unit], figures)
    return [sign for sign, seen in signs.items() if seen]


def _too_long(seconds: float, figures: Figures) -> dict[str, bool]:
    mean, at_once, cores = figures.mean * seconds, (figures.busy or 0) * seconds, figures.wanted_cores or 0
    bounds = [bound * seconds for bound in figures.bounds if bound > 0]
    coarse = bool(bounds) and bounds[0] > 0.2 and bounds[-1] > 3600
    # A few milliseconds, recorded in a library's default buckets, look like a crowd of slow messages that use no CPU.
    idle_crowd = bool(bounds) and not coarse and at_once > 8 and 0 < cores < at_once / 300
    return {
        "a message takes over an hour": mean > 3600,
        "a message takes over a day": mean > 86_400,
        "the buckets run from a large part of a second to hours": coarse,
        "a pod has a crowd of messages in hand": at_once > 100 or idle_crowd,
        "a pod has over 50,000 messages in hand": at_once > 50_000,
        "a thousandth of their time is just their CPU time": at_once > 100 and 500 * cores < at_once < 1500 * cores,
    }


def _too_short(seconds: float, figures: Figures) -> dict[str, bool]:
    mean, cores = figures.mean * seconds, figures.wanted_cores or 0
    at_once = cores if figures.busy is None else figures.busy * seconds
    bounds = [bound * seconds for bound in figures.bounds if bound > 0]
    # Buckets that the messages overflow are a library's defaults, which say nothing of this metric.
    chosen = bool(bounds) and mean <= bounds[-1]
    return {
        "a message takes under a millisecond": mean < 1e-3,
        "a message takes under 10 microseconds": mean < 1e-5,
        "the first bucket ends below 0.1 ms": chosen and bounds[0] < 0.99e-4,
        "the last bucket ends below 0.2 s": chosen and bounds[-1] < 0.2,
        "the messages explain under a tenth of the CPU time": cores >= _IDLE_CORES and at_once < cores / 10,
        "the messages explain none of a busy pod's CPU time": cores >= _BUSY_CORES and at_once < cores / 300,
    }
