"""A Flask service for gunicorn. The exporter times each request, and adds up the worker processes' figures."""

import argparse
import inspect

from flask import Flask, request
from prometheus_flask_exporter.multiprocess import GunicornInternalPrometheusMetrics
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

SOURCE = inspect.getsource(argparse.HelpFormatter)

app = Flask(__name__)
GunicornInternalPrometheusMetrics(app)


@app.get("/highlight")
def highlighted() -> str:
    return highlight(SOURCE[: 40 * int(request.args["size"])], PythonLexer(), HtmlFormatter())
