"""Reads the metric from the pods themselves."""

import asyncio
import contextlib
from functools import lru_cache
from typing import Any

from nodecpu_core.monitor import Metric
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.runtime.pods.pod import PodLayout
from nodecpu_operator.sampling.sources.exposition import HistogramNames, MetricParser
from nodecpu_operator.sampling.sources.fetch import Fetcher, OutOfCpuError
from nodecpu_operator.sampling.sources.reading import Reading, SourceError

_USE_PROMETHEUS = "set source: Prometheus"
_FIXES = {
    "Unreachable": f"check metric.port, and let the operator through any NetworkPolicy or {_USE_PROMETHEUS}",
    "Timeout": f"let the operator through any NetworkPolicy, or {_USE_PROMETHEUS}",
    "BadStatus": f"check metric.path, or {_USE_PROMETHEUS} if it needs TLS or a login",
    "Malformed": f"check metric.port, or {_USE_PROMETHEUS} if it needs TLS",
    "TooLarge": f"serve fewer series, or {_USE_PROMETHEUS}",
}
_DISCOVERY_SECONDS = 2
_DISCOVERY_PORTS = 16
_MAX_MESSAGE = 1000
# Without the traceback, which holds on to the reply, and shared by the pods that fail alike.
_light_error = lru_cache(maxsize=256)(SourceError)


def _port_to_scrape(ip: str, layout: PodLayout, port: int | str | None) -> int:
    if layout.host_network:
        why = "uses hostNetwork, so its address is the node's and is never scraped"
        raise SourceError("HostNetwork", f"{why}; {_USE_PROMETHEUS}")
    if not ip:
        raise SourceError("Unreachable", "has no IP address yet")
    number, _ = layout.find_port(port)
    if number is None:
        declared = [each.name or str(each.number) for part in layout.containers for each in part.ports]
        fix = f"set metric.port to a number, or to one of: {', '.join(declared) or '(it declares none)'}"
        raise SourceError("PortNotFound", f"has no port named {port}; {fix}")
    return number


@lru_cache(maxsize=256)
def _shared_parser(namespace: str, metric_json: str) -> MetricParser:
    """A namespace's programs often share a framework, and with it a metric."""
    return MetricParser(Metric.model_validate_json(metric_json))


class Scraper:
    """For one monitor. The host is always the pod's own address, whatever the port and path hold."""

    def __init__(self, fetcher: Fetcher, cpu: CpuAllowance, namespace: str, metric: Metric, seconds: float) -> None:
        self._fetcher = fetcher
        self._cpu = cpu
        self._seconds = seconds
        self._parser = _shared_parser(namespace, metric.model_dump_json())
        self._metric = self._parser.metric

    async def scrape(self, ip: str, layout: PodLayout, *, explain: bool) -> Reading | SourceError:
        """Without `explain`, the message of a failure is not fit to be shown."""
        page = self._parser.new_page(list_histograms=explain)
        try:
            port = _port_to_scrape(ip, layout, self._metric.port)
            try:
                at = await self._fetcher.fetch("pod", ip, port, self._metric.path, self._cpu, self._seconds, page.feed)
            except SourceError as error:
                if error.reason not in _FIXES or isinstance(error, OutOfCpuError):
                    raise
                if layout.meshed and error.reason != "TooLarge":
                    why = "it is in a service mesh, which may refuse the operator's plain HTTP"
                    raise SourceError("Meshed", f"{error}; {why}, so {_USE_PROMETHEUS}") from error
                raise SourceError(error.reason, f"{error}; {_FIXES[error.reason]}") from error
            page.finish()
            return page.reading(at, ip)
        except SourceError as error:
            return _light_error(error.reason, str(error)[:_MAX_MESSAGE])


async def find_histograms(fetcher: Fetcher, ip: str, layout: PodLayout) -> list[dict[str, Any]]:
    """Try the ports that the pod declares, or names in the usual annotations."""
    path, cpu = "/" + layout.annotated_path.lstrip("/"), CpuAllowance()
    ports: dict[int, int | str] = {}
    if layout.annotated_port.isdecimal() and int(layout.annotated_port) < 2**16:
        ports[int(layout.annotated_port)] = int(layout.annotated_port)
    for container in layout.containers:
        ports |= {each.number: each.name or each.number for each in container.ports if each.is_tcp}

    async def try_port(port: int | str) -> dict[str, Any]:
        page = HistogramNames()
        with contextlib.suppress(SourceError):
            await fetcher.fetch("pod", ip, _port_to_scrape(ip, layout, port), path, cpu, _DISCOVERY_SECONDS, page.feed)
            page.finish()
        return {"port": port, "path": path, "histograms": sorted(page.histograms)}

    found = await asyncio.gather(*map(try_port, list(ports.values())[:_DISCOVERY_PORTS]))
    return [endpoint for endpoint in found if endpoint["histograms"]]
