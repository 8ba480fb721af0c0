import sys
from contextlib import closing, suppress
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import FieldError, ImproperlyConfigured, ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser

from ... import chat
from ...commands.runs import find_run
from ...exceptions import ChatkitError, Conflict
from ...models import Part, Run
from ...protocol.failures import describe
from ...protocol.values import dumps
from ...runs.transcript import new_uid
from ...subscriptions.turn import AnswerText
from ..terminal import as_line, as_text

MAX_NOTE_CHARACTERS = 200


class Command(BaseCommand):
    help = "Talk to an agent in the terminal. Its tools really run, and the session is stored like any other."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("message", nargs="?", help="Send only this, and exit with 1 unless its run completes.")
        parser.add_argument("--user", help="The username to chat as (default: the only superuser).")
        parser.add_argument("--agent", help="The agent's name (default: the first that the user may use).")
        parser.add_argument("--session", help="The id of a session to continue or create.")
        parser.add_argument("--scope", help="The scope, if your SCOPE function needs a real request.")

    def handle(self, *, message: str | None, **options: Any) -> None:
        self.user, self.is_line_open = find_user(options["user"]), False
        try:
            self.session = chat.create_session(
                self.user, id=options["session"], agent=options["agent"], scope=options["scope"]
            )
        except (ChatkitError, ImproperlyConfigured) as error:
            raise CommandError(as_line(str(error))) from error
        self.note(f"Agent {self.session.agent}, user {self.user.get_username()}, session {self.session.uid}")
        if message is None:
            self.converse()
        elif not self.take_turn(message):
            raise CommandError("The run did not complete.")

    def converse(self) -> None:
        if sys.stdin.isatty():
            with suppress(ImportError):
                import readline  # noqa: F401  Importing it gives input() editing and history.
            self.note("Ctrl-C stops an answer. Ctrl-D leaves.")
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                if (line := self.ask("\n> ")).strip():
                    self.take_turn(line)

    def take_turn(self, text: str) -> bool:
        """Send a message and see its run through. Return whether it completed."""
        # Chosen here, so that a Ctrl-C in the middle of sending still finds the run.
        uid = new_uid("run")
        try:
            return self.follow(chat.send(self.session, text, user=self.user, run_id=uid))
        except (KeyboardInterrupt, EOFError):
            if run := find_run(self.session.pk, uid):
                chat.abort(run)
            self.note("Stopped.")
        except ChatkitError as error:
            self.note(f"{error.message} ({error.code})")
        return False

    def follow(self, run: Run) -> bool:
        text, after = AnswerText(), None
        while True:
            with closing(chat.stream(run, after=after)) as events:
                for event in events:
                    after = event["eventId"]
                    self.write(text.added_by(event))
                    self.remark(event)
            result = chat.wait(run)
            for call in result.waiting:
                self.decide(run, call)
            # If someone else answered between the stream's end and the wait, the rest is still to be shown.
            if result.run.is_finished and int(after or 0) >= (result.run.last_event_id or 0):
                break
        self.end_line()
        if code := result.run.error_code:
            self.note(f"{describe(code)['message']} ({code})")
        elif result.status == "interrupted":
            self.note("Stopped.")
        return result.status == "completed"

    def remark(self, event: dict[str, Any]) -> None:
        """Say what happens besides text, as far as clients may see it."""
        part = event.get("part", {})
        if event["type"] == "run.queued":
            self.note("Queued behind another run of this session.")
        elif part.get("type") == "reasoning":
            self.note("Thinking...")
        elif part.get("type") == "data":
            self.note(f"{part['kind']}: {brief(part['data'])}")
        elif part.get("state") == "running":
            self.note(f"{part['toolName']} {brief(part['args']) if 'args' in part else '...'}")
        elif part.get("state") in Part.SETTLED:
            outcome = part.get("error") or (brief(part["result"]) if "result" in part else "")
            self.note(f"{part['toolName']}: {part['state']} {outcome}".rstrip())

    def decide(self, run: Run, call: Part) -> None:
        # Whole, however long: these arguments are what is approved.
        self.note(f"{call.tool_name} needs approval: {dumps(call.args)}")
        reply = self.ask("Approve? Type y, n, or a reason to deny: ").strip()
        approved = reply.lower() in ("y", "yes")
        reason = None if approved or reply.lower() in ("", "n", "no") else reply
        try:
            chat.answer(run, call, user=self.user, approved=approved, reason=reason)
        except Conflict as error:
            self.note(error.message)

    def ask(self, prompt: str) -> str:
        if not sys.stdin.isatty():
            return input()
        try:
            return input(prompt)
        except (EOFError, KeyboardInterrupt):
            self.stdout.write("")
            raise

    def write(self, text: str) -> None:
        """Write the answer. Only that goes to standard output, so that it can be piped."""
        if text := as_text(text if self.is_line_open else text.lstrip("\n")):
            self.stdout.write(text, ending="")
            self.stdout.flush()
            self.is_line_open = True

    def end_line(self) -> None:
        if self.is_line_open:
            self.stdout.write("")
            self.stdout.flush()
            self.is_line_open = False

    def note(self, text: str) -> None:
        self.end_line()
        self.stderr.write(f"* {as_line(text)}", style_func=self.style.WARNING if self.stderr.isatty() else str)


def brief(value: Any) -> str:
    text = dumps(value)
    return text if len(text) <= MAX_NOTE_CHARACTERS else f"{text[:MAX_NOTE_CHARACTERS]}..."


def find_user(name: str | None) -> Any:
    model = get_user_model()
    if name is not None:
        try:
            return model._default_manager.get(**{model.USERNAME_FIELD: name})
        except (model.DoesNotExist, ValidationError, ValueError):
            raise CommandError(f"No user has the {model.USERNAME_FIELD} {name!r}.") from None
    try:
        return model._default_manager.get(is_superuser=True)
    except (model.DoesNotExist, model.MultipleObjectsReturned, FieldError):
        raise CommandError("Say who is chatting with --user. To add a user, run createsuperuser.") from None
