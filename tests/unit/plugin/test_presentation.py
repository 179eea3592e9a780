from html.parser import HTMLParser

import msgspec
import pytest

from nodecpu_cli.main import kubectl_style
from nodecpu_cli.plugin.why.explanation import Explanation, ReplicaFigures
from nodecpu_cli.plugin.why.fix import Fix
from nodecpu_cli.plugin.why.page import as_page
from nodecpu_cli.plugin.why.text import as_text
from nodecpu_core.verdict import MonitorStatus
from nodecpu_core.window import Window

HOSTILE = '</svg><script src="//x">$a_$</script>'


def explained(replicas, name="pod"):
    listed = [
        ReplicaFigures(
            name=f"{name}-{n}", node=name, cpu_class=name, node_speed=1000, mean_seconds=1 + n, evidence=name
        )
        for n in range(replicas)
    ]
    status, fix = MonitorStatus(summary=name), Fix(summary=name, command=name, patch={name: name}, warnings=[name])
    return Explanation(workload=name, namespace=name, monitor=name, status=status, replicas=listed, fix=fix)


def test_the_page_keeps_every_name_as_text_and_loads_nothing():
    common = {"workload": "w", "revision": "r", "node": "n", "seconds": 60, "age_seconds": 0, "count": 1}
    windows = [Window(**common, pod=f"{HOSTILE}-0", time=1.8e9 + 60 * n, sum_seconds=1) for n in range(3)]
    tags, texts, links = set(), [], []

    class Reader(HTMLParser):
        handle_data = staticmethod(texts.append)

        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for name, value in attributes if name.endswith(("src", "href")))

    Reader().feed(as_page(explained(2, HOSTILE), msgspec.json.Encoder().encode_lines(windows)))
    assert "svg" in tags and "script" not in tags
    assert texts.count(f"{HOSTILE}-0 ({HOSTILE})") == 2
    assert all(link.startswith("#") for link in links)


def test_a_large_workload_shows_its_extremes_unless_wide():
    short, wide = (as_text(explained(2000), [], wide=wide) for wide in (False, True))
    assert len(short.splitlines()) < 80 < 2000 < len(wide.splitlines())
    assert "pod-0 " in short and "pod-1999 " in short


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-n top why x", "why -n top x"),
        ("-A --context=c top -o=json -l=a=b", "top -A --context=c -o json -l a=b"),
        ("--help", "--help"),
    ],
)
def test_kubectls_spellings(typed, meant):
    assert kubectl_style(typed.split()) == meant.split()
