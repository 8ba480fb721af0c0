"""The chat as a user finds it: by roles and names."""

import json
import shutil
from pathlib import Path
from urllib.parse import unquote, urlencode

from playwright.sync_api import expect

from chatkit_django.testing import script
from project.processes import MissingProgram
from tests.support.client import Conversation
from tests.support.stack import eventually

ROOT = Path(__file__).resolve().parents[2]
#: An answer that is still coming however slow the machine is. A test that sends it stops it.
ENDLESS = script({"words": 20_000, "pause": 0.02})
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def launch(playwright):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        raise MissingProgram("chromium is not installed.")
    if not (ROOT / "chatkit_django/static/chatkit_django/chat/chat.js").exists():
        raise MissingProgram("The chat element is not built: run `npm ci && npm run build` in frontend/.")
    return playwright.chromium.launch(executable_path=chromium, args=QUIET)


def words(count):
    """Return what the scripted model says for `words`."""
    return " ".join(f"w{index}" for index in range(count))


class Chat:
    def __init__(self, page, api):
        self.page, self.api = page, api
        self.box = page.get_by_role("textbox", name="Message")
        self.log = page.get_by_role("log")
        self.questions = self.log.get_by_role("article", name="You")
        self.answers = self.log.get_by_role("article", name="Assistant")
        self.answer = self.answers.last
        self.sidebar = page.get_by_role("navigation")
        self.titles = self.sidebar.get_by_role("link")
        self.alert = page.get_by_role("alert")

    def open(self, linked=None, *, site=None, language="en", **arguments):
        """Open a page whose tag has these arguments, on the conversation `linked` if there is one."""
        query = urlencode({"arguments": json.dumps(arguments), "language": language})
        self.page.goto(f"{site or self.api.site}/test/chat?{query}{f'#chat={linked.id}' if linked else ''}")
        return self

    @property
    def session(self):
        eventually(lambda: "#chat=" in self.page.evaluate("location.href"))
        return Conversation(self.api, unquote(self.page.evaluate("location.hash").removeprefix("#chat=")))

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")

    def ask(self, text):
        """Send, and wait for the run to end."""
        count = self.questions.count()
        self.send(text)
        expect(self.questions).to_have_count(count + 1)
        self.wait_for_end()

    def wait_for_end(self):
        expect(self.button("Stop")).to_be_hidden()

    def expect_text(self, text):
        """Wait until the latest answer says exactly this."""
        expect(self.answer.locator(".markdown").last).to_have_text(text)

    def choose(self, title, action):
        self.titles.filter(has_text=title).hover()
        self.button(f"Options for {title}").click()
        self.page.get_by_role("menuitem", name=action, exact=True).click()

    def configure(self, script):
        """Run the body of a function in which `chat` is the element."""
        self.page.locator("chatkit-chat").evaluate(f"chat => {{ {script} }}")

    def distance_from_end(self):
        return self.log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight")

    def accessibility_problems(self):
        self.page.evaluate((ROOT / "frontend/node_modules/axe-core/axe.min.js").read_text(encoding="utf-8"))
        violations = self.page.evaluate("axe.run().then(result => result.violations)")
        return [(each["id"], each["impact"], each["nodes"][0]["html"]) for each in violations]
