import zlib

from nodecpu_core.recording import read_windows
from nodecpu_core.window import Window
from nodecpu_operator.variance.history import History


def test_it_holds_the_latest_windows_whole_and_in_order():
    common = {"workload": "w", "pod": "p", "revision": "r", "node": "n", "seconds": 1, "age_seconds": 0}
    windows = [Window(**common, time=number, count=number, sum_seconds=0.5) for number in range(83)]
    history = History()
    for window in windows:
        history.add([window])
    lines = b"".join(map(zlib.decompress, history.compressed())).decode().splitlines()
    assert [window for _, window in read_windows(lines)] == windows[20:]
