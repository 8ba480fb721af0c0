"""How long the admin's pages take with a million messages on PostgreSQL: `python -m benchmarks.admin`."""

import argparse
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import httpx
import psycopg
from psycopg.sql import SQL, Composable, Identifier

from .seed import COMMON_WORD, RARE_WORD, seed
from .site import BenchSite, open_site, print_table

DAYS = 90
SESSIONS_PER_DAY, MESSAGES_PER_SESSION = 550, 20
LONG_SESSION_MESSAGES = 10_000
REPEATS = 5

#: One run in 64 fails, one in 64 is stopped, and one answer in 32 is rated.
VARIETY = """
UPDATE chatkit_django_run SET status = 'failed', error_code = CASE WHEN id::text LIKE '%00' THEN 'model_timeout'
    ELSE 'model_unavailable' END WHERE id::text ~ '0[0-3]$';
UPDATE chatkit_django_run SET status = 'interrupted', interrupt_reason = 'aborted' WHERE id::text ~ '1[0-3]$';
UPDATE chatkit_django_session SET agent = 'sales' WHERE id % 4 = 0;
"""
RATINGS = """
INSERT INTO chatkit_django_feedback (message_id, rating, comment, created_at)
SELECT id, CASE WHEN id::text LIKE '%0' THEN 'down' ELSE 'up' END, '', created_at FROM chatkit_django_message
WHERE role = 'assistant' AND id::text ~ '2[0-7]$'
"""
SIGN_IN = """
from django.contrib.auth.models import User
from django.test import Client
client = Client()
client.force_login(User.objects.create_superuser("admin"))
print(client.cookies["sessionid"].value)
"""


def copy_back(database: psycopg.Connection[Any], table: str) -> None:
    """Repeat a table's rows on each earlier day, with keys that sort by time as real ones do."""

    def earlier(name: str, type: str) -> Composable:
        if type == "uuid":
            # A key's first eight digits count 65.536 seconds, and a day has a little over 1,318 of those.
            start = "lpad(to_hex(('x' || left({0}::text, 8))::bit(32)::bigint - 1318 * ago), 8, '0')"
            text = f"({start} || substr({{0}}::text, 9))::uuid"
        elif type.startswith("timestamp"):
            text = "{0} - ago * interval '1 day'"
        elif name == "session_id" or (table, name) == ("session", "id"):
            text = "{0} + ago * 10000"
        else:
            text = "{0} || '-' || ago" if name == "uid" else "{0}"
        return SQL(text).format(Identifier(name))

    name = f"chatkit_django_{table}"
    query = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = %s"
    columns = database.execute(query, [name]).fetchall()
    database.execute(
        SQL("INSERT INTO {0} ({1}) SELECT {2} FROM generate_series({3}, 1, -1) AS ago, {0} ORDER BY ago DESC").format(
            Identifier(name),
            SQL(", ").join(Identifier(column) for column, _ in columns),
            SQL(", ").join(earlier(*column) for column in columns),
            DAYS - 1,
        )
    )


@contextmanager
def open_seeded_site() -> Iterator[tuple[BenchSite, psycopg.Connection[Any]]]:
    with open_site(workers=0) as site, psycopg.connect(site.env["DATABASE_URL"], autocommit=True) as database:
        seed(site, "day", messages=MESSAGES_PER_SESSION, sessions=SESSIONS_PER_DAY, users=SESSIONS_PER_DAY, days=1)
        database.execute(VARIETY)
        # Foreign keys hold by construction, and checking them would take most of the time.
        database.execute("SET session_replication_role = replica; SET work_mem = '256MB'")
        for table in ("session", "run", "message", "part", "usage"):
            copy_back(database, table)
        database.execute(RATINGS)
        seed(site, "long", messages=LONG_SESSION_MESSAGES, days=1)
        yield site, database


def pages(database: psycopg.Connection[Any]) -> dict[str, str]:
    [(long,)] = database.execute("SELECT id FROM chatkit_django_session WHERE uid = 'long'")
    [(run,)] = database.execute("SELECT id FROM chatkit_django_run LIMIT 1")
    week = urlencode({"created_at__gte": datetime.now(UTC) - timedelta(days=7)})
    return {
        "Overview, 7 days": "overview/",
        "Overview, 30 days": "overview/?days=30",
        "Sessions": "session/",
        "Sessions, page 900": "session/?p=900",
        "Sessions that are running": "session/?status=running",
        "Sessions with a failed run": "session/?trouble=failed",
        "Sessions rated down": "session/?trouble=down",
        "Transcript of 10,000 messages, last page": f"session/{long}/change/",
        "Transcript of 10,000 messages, first page": f"session/{long}/change/?p=1",
        "Confirming its deletion": f"session/{long}/delete/",
        "Runs": "run/",
        "Runs, page 9,000": "run/?p=9000",
        "Runs that completed": "run/?status=completed",
        "Runs that are running": "run/?status=running",
        "Runs by error code": "run/?error_code=model_timeout",
        "Runs by agent": "run/?session__agent=sales",
        "Runs of the last week": f"run/?{week}",
        "Runs, search by user": "run/?q=bench77",
        "Runs, search by id": "run/?q=run3-45",
        "One run": f"run/{run}/change/",
        "Feedback": "feedback/",
    }


SEARCHES = {
    "Sessions, search by user": "session/?q=bench77",
    "Sessions, search for a rare word": f"session/?q={RARE_WORD}",
    "Sessions, search for a common word": f"session/?q={COMMON_WORD}",
}


def measure(client: httpx.Client, paths: dict[str, str], note: str = "") -> Iterator[list[str]]:
    for name, path in paths.items():
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            client.get(path).raise_for_status()
            times.append((time.perf_counter() - start) * 1000)
        yield [name + note, f"{statistics.median(times):.0f}", f"{max(times):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search-index", action="store_true", help="also build the trigram indexes, in minutes")
    options = parser.parse_args()
    with open_seeded_site() as (site, database):
        [(messages,)] = database.execute("SELECT COUNT(*) FROM chatkit_django_message")
        print(f"{messages:,} messages over {DAYS} days; {REPEATS} requests a page through Daphne.\n")
        cookies = {"sessionid": site.manage("shell", "--verbosity=0", "-c", SIGN_IN).strip()}
        with httpx.Client(base_url=f"{site.url()}/admin/chatkit_django/", cookies=cookies, timeout=120) as client:
            client.get("").raise_for_status()  # The first request loads the routes and the templates.
            rows = list(measure(client, pages(database) | SEARCHES))
            if options.search_index:
                site.env["PGOPTIONS"] = "-c maintenance_work_mem=1GB"
                site.manage("chatkit_search_index")
                rows += measure(client, SEARCHES, ", with chatkit_search_index")
            print_table(["Page", "Median, ms", "Slowest, ms"], rows)


if __name__ == "__main__":
    main()
