"""The operator, as the benchmark `largest` starts it. Histories take over an hour to fill, so it can skip that hour.

After SIGUSR1, each target's next window goes into its detector and its recording 70 more times. Every figure gets the
noise that real ones have, or the recordings would compress far better than users' do.
"""

import random
import signal

from msgspec.structs import replace

from nodecpu_core.window import Window
from nodecpu_operator.main import main
from nodecpu_operator.sampling.collector import Collected
from nodecpu_operator.sampling.snapshots import decimals_for, short
from nodecpu_operator.targets.target import Target
from tools.harness.processes import announce

AGED_LINE = "histories are full"
WINDOWS = 70
# As many as a recording compresses together, so that repeating them saves it no memory.
DISTINCT = 10

_noise = random.Random(1)
_seen: set[str] = set()
_young: set[str] = set()
_real_lines = Target._lines


def _earlier(window: Window, windows_ago: int, seconds: int) -> Window:
    def about(value: float | None, deviation: float = 0.02) -> float:
        return short((value or 0) * _noise.gauss(1, deviation))

    load, used = _noise.gauss(1, 0.1), window.cpu_seconds or 0
    digits = decimals_for(used * load)
    return replace(
        window,
        time=window.time - windows_ago * seconds,
        seconds=round(about(seconds, 0.001), 2),
        age_seconds=window.age_seconds + (WINDOWS - windows_ago) * seconds,
        count=float(round(window.count * load)),
        sum_seconds=about(window.sum_seconds * load),
        variability=round(about(0.4, 0.1), 3),
        cpu_seconds=round(about(used * load), digits),
        throttled_seconds=round(about(used * 0.002, 0.2), digits),
        wait_seconds=round(about(used * 0.004, 0.2), digits),
        speed=about(window.speed, 0.005),
        peak_speed=about(window.peak_speed, 0.005),
    )


def _lines_after_aging(self: Target, collected: Collected, now: float) -> list[Window]:
    windows = _real_lines(self, collected, now)
    _seen.add(self.key)
    if windows and self.key in _young:
        noisy = [[_earlier(window, ago, self._window_seconds) for window in windows] for ago in range(DISTINCT, 0, -1)]
        for earlier in noisy * (WINDOWS // DISTINCT):
            self.recording.add(earlier)
            self.detector.observe(earlier)
        _young.remove(self.key)
        if not _young:
            announce(AGED_LINE)
    return windows


if __name__ == "__main__":
    Target._lines = _lines_after_aging  # type: ignore[method-assign]
    signal.signal(signal.SIGUSR1, lambda *_: _young.update(_seen))
    main()
