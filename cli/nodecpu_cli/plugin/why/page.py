"""An explanation as one HTML page that loads nothing else."""

from collections.abc import Iterator
from datetime import UTC, datetime
from html import escape

from nodecpu_cli.plugin.why.charts import draw
from nodecpu_cli.plugin.why.explanation import Explanation
from nodecpu_cli.plugin.why.text import headlines, rows
from nodecpu_core.recording import read_windows

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 66rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { font-size: 1.5rem; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
svg { width: 100%; height: auto; }
table { border-collapse: collapse; width: 100%; }
th { font-size: .75rem; color: #5a6675; text-align: left; }
th, td { padding: .25rem .6rem; border-bottom: 1px solid #e1e5ea; white-space: nowrap; }
td:nth-child(5) { color: #1f77b4; font: .8rem monospace; letter-spacing: -.5px; }
pre { background: #f3f5f8; padding: .8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
div { overflow-x: auto; }
small { color: #5a6675; }
</style>"""


def as_page(found: Explanation, recording: bytes) -> str:
    return "\n".join([_HEAD, *_body(found, recording), "</html>\n"])


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _body(found: Explanation, recording: bytes) -> Iterator[str]:
    title, *sentences = headlines(found)
    yield _element("title", title)
    yield _element("h1", title)
    yield _element("small", f"Namespace {found.namespace}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC")
    yield from (_element("p", sentence) for sentence in sentences)
    windows = (window for _, window in read_windows(recording.decode().splitlines()))
    for name, svg in draw(found.replicas, windows).items():
        yield _element("h2", name) + svg
    heading, *lines = rows(found, found.replicas)
    yield _element("h2", "Replicas") + "<div><table><tr>" + "".join(_element("th", cell) for cell in heading)
    yield from ("<tr>" + "".join(_element("td", cell) for cell in line) for line in lines)
    yield "</table></div>"
    yield from (_element("p", f"{each.name}: {each.evidence}") for each in found.replicas if each.evidence)
    if fix := found.fix:
        yield _element("h2", "Fix")
        yield from (_element("p", sentence) for sentence in (fix.summary, *(fix.warnings or [])))
        yield from (_element("pre", code) for code in (fix.command, fix.patch and fix.patch_yaml) if code)
    if found.advice:
        yield _element("h2", "What to do") + _element("p", found.advice)
    if found.suggested_monitor:
        yield _element("h2", "A monitor that would measure the spread") + _element("pre", found.monitor_yaml)
