"""Counting each account's open streams and sockets in this process, and the frames that those sockets bring."""

import threading
import time
import weakref
from collections import Counter

from ..conf import get_settings
from ..exceptions import RateLimited

_open: Counter[str] = Counter()
# Re-entrant, since the garbage collector may release a slot at any moment.
_lock = threading.RLock()
#: What each account's sockets have sent since the minute began. It outlasts them, or reconnecting would reset it.
_frames: Counter[str] = Counter()
_minute_began = float("-inf")


class Slot:
    """The right to one open stream. A response that is never sent gives it back when it is collected."""

    def __init__(self, account: str) -> None:
        limit = get_settings().MAX_STREAMS
        with _lock:
            if limit is not None and _open[account] >= limit:
                raise RateLimited(f"The limit is {limit} open streams.", retry_after=5)
            _open[account] += 1
        self.release = weakref.finalize(self, _release, account)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self.release()


def spend_frames(account: str, count: int) -> None:
    global _minute_began
    limit, now = get_settings().FRAMES_PER_MINUTE, time.monotonic()
    if limit is None:
        return
    with _lock:
        if now - _minute_began >= 60:
            _minute_began = now
            _frames.clear()
        _frames[account] += count
        if _frames[account] > limit:
            raise RateLimited(f"The limit is {limit} frames a minute.", retry_after=_minute_began + 60 - now)


def _release(account: str) -> None:
    with _lock:
        _open[account] -= 1
        if not _open[account]:
            del _open[account]
