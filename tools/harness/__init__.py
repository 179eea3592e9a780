"""Real Kubernetes parts for the tests, the benchmarks and the demo."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
CHART = ROOT / "charts/nodecpu"
