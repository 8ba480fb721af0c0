"""Who owns a session's active run, and until when.

Time alone ends no lease, since an outage or a locked row keeps a healthy owner from renewing too. A sweeper first has
to reach the row of a silent owner and give it notice, and the owner has to stay silent through that as well. Until
then the row's `due` comes before its `lease_until`.
"""

from collections.abc import Mapping

from ..conf import get_settings
from ..store import sql
from ..store.log import Log
from . import calls, lifecycle

MAX_CRASHES = 3


def _silence_ms() -> int:
    return int(get_settings().LEASE_SECONDS * 450)


def _notice_ms() -> int:
    # The two fall short of the setting, which also has to cover the sweeper's interval and the dispatch.
    return int(get_settings().LEASE_SECONDS * 300)


def claim(log: Log) -> bool:
    """Take the active run if it needs a worker and has none, and tidy up after an owner that was lost."""
    session, run = log.session, log.run
    if run is None or session.due is None or (session.lease_until or 0) > min(log.now, session.due):
        return False
    if session.lease_until is not None:
        run.crashes += 1
    if run.crashes >= MAX_CRASHES:
        lifecycle.fail(log, run, "worker_lost")
        return False
    session.epoch += 1
    session.writes = 0
    session.due = log.now + _silence_ms()
    session.lease_until = session.due + _notice_ms()
    lifecycle.cut_short(log, run)
    calls.abandon(log, run, "running")
    return True


def hand_over(log: Log) -> None:
    """Give the active run up, so that another worker need not wait for the lease."""
    lifecycle.release(log)
    lifecycle.offer(log)


def renew(epochs: Mapping[int, int]) -> dict[int, int]:
    """Extend the lease of each session that is still at the given epoch, and return the epochs as they are.

    A locked session is passed over, or it would hold up the rest. Renewals are frequent enough to miss a few.
    """
    keys = sql.integers(epochs)
    pairs = ", ".join(f"({sql.integers(pair)})" for pair in epochs.items())
    _, current = sql.batch(
        [
            (
                "UPDATE {Session} SET lease_until = {now} + %s, due = {now} + %s WHERE id IN (SELECT id FROM {Session}"
                f" WHERE id IN ({keys}) AND (id, epoch) IN (VALUES {pairs}) {{skip_locked}})",
                [_silence_ms() + _notice_ms(), _silence_ms()],
            ),
            (f"SELECT id, epoch FROM {{Session}} WHERE id IN ({keys})", ()),
        ]
    )
    return dict(current)


def give_notice() -> None:
    """Give the owners that have gone silent a last term in which to renew."""
    sql.execute(
        "UPDATE {Session} SET lease_until = {now} + %s, due = {now} + %s WHERE id IN"
        " (SELECT id FROM {Session} WHERE due <= (SELECT {now}) AND due < lease_until {skip_locked})",
        _notice_ms(),
        _notice_ms(),
    )
