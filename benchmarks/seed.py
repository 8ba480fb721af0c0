"""Long histories in seconds: the rows that completed turns leave once their events are pruned.

`seed(site, ...)` fills a running site's database. It runs this module with that site's environment.
"""

import argparse
import random
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import django
from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import connection, transaction
from django.utils import timezone

from chatkit_django.protocol.values import dumps, new_key
from project.processes import ROOT, Site

#: In one message of the first session that each call makes, about a third of the way in.
RARE_WORD = "quetzalcoatlus"
#: In every answer.
COMMON_WORD = "order"

QUESTION_WORDS, ANSWER_WORDS = 12, 50
EVENTS_PER_TURN = 10
ROWS_PER_WRITE = 20_000


def seed(site: Site, name: str, *, messages: int, sessions: int = 1, users: int = 1, days: int = 30) -> None:
    """Add sessions with the ids `name`, `name-1` and so on, each with that many messages, spread over some days.

    They go in turn to the users "bench", "bench1" and so on, who are created if need be.
    """
    options = {"messages": messages, "sessions": sessions, "users": users, "days": days}
    command = [sys.executable, "-m", __name__, name, *(f"--{key}={value}" for key, value in options.items())]
    subprocess.run(command, cwd=ROOT, env=site.env, check=True)


class Rows:
    """Rows for one table, written in bulk. Values are given as the driver takes them, and the rest are defaults."""

    def __init__(self, name: str) -> None:
        model = apps.get_model("chatkit_django", name)
        self._table, blank = model._meta.db_table, model()
        self._defaults = {
            field.column: field.get_db_prep_save(getattr(blank, field.attname), connection)
            for field in model._meta.concrete_fields
        }
        self._rows: list[tuple[Any, ...]] = []

    def add(self, **values: Any) -> str:
        key = new_key().hex
        self._rows.append(tuple({**self._defaults, "id": key, **values}.values()))
        if len(self._rows) >= ROWS_PER_WRITE:
            self.write()
        return key

    def write(self) -> None:
        rows, self._rows = self._rows, []
        target = f"{self._table} ({', '.join(map(connection.ops.quote_name, self._defaults))})"
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            else:
                cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(self._defaults))})", rows)


class Seeder:
    def __init__(self) -> None:
        self._random = random.Random(0)
        syllables = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
        self._words = ["".join(self._random.choices(syllables, k=self._random.randint(1, 4))) for _ in range(5000)]
        self.tables = {name: Rows(name) for name in ("Run", "Message", "Part", "Usage")}

    def text(self, words: int) -> str:
        return " ".join(self._random.choices(self._words, k=words))

    def add_session(self, user: Any, uid: str, times: list[datetime], *, with_rare_word: bool) -> None:
        last, title = len(times) * EVENTS_PER_TURN, self.text(5)
        session = apps.get_model("chatkit_django", "Session").objects.create(
            uid=uid,
            scope=f"user:{user.pk}",
            user=user,
            agent="assistant",
            title=title,
            search_title=title,
            title_source="excerpt",
            created_at=times[0],
            updated_at=times[-1],
            last_event_id=last,
            log_floor=last,
        )
        for index, time in enumerate(times):
            rare = f" {RARE_WORD}" if with_rare_word and index == len(times) // 3 else ""
            self._add_turn(session, index, time, self.text(QUESTION_WORDS) + rare)

    def _add_turn(self, session: Any, index: int, time: datetime, question: str) -> None:
        first, tokens = index * EVENTS_PER_TURN + 1, {"input_tokens": 500, "output_tokens": ANSWER_WORDS}
        sent, answered, ended = (
            connection.ops.adapt_datetimefield_value(time + timedelta(milliseconds=delay))
            for delay in (0, self._random.randint(200, 900), 2000)
        )
        run = self.tables["Run"].add(
            uid=f"run{index}",
            session_id=session.pk,
            user_id=session.user_id,
            account=session.scope,
            origin="send",
            status="completed",
            phase="done",
            input=dumps({"content": [{"type": "text", "text": question}]}),
            message_uid=f"user{index}",
            position=first + 1,
            first_event_id=first,
            last_event_id=first + EVENTS_PER_TURN - 1,
            steps=1,
            created_at=sent,
            started_at=sent,
            first_token_at=answered,
            finished_at=ended,
            **tokens,
        )
        self.tables["Usage"].add(account=session.scope, agent=session.agent, created_at=ended, **tokens)
        answer = f"{COMMON_WORD} {self.text(ANSWER_WORDS)}"
        for role, text, position, at in (
            ("user", question, first + 1, sent),
            ("assistant", answer, first + 5, answered),
        ):
            message = self.tables["Message"].add(
                uid=f"{role}{index}",
                session_id=session.pk,
                run_id=run,
                role=role,
                position=position,
                opens_turn=role == "user",
                size=len(text),
                created_at=at,
            )
            self.tables["Part"].add(
                uid=f"part{position}", message_id=message, type="text", size=len(text), text=text, search_text=text
            )


def _schedules(sessions: int, turns: int, days: int) -> Iterator[list[datetime]]:
    step = timedelta(days=days) / (sessions * turns)
    start = timezone.now() - timedelta(days=days, minutes=1)
    for number in range(sessions):
        yield [start + step * (number * turns + turn) for turn in range(turns)]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    for option in ("messages", "sessions", "users", "days"):
        parser.add_argument(f"--{option}", type=int, required=True)
    asked = parser.parse_args()
    django.setup()
    seeder = Seeder()
    with transaction.atomic():
        users = [get_user_model().objects.get_or_create(username=f"bench{n or ''}")[0] for n in range(asked.users)]
        for number, times in enumerate(_schedules(asked.sessions, asked.messages // 2, asked.days)):
            uid = f"{asked.name}-{number}" if number else asked.name
            seeder.add_session(users[number % len(users)], uid, times, with_rare_word=number == 0)
        for table in seeder.tables.values():
            table.write()
    if connection.vendor == "postgresql":
        # What autovacuum would have done while the history grew.
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")


if __name__ == "__main__":
    main()
