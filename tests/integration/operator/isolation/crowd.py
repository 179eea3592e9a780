"""Many pods that are cheap to make and to answer for, so that the test's own work holds up nobody."""

import functools
import itertools
from collections import Counter
from ipaddress import IPv4Address

from aiohttp import web

from tools.generators.pods import plan_workload, pod_object
from tools.generators.stored_pods import store_pods
from tools.harness.background_server import BackgroundServer
from tools.harness.simulated_fleet import METRIC

TENANT = "tenant"
_NODES = 10


def page_of(label_sets):
    """Gives a pod's page at its nth scrape. Between two scrapes, each series counts 100 messages of 4 ms."""
    series = "".join(f"{METRIC}_sum{{{labels}}} SUM\n{METRIC}_count{{{labels}}} COUNT\n" for labels in label_sets)
    template = f"# TYPE {METRIC} summary\n{series}".encode()

    @functools.lru_cache(maxsize=16)
    def page(scrape):
        return template.replace(b"SUM", b"%.1f" % (0.4 * scrape)).replace(b"COUNT", b"%d" % (100 * scrape))

    return page


class Crowd(BackgroundServer):
    """All of its pods serve `page`."""

    def __init__(self, plane, fleet):
        self._plane = plane
        self._nodes = itertools.cycle([fleet.add_node(f"crowded-{number}").name for number in range(_NODES)])
        self._addresses = (str(IPv4Address(number)) for number in itertools.count(int(IPv4Address("127.8.0.1"))))
        self.page = page_of(['queue="orders"'])
        self.scrapes = Counter()

    async def handle(self, request):
        address = request.transport.get_extra_info("sockname")[0]
        self.scrapes[address] += 1
        return web.Response(body=self.page(self.scrapes[address]), content_type="text/plain")

    def add(self, app, count, namespace=TENANT, **options):
        places = [(next(self._nodes), next(self._addresses)) for _ in range(count)]
        plans = plan_workload(namespace, app, places)
        store_pods(self._plane, (pod_object(plan, self.port) for plan in plans), **options)
        return plans
