"""Reads the metric from Prometheus, in one query a window however many pods there are."""

import json
import ssl
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from nodecpu_core.monitor import Metric
from nodecpu_operator.settings import Settings
from nodecpu_operator.variance.share import Share
from nodecpu_operator.variance.sources.fetch import Fetcher, StatusError
from nodecpu_operator.variance.sources.reading import Reading, SourceError, Tally, family_name, missing_metric

_PART = "nodecpu_part"
# The labels that tell two scrapes of one pod apart.
_TARGET = ("job", "instance", "service", "endpoint", "prometheus", "prometheus_replica")


class _Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str]


class _Data(msgspec.Struct):
    result: list[_Series]


class _Reply(msgspec.Struct):
    data: _Data


class _Failure(msgspec.Struct):
    error: str


def _selector(name: str, matchers: Collection[tuple[str, str]]) -> str:
    # JSON's escapes are a subset of PromQL's. The API server has checked that label names are plain words.
    terms = (f"{label}={json.dumps(value, ensure_ascii=False)}" for label, value in [("__name__", name), *matchers])
    return f"{{{','.join(terms)}}}"


def build_query(metric: Metric, namespace: tuple[str, str]) -> str:
    """Raw totals and their sample times, by pod and scrape target. `namespace` is a matcher that always applies."""
    matchers = [namespace, *(metric.match_labels or {}).items()]
    count, total, bucket = (_selector(f"{family_name(metric)}_{end}", matchers) for end in ("count", "sum", "bucket"))

    def by(*labels: str) -> str:
        return f"by ({','.join(dict.fromkeys([metric.pod_label or 'pod', *_TARGET, *labels]))})"

    parts = {
        "count": f"sum {by(*metric.group_by or [])} ({count})",
        "sum": f"sum {by(*metric.group_by or [])} ({total})",
        "bucket": f"sum {by('le')} ({bucket})",
        "time": f"max {by()} (timestamp({count}))",
    }
    return " or ".join(f'label_replace({query},"{_PART}","{part}","","")' for part, query in parts.items())


class Prometheus:
    """Only the operator's own flags say where it is."""

    def __init__(self, settings: Settings, fetcher: Fetcher) -> None:
        self._settings = settings
        self._fetcher = fetcher
        self._tls = ssl.create_default_context(cafile=settings.prometheus_ca_file) if settings.prometheus_url else None

    async def read(
        self, share: Share, seconds: float, namespace: str, metric: Metric, pods: Collection[str]
    ) -> Mapping[str, Reading | SourceError]:
        """Raises SourceError where the trouble is not with any one pod."""
        confined = self._settings.prometheus_namespace_label, namespace
        found = await self._query(share, seconds, build_query(metric, confined))
        if not found:
            raise await self._explain_nothing(share, seconds, metric, confined)
        pod_label = metric.pod_label or "pod"
        by_pod: defaultdict[str, defaultdict[str, list[_Series]]] = defaultdict(lambda: defaultdict(list))
        for series in found:
            target = "/".join(series.metric.get(label, "") for label in _TARGET)
            by_pod[series.metric.get(pod_label, "").rpartition("@")[2]][target].append(series)
        absent = SourceError(
            "NoMatchingSeries",
            f"has no {family_name(metric)} in Prometheus with its name in the label {pod_label}; "
            "have Prometheus scrape it, or set metric.podLabel",
        )
        return {pod: _reading(metric, by_pod[pod]) if pod in by_pod else absent for pod in pods}

    async def _explain_nothing(
        self, share: Share, seconds: float, metric: Metric, confined: tuple[str, str]
    ) -> SourceError:
        query = f'count by (__name__) ({{__name__=~".+_sum",{confined[0]}={json.dumps(confined[1])}}})'
        found = {each.metric["__name__"].removesuffix("_sum") for each in await self._query(share, seconds, query)}
        if family_name(metric) in found:
            return SourceError("NoMatchingSeries", "Prometheus has no series of it that matches metric.matchLabels")
        problem = missing_metric(metric, found)
        return SourceError(problem.reason, f"Prometheus, where {confined[0]} is {confined[1]}, {problem}")

    async def _query(self, share: Share, seconds: float, query: str) -> list[_Series]:
        if self._settings.prometheus_url is None:
            fix = "ask the cluster's admin to set the Helm value prometheus.url, or use source: Pods"
            raise SourceError("PrometheusNotConfigured", f"The operator knows no Prometheus; {fix}")
        url = URL(str(self._settings.prometheus_url)) / "api/v1/query"
        reply = bytearray()
        request: dict[str, Any] = {"data": {"query": query, "timeout": f"{seconds:g}"}, "ssl": self._tls}
        try:
            await self._fetcher.fetch("prometheus", url, share, seconds, reply.extend, headers=self._login(), **request)
            return msgspec.json.decode(reply, type=_Reply).data.result
        except StatusError as error:
            raise SourceError("PrometheusError", f"Prometheus {error}: {_complaint(error.body)}") from error
        except SourceError as error:
            raise SourceError(f"Prometheus{error.reason}", f"Prometheus {error}; check prometheus.url") from error
        except msgspec.DecodeError as error:
            raise SourceError("PrometheusError", "The reply is not Prometheus's; check prometheus.url") from error
        except OSError as error:
            raise SourceError("PrometheusError", f"Cannot read the credentials for Prometheus: {error}") from error

    def _login(self) -> dict[str, str]:
        """Read for each query, because Secrets rotate."""
        settings = self._settings
        if settings.prometheus_token_file:
            return {"Authorization": f"Bearer {settings.prometheus_token_file.read_text().strip()}"}
        if settings.prometheus_username and settings.prometheus_password_file:
            password = settings.prometheus_password_file.read_text().rstrip("\r\n")
            return {"Authorization": aiohttp.encode_basic_auth(settings.prometheus_username, password)}
        return {}


def _complaint(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Failure).error[:300]
    except msgspec.DecodeError:
        return "check the address and credentials in the Helm values"


def _reading(metric: Metric, targets: Mapping[str, list[_Series]]) -> Reading | SourceError:
    """A pod that is scraped twice counts once: the same target is taken for as long as it is there."""
    target, tally, at = min(targets), Tally(metric), 0.0
    try:
        for series in targets[target]:
            if series.metric[_PART] == "time":
                at = float(series.value[1])
            else:
                tally.add(series.metric[_PART], series.metric, float(series.value[1]))
        return tally.reading(at, target)
    except SourceError as error:
        return error
    except ValueError:
        return SourceError("Malformed", "has a bucket whose le label is not a number")
