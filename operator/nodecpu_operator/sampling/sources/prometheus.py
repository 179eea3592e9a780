"""Reads the metric from Prometheus, in one query a window however many pods there are."""

import ssl
from collections.abc import Collection, Mapping
from typing import Any, Generic, TypeVar

import aiohttp
import msgspec
from yarl import URL

from nodecpu_core import units
from nodecpu_core.monitor import Metric
from nodecpu_core.units import TimeUnit
from nodecpu_operator.sampling.sources import promql
from nodecpu_operator.sampling.sources.fetch import Fetcher, StatusError
from nodecpu_operator.sampling.sources.prometheus_reply import Series, readings
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, family_name, missing_metric
from nodecpu_operator.settings import Settings
from nodecpu_operator.variance.share import Share

_Data = TypeVar("_Data")


class _Reply(msgspec.Struct, Generic[_Data]):
    data: _Data


class _Vector(msgspec.Struct):
    result: list[Series]


class _Metadata(msgspec.Struct):
    unit: str = ""
    help: str = ""


class _Failure(msgspec.Struct):
    error: str


class Prometheus:
    """Only the operator's own flags say where it is."""

    def __init__(self, settings: Settings, fetcher: Fetcher) -> None:
        self._settings = settings
        self._fetcher = fetcher
        self._tls = ssl.create_default_context(cafile=settings.prometheus_ca_file) if settings.prometheus_url else None

    async def read(
        self,
        share: Share,
        seconds: float,
        namespace: str,
        metric: Metric,
        pods: Collection[str],
        stated_unit: TimeUnit | None = None,
    ) -> Mapping[str, Reading | SourceError]:
        """Raises SourceError where the trouble is not with any one pod."""
        confined = self._settings.prometheus_namespace_label, namespace
        found = readings(metric, await self._query(share, seconds, promql.totals_query(metric, confined)), stated_unit)
        if not found:
            raise await self._explain_nothing(share, seconds, metric, confined)
        absent = SourceError(
            "NoMatchingSeries",
            f"has no {family_name(metric)} in Prometheus with its name in the label {metric.pod_label or 'pod'}; "
            "have Prometheus scrape it, or set metric.podLabel",
        )
        return {pod: found.get(pod, absent) for pod in pods}

    async def stated_unit(self, share: Share, seconds: float, metric: Metric) -> TimeUnit | None:
        """The unit on the targets' pages. Metadata have no namespace, so all who serve this name must agree."""
        name = family_name(metric)
        # A counter that was scraped as OpenMetrics is listed without its ending.
        for listed in dict.fromkeys([name, name.removesuffix("_total")]):
            try:
                reply = await self._ask(
                    share, seconds, "metadata", _Reply[dict[str, list[_Metadata]]], params={"metric": listed}
                )
            except SourceError:
                return None  # Not every server that answers PromQL keeps metadata.
            if stated := {units.from_metadata(each.unit, each.help) for each in reply.data.get(listed, [])}:
                return stated.pop() if len(stated) == 1 else None
        return None

    async def _explain_nothing(
        self, share: Share, seconds: float, metric: Metric, confined: promql.Matcher
    ) -> SourceError:
        listed = await self._query(share, seconds, promql.names_query(metric, confined))
        found = {each.metric.get("__name__", "") for each in listed}
        if found & {family_name(metric), f"{family_name(metric)}_sum"}:
            return SourceError("NoMatchingSeries", "Prometheus has no series of it that matches metric.matchLabels")
        problem = missing_metric(metric, (name.removesuffix("_sum") for name in found))
        return SourceError(problem.reason, f"Prometheus, where {confined[0]} is {confined[1]}, {problem}")

    async def _query(self, share: Share, seconds: float, query: str) -> list[Series]:
        form = {"query": query, "timeout": f"{seconds:g}"}
        return (await self._ask(share, seconds, "query", _Reply[_Vector], data=form)).data.result

    async def _ask(self, share: Share, seconds: float, path: str, shape: type[_Data], **request: Any) -> _Data:
        if self._settings.prometheus_url is None:
            fix = "ask the cluster's admin to set the Helm value prometheus.url, or use source: Pods"
            raise SourceError("PrometheusNotConfigured", f"The operator knows no Prometheus; {fix}")
        url = URL(str(self._settings.prometheus_url)) / "api/v1" / path
        reply = bytearray()
        try:
            request |= {"ssl": self._tls, "headers": self._login()}
            await self._fetcher.fetch("prometheus", url, share, seconds, reply.extend, **request)
            return msgspec.json.decode(reply, type=shape)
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
