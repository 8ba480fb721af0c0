"""Who owns a session's active run, and until when.

Time alone ends no lease, since an outage or a locked row keeps a healthy owner from renewing too. A sweeper first has
to reach the row of a silent owner and give it notice, and the owner has to stay silent through that as well. Until
then the row's `due` comes before its `lease_until`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ..conf import get_settings
from ..models import Run, Session
from ..store import sql
from ..store.log import ACTIVE_RUN, RUNNER_LOCK_TIMEOUT_MS, Log
from . import calls, lifecycle

MAX_CRASHES = 3


def _silence_ms() -> int:
    return int(get_settings().LEASE_SECONDS * 450)


def _notice_ms() -> int:
    # The two fall short of the setting, which also has to cover the sweeper's interval and the dispatch.
    return int(get_settings().LEASE_SECONDS * 300)


class Claim(NamedTuple):
    session: Session
    run: Run
    #: Whether the last owner's lease ran out.
    follows_crash: bool

    @property
    def needs_recovery(self) -> bool:
        return self.follows_crash or self.run.request_tokens is not None or self.run.open_message_id is not None


def claim(session_key: int) -> Claim | None:
    """Take the session's active run if it needs a worker and has none."""
    leases, sessions, runs = sql.write(
        # Waits for a sender that is about to commit. The update alone would judge the row as it was before.
        ("SELECT lease_until FROM {Session} WHERE id = %s {lock}", [session_key]),
        (
            "UPDATE {Session} SET epoch = epoch + 1, writes = 0, lease_until = {now} + %s, due = {now} + %s"
            " WHERE id = %s AND COALESCE(lease_until, 0) <= due AND COALESCE(lease_until, 0) <= {now}"
            " RETURNING {Session:*}",
            [_silence_ms() + _notice_ms(), _silence_ms(), session_key],
        ),
        (ACTIVE_RUN, [session_key]),
        lock_timeout_ms=RUNNER_LOCK_TIMEOUT_MS,
    )
    if not (sessions and runs):
        return None
    [session], [run] = sql.table(Session).load(sessions), sql.table(Run).load(runs)
    run.session = session
    return Claim(session, run, follows_crash=leases[0][0] is not None)


def recover(log: Log, run: Run, follows_crash: bool) -> None:
    """Tidy up after the run's last owner."""
    run.crashes += follows_crash
    if run.crashes >= MAX_CRASHES:
        lifecycle.fail(log, run, "worker_lost")
    else:
        lifecycle.cut_short(log, run)
        calls.abandon(log, run, "running")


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
