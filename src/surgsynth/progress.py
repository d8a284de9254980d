"""Progress bars, and thread pools that hold only a few results at a time."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger("surgsynth")


def start_logging(file: Path | None = None) -> None:
    """Messages go to the terminal. The file also gets details and libraries' warnings."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.INFO)
    log.handlers, log.propagate = [terminal], False
    log.setLevel(logging.DEBUG)
    logging.captureWarnings(True)
    if file:
        handler = logging.FileHandler(file, encoding="utf-8", errors="replace")
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        log.addHandler(handler)
        logging.getLogger("py.warnings").addHandler(handler)


@dataclass
class Work:
    """The time that this process spent in its loops, which is the part that grows with the job."""

    seconds: float = 0


WORK = Work()


def progress(
    items: Iterable[T], title: str, total: int | None = None, is_timed: bool = True
) -> Iterator[T]:
    started, before = time.perf_counter(), WORK.seconds
    interval = 0.2 if sys.stderr.isatty() else 60
    # Work that ends at once needs no bar.
    delay = max(2, interval)
    with tqdm(items, title, total, mininterval=interval, maxinterval=60, delay=delay) as bar:
        yield from bar
        log.debug("%s", bar)
    if is_timed:  # Not added to, so that a loop within this one counts once.
        WORK.seconds = before + time.perf_counter() - started


def in_threads(
    function: Callable[[T], R], items: Iterable[T], threads: int, ahead: int = 0
) -> Iterator[R]:
    """An ordered `map` that works a bounded number of items ahead of its reader."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > (ahead or 2 * threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
