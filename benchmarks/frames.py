"""How long the chat element's frames take with a long transcript open and an answer streaming.

    python -m benchmarks.frames [--messages 2000] [--rounds 3]

A frame's time is the gap between two animation frames, so 16.7 ms is the floor. It is measured from the
key press that sends to the end of the answer. The exit status is 1 if any frame took over 50 ms.
"""

import argparse
import re
import statistics
import sys

from playwright.sync_api import expect, sync_playwright

from chatkit_django.testing import script
from tests.browser.chat import Chat, launch
from tests.support.stack import open_stack

BUDGET_MS = 50
TOKENS_PER_SECOND = 100
SECTION = """### A section

Some **bold** text with [a link](https://example.com) and `code`, long enough to wrap over a line of the transcript.

- One item
- Another

```python
def total(order):
    return sum(item.price for item in order.items)
```

| Item | Price |
|---|--:|
| Kettle | 49 |

"""
OPEN_ALL = """async (log, count) => {
    while (log.querySelectorAll("article").length < count) {
        log.scrollTop = 0;
        await new Promise(requestAnimationFrame);
    }
}"""
# Playwright's own waiting searches the whole transcript again and again, which would be measured too.
RECORD = """chat => {
    window.gaps = new Promise(resolve => addEventListener("keydown", () => {
        const gaps = [];
        let last = performance.now(), end = Infinity;
        chat.addEventListener("chatkit-run-finished", () => { end = performance.now() + 500 }, {once: true});
        requestAnimationFrame(function frame() {
            const now = performance.now();
            gaps.push(now - last);
            last = now;
            now < end ? requestAnimationFrame(frame) : resolve(gaps);
        });
    }, {once: true, capture: true}));
}"""


def measure(chat: Chat) -> list[float]:
    tokens = re.findall(r"\S+\s*", SECTION * 15)
    chat.box.fill(script({"text": tokens, "pause": 1 / TOKENS_PER_SECOND}))
    chat.page.locator("chatkit-chat").evaluate(RECORD)
    chat.page.keyboard.press("Enter")
    gaps: list[float] = chat.page.evaluate("window.gaps")
    expect(chat.log.locator("article").last.locator("table")).to_have_count(15)
    assert chat.distance_from_end() < 2, "The answer was out of view."
    return gaps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    site = open_stack(chatkit={"RUNS_PER_MINUTE": None}, settings={"ROOT_URLCONF": "tests.browser.site"})
    with site as stack, sync_playwright() as playwright:
        api = stack.client()
        session = api.session(title="Frames")
        for number in range(options.messages // 2):
            session.ask(f"Question {number} {script({'text': [SECTION]})}")
        browser = launch(playwright)
        chat = Chat(browser.new_page(viewport={"width": 1280, "height": 800}), api)
        chat.page.request.get(f"{api.site}/test/members/{api.user_id}/sign-in")
        chat.open(session).log.evaluate(OPEN_ALL, options.messages)
        chat.page.locator("button.jump").click()
        print(f"Chromium {browser.version}, {chat.log.locator('article').count()} messages open")
        print("frames  median ms  p99 ms  longest ms")
        longest = 0.0
        for _ in range(options.rounds):
            gaps = measure(chat)
            p99 = statistics.quantiles(gaps, n=100)[98]
            print(f"{len(gaps):6}  {statistics.median(gaps):9.1f}  {p99:6.1f}  {max(gaps):10.1f}")
            longest = max(longest, *gaps)
    return int(longest > BUDGET_MS)


if __name__ == "__main__":
    sys.exit(main())
