"""The operator's own health, as Prometheus metrics."""

from prometheus_client import Counter, Gauge

LEADER = Gauge("nodecpu_operator_leader", "Whether this replica is the one that writes.")
LABEL_BACKLOG = Gauge("nodecpu_operator_label_backlog", "Nodes whose labels or profile status wait to be written.")
MISSED_WINDOWS = Counter("nodecpu_operator_missed_windows", "Monitor windows skipped because the last one ran late.")
API_REQUESTS = Counter("nodecpu_operator_api_requests", "Requests to the API server, but watches.", ["method", "code"])
SCRAPES = Counter("nodecpu_operator_scrapes", "Requests to pods, agents and Prometheus.", ["target", "result"])


def count_api_request(method: str, code: str) -> None:
    API_REQUESTS.labels(method, code).inc()
