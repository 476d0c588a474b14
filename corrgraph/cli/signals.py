"""What happens on Ctrl-C, `kill` or a closed terminal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_STOPS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def handling_stops(handler: Any) -> Iterator[None]:
    """Give these signals to `handler` within the block. One that is ignored, as under nohup, stays so."""
    heeded = [stop for stop in _STOPS if signal.getsignal(stop) != signal.SIG_IGN]
    before = {stop: signal.signal(stop, handler) for stop in heeded}
    try:
        yield
    finally:
        for stop, earlier in before.items():
            signal.signal(stop, earlier)
