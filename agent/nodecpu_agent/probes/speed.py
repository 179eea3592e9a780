"""Measures single-thread speed on ordinary work: compressing, matching, sorting and interpreting."""

import itertools
import platform
import random
import re
import sysconfig
import time
import zlib

_WORK_VERSION = "v1"  # change it with any change to the work or the scale
_SCALE_NANOSECONDS = 1e9  # a burst that takes a millisecond scores 1000
_PAGE_WORDS = 1000
_PAGES = 48
_PHRASE = re.compile(rb"\b[a-m]\w* \w*[n-z]\b")


def benchmark() -> str:
    """The work's version, and a digest of the interpreter and zlib builds that do the work."""
    tuning = sorted(re.findall(r"--(?:enable-optimizations|with-lto)", sysconfig.get_config_var("CONFIG_ARGS") or ""))
    build = (platform.python_version(), platform.python_compiler(), tuning, zlib.ZLIB_RUNTIME_VERSION)
    return f"{_WORK_VERSION}-{zlib.crc32(repr(build).encode()):08x}"


def _pages() -> list[bytes]:
    """Texts of equal difficulty. There are many because a branch predictor learns a single one by heart."""
    chance = random.Random(0)
    vocabulary = [bytes(chance.choices(b"etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(400)]
    words = chance.choices(vocabulary, [1 / rank for rank in range(1, 401)], k=_PAGE_WORDS)
    return [b" ".join(chance.sample(words, _PAGE_WORDS)) for _ in range(_PAGES)]


def _work(page: bytes) -> None:
    # A raw stream has no checksum, which some builds vectorise. A small window keeps the allocator out of it.
    packer = zlib.compressobj(level=6, wbits=-13, memLevel=5)
    packer.compress(page)
    packer.flush()
    _PHRASE.findall(page)
    tally: dict[int, int] = {}
    for word in sorted(page.split()):
        tally[word[0]] = tally.get(word[0], 0) + len(word)
    for byte in page[:2000]:
        if byte in tally and byte & 1:
            tally[byte] ^= byte


class SpeedProbe:
    def __init__(self) -> None:
        self.benchmark = benchmark()
        self._pages = itertools.cycle(_pages())

    def scores(self, bursts: int) -> list[float]:
        """The current CPU's score in each of some bursts, after one that fills the caches."""
        scores = []
        for page in itertools.islice(self._pages, 1 + bursts):
            start = time.thread_time_ns()
            _work(page)
            scores.append(_SCALE_NANOSECONDS / max(time.thread_time_ns() - start, 1))
        return scores[1:]
