"""Counting each account's open streams and sockets in this process."""

import threading
import weakref
from collections import Counter

from ..conf import get_settings
from ..exceptions import RateLimited

_open: Counter[str] = Counter()
# Re-entrant, since the garbage collector may release a slot at any moment.
_lock = threading.RLock()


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


def _release(account: str) -> None:
    with _lock:
        _open[account] -= 1
        if not _open[account]:
            del _open[account]
