"""Reads the metric from the pods themselves."""

import asyncio
import contextlib
from typing import Any

from yarl import URL

from nodecpu_core.kube.pods import Pod
from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources.exposition import Exposition, Lines
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.reading import Reading, SourceError
from nodecpu_operator.variance.share import Share

_ACCEPT = {"Accept": "text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.5,*/*;q=0.1"}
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


def metrics_url(pod: Pod, port: int | str | None, path: str) -> URL:
    """The host is always the pod's own address, whatever the port and path hold."""
    if pod.spec.host_network:
        why = "uses hostNetwork, so its address is the node's and is never scraped"
        raise SourceError("HostNetwork", f"{why}; {_USE_PROMETHEUS}")
    if not pod.status.pod_ip:
        raise SourceError("Unreachable", "has no IP address yet")
    number, _ = pod.find_port(port)
    if number is None:
        declared = [each.name or str(each.container_port) for part in pod.all_containers() for each in part.ports]
        fix = f"set metric.port to a number, or to one of: {', '.join(declared) or '(it declares none)'}"
        raise SourceError("PortNotFound", f"has no port named {port}; {fix}")
    path, _, query = path.partition("?")
    return URL.build(scheme="http", host=pod.status.pod_ip, port=number, path=path, query_string=query)


async def scrape(fetcher: Fetcher, share: Share, seconds: float, pod: Pod, metric: Metric) -> Reading | SourceError:
    exposition = Exposition(metric)
    try:
        url = metrics_url(pod, metric.port, metric.path)
        try:
            at = await fetcher.fetch("pod", url, share, seconds, exposition.feed, headers=_ACCEPT)
        except SourceError as error:
            if error.reason not in _FIXES:
                raise
            if pod.meshed:
                why = "it is in a service mesh, which may refuse the operator's plain HTTP"
                raise SourceError("Meshed", f"{error}; {why}, so {_USE_PROMETHEUS}") from error
            raise SourceError(error.reason, f"{error}; {_FIXES[error.reason]}") from error
        exposition.finish()
        return exposition.reading(at, url.authority)
    except SourceError as error:
        return SourceError(error.reason, str(error))  # Without the traceback, which holds on to the reply.


async def find_histograms(fetcher: Fetcher, share: Share, pod: Pod) -> list[dict[str, Any]]:
    """Try the ports that the pod declares, or names in the usual annotations."""
    path = pod.metadata.annotations.get("prometheus.io/path", "/metrics")
    ports: dict[int, int | str] = {}
    if (annotated := pod.metadata.annotations.get("prometheus.io/port", "")).isdecimal() and int(annotated) < 2**16:
        ports[int(annotated)] = int(annotated)
    for container in pod.all_containers():
        ports |= {
            each.container_port: each.name or each.container_port for each in container.ports if each.protocol == "TCP"
        }

    async def look(port: int | str) -> dict[str, Any]:
        lines = Lines()
        with contextlib.suppress(SourceError):
            url = metrics_url(pod, port, "/" + path.lstrip("/"))
            await fetcher.fetch("pod", url, share, _DISCOVERY_SECONDS, lines.feed, headers=_ACCEPT)
            lines.finish()
        return {"port": port, "path": "/" + path.lstrip("/"), "histograms": sorted(lines.histograms)}

    found = await asyncio.gather(*map(look, list(ports.values())[:_DISCOVERY_PORTS]))
    return [endpoint for endpoint in found if endpoint["histograms"]]
