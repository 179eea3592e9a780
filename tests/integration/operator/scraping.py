"""One page, fetched and parsed as the operator does it."""

from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.sources.exposition import MetricParser
from nodecpu_operator.sampling.sources.reading import SourceError


async def read_page(fetcher, metric, host="127.0.0.1"):
    page = MetricParser(metric).new_page()
    try:
        at = await fetcher.fetch("pod", host, metric.port, metric.path, CpuAllowance(), 10, page.feed)
        page.finish()
        return page.reading(at, host)
    except SourceError as error:
        return error
