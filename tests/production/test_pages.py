"""The settings page against conf.py, and the examples of the pages on running a site."""

import ast
import re
from dataclasses import asdict
from types import SimpleNamespace

import django

from chatkit_django.commands.accounts import is_private
from chatkit_django.conf import Settings
from chatkit_django.signals import approval_requested
from chatkit_django.store import threads
from chatkit_django.store.threads import Threads
from chatkit_django.testing import call

from .pages import DOCS, run_example


def test_the_settings_page_has_every_setting_with_its_default():
    rows = re.findall(r"^\| `(\w+)` \| `(.+?)` \| \w", (DOCS / "settings.md").read_text(), re.MULTILINE)
    assert {name: ast.literal_eval(default) for name, default in rows} == asdict(Settings())


def test_the_settings_example_uses_real_settings():
    assert Settings(**run_example("settings.md", "CHATKIT =")["CHATKIT"]).EXECUTOR == "celery"


def test_the_connection_table_counts_the_threads():
    sizes = {name: each._executor()._max_workers for name, each in vars(threads).items() if type(each) is Threads}
    listed = re.findall(r"^\| W.* \| (\d+) \|$", (DOCS / "deployment.md").read_text(), re.MULTILINE)
    # The other threads are the runner's.
    assert list(map(int, listed)) == [sizes["reads"] + sizes["commands"] + sizes["sweeps"], sum(sizes.values())]


def test_the_signal_example_sends_mail(chatkit, settings, mailoutbox):
    settings.MANAGERS = ["ann@example.com"] if django.VERSION >= (6, 0) else [("Ann", "ann@example.com")]
    receiver = run_example("operations.md", "@receiver")["tell_managers"]
    chatkit.model.will(call("refund", name="x"))
    chatkit.send("Refund it.")
    approval_requested.disconnect(receiver)
    assert [mail.body for mail in mailoutbox] == [f"refund waits in session {chatkit.session.uid}."]


def test_the_scope_examples_are_shared_and_private():
    example, request = run_example("security.md", "def team_scope"), SimpleNamespace(user=SimpleNamespace(pk=7, team=7))
    assert not is_private(example["team_scope"](request), "user:7")
    assert is_private(example["private_scope"](request), "user:7")
