"""The four programs: how each starts, what it is asked, and the monitor that its owner would write."""

from dataclasses import dataclass, field
from typing import Literal

from tools.cluster.local import HUB_ADDRESS
from tools.harness.client import Object


@dataclass(frozen=True)
class Program:
    name: str
    script: str
    """Starts it, in the folder that holds apps/ and their libraries."""
    metric: Object
    change: Literal["rollout", "scale-up"]
    """What happens to it while it is left alone."""
    request: str | None = None
    """A port and path, in which `{size}` is about 100. A queue's worker has none."""
    container: Object = field(default_factory=dict)


PROGRAMS = [
    Program(
        "dramatiq",
        f"""
        # By default an idle worker polls only once a second, and so gets no message in many windows.
        export REDIS_HOST={HUB_ADDRESS} dramatiq_worker_timeout=250
        exec python3 -m dramatiq tasks --processes=1 --threads=2
        """,
        {"name": "dramatiq_message_duration_milliseconds", "port": 9191},
        "rollout",
    ),
    Program(
        "gunicorn",
        "PROMETHEUS_MULTIPROC_DIR=$(mktemp -d) exec python3 -m gunicorn highlighter:app --workers=2 --bind=:8080",
        {"name": "flask_http_request_duration_seconds", "port": 8080},
        "rollout",
        "8080/highlight?size={size}",
    ),
    Program(
        "node",
        "exec node renderer.js",
        # The name has no unit, but the page says `# UNIT http_server_duration ms`.
        {"name": "http_server_duration", "port": 9464},
        "scale-up",
        "8080/render?size={size}",
    ),
    Program(
        "solr",
        """
        mkdir /tmp/books && touch /tmp/books/core.properties
        cp -r "$SOLR/server/solr/configsets/_default/conf" /tmp/books
        export SOLR_LOGS_DIR=/tmp/logs SOLR_PID_DIR=/tmp SOLR_HOST_BIND=0.0.0.0
        # For minutes, the optimising compiler would use more CPU than all the programs' work together.
        export SOLR_OPTS=-XX:TieredStopAtLevel=1
        exec "$SOLR/bin/solr" start --foreground --user-managed --solr-home /tmp
        """,
        {"name": "solr_core_requests_times_milliseconds", "port": 8983, "path": "/solr/admin/metrics"},
        "scale-up",
        "8983/solr/books/select?q={{!cache=false}}text_t:(*ear*+*ion*+senator~2)&rows={size}"
        "&facet=true&facet.field=text_t",
        {"lifecycle": {"postStart": {"exec": {"command": ["python3", "fill_index.py"]}}}},
    ),
]
