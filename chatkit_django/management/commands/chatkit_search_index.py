from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError, connections

from ...models import Part, Session
from ...store import sql

INDEXES = {
    "chatkit_part_trigrams": (Part._meta.db_table, "search_text"),
    "chatkit_session_trigrams": (Session._meta.db_table, "search_title"),
}


class Command(BaseCommand):
    help = "Build the trigram indexes that speed up search on PostgreSQL. The site can stay up meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--drop", action="store_true", help="Remove the indexes instead.")

    def handle(self, *, drop: bool, **options: Any) -> None:
        connection = connections[sql.alias()]
        if connection.vendor != "postgresql":
            raise CommandError("Trigram indexes need PostgreSQL. Search works without them.")
        with connection.cursor() as cursor:
            if not drop:
                try:
                    cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
                except DatabaseError as error:
                    advice = "Have an administrator run CREATE EXTENSION pg_trgm in this database."
                    raise CommandError(f"{str(error).strip()}\n{advice}") from error
            for name, (table, column) in INDEXES.items():
                cursor.execute("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)", [name])
                # An interrupted build leaves an index that is kept up to date and never used.
                if drop or cursor.fetchone() == (False,):
                    cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
                if not drop:
                    definition = f"{name} ON {table} USING gin ({column} gin_trgm_ops)"
                    cursor.execute(f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {definition}")
                if options["verbosity"]:
                    self.stdout.write(f"{name} is {'gone' if drop else 'ready'}.")
