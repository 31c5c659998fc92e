"""A random conversation with the optional features on, in which things also go wrong."""

import asyncio
import json
import re
import traceback
from contextlib import contextmanager, suppress
from dataclasses import replace

from tests.faults.inspection import exported
from tests.faults.walk import Walk
from tests.support.agents import SUMMARY, asks_for_summary
from tests.support.provider import Refusal, Reply

OUTAGE = "An outage, for the test"

_MARK = re.compile(r"\bmark\d+\b")


class RoughWalk(Walk):
    largest_window = 8_000
    """A small window is compacted more often, in less time."""

    def __init__(self, seed, provider, folder):
        self.folder = folder
        self._erased = []
        self._is_interrupted = False
        self._writes = iter(())
        """Whether each of the next writes succeeds. Later ones do."""
        self._calls = iter(())
        """What happens at each of the next model calls."""
        self._summaries = "good"
        super().__init__(seed, provider, folder)

    def check(self):
        super().check()
        self._expect_erased(self.agent.chat.export("json") + (self.agent.chat.digest() or ""))
        assert not any("<elbowroom-digest>" in each["text"] for each in self.messages), "a digest became a message"

    def redact(self):
        mark = self.random.choice(_MARK.findall(" ".join([*self.said, *self.auditor.notes.values()])) or ["mark0"])
        pattern = re.compile(rf"\b{mark}\b")
        self.agent.chat.redact(pattern)
        self._erased.append(pattern)

        def erased(value):
            return json.loads(re.sub(rf"{mark}(?!\d)", "[redacted]", json.dumps(value)))

        before, self.messages = self.messages, exported(self.agent)
        assert [each["text"] for each in self.messages] == erased([each["text"] for each in before])
        self.said = erased(self.said)
        self.auditor.on_redact(erased)
        # A message that is known by its content has a new id.
        ids = {old["id"]: new["id"] for old, new in zip(before, self.messages, strict=True)}
        for id in self._pins:
            self.auditor.must_be_whole[f"pin {ids[id]}"] = self.auditor.must_be_whole.pop(f"pin {id}")
        self._pins = {ids[id]: {ids[each] for each in exchange} for id, exchange in self._pins.items()}
        if self.cast.home != "checkpoint":  # Older checkpoints are LangGraph's to delete.
            for path in self.folder.rglob("*.json"):
                self._expect_erased(path.read_text(encoding="utf-8"))

    def change_summarizer(self):
        self._summaries = self.random.choice(["good", "good", "refused", "empty", "cut within an emoji"])

    def switch_window(self):
        self.provider.window = int(self.cast.provider["window"] * self.random.choice([1, 1.3, 1.8]))
        self.agent = self.agent.resumed(model_options=self.agent.model_options | {"window": self.provider.window})
        self.auditor.on_restart()

    def refused_turn(self):
        def refuse():
            raise Refusal(401, OUTAGE)

        self._calls = iter([*[None] * self.random.randrange(3), refuse])
        with self._interruption():
            self.turn()

    def cancelled_turn(self):
        async def say_until_cancelled(prompt, images):
            loop, task = asyncio.get_running_loop(), asyncio.ensure_future(self.agent.asay(prompt, images))

            def cancel():
                loop.call_soon_threadsafe(task.cancel)
                raise Refusal(401, OUTAGE)  # Otherwise the turn might go on to its end first.

            self._calls = iter([*[None] * self.random.randrange(3), cancel])
            with suppress(asyncio.CancelledError):
                await task

        with self._interruption():
            asyncio.run(say_until_cancelled(*self._script_turn()))

    def turn_in_outage(self):
        self._begin_outage()
        with self._interruption():
            self.turn()
            self._writes = iter(())

    def change_in_outage(self):
        chat = self.agent.chat
        changes = {
            "compact": (lambda: chat.compact(keep=2), lambda report: None),
            "undo": (chat.undo, lambda report: report and self.auditor.on_undo()),
        }
        name = self.random.choice([*changes, "redact"])
        self.steps[-1] += f":{name}"
        before = self._standing()
        self._begin_outage()
        try:
            if name == "redact":
                self.redact()
            else:
                change, note = changes[name]
                note(change())
        except Exception as error:
            _expect_outage(error)
            self._writes = iter(())
            assert self._standing() == before, "a change that failed was made in part"
            self.resume()
        self._writes = iter(())

    def _settings(self):
        random = self.random
        features = {
            "summarize_ahead": self.cast.settings["auto_compact"] and random.random() < 0.6,
            "compact_tool": random.random() < 0.5,
            "tool_rules": random.choice([{}, *({"fetch": rule} for rule in ("keep", "latest", "drop", 300))]),
        }
        self.cast = replace(self.cast, settings=self.cast.settings | features)
        return super()._settings() | {"before_write": self._before_write}

    def _weights(self):
        features = {self.redact: 2, self.change_summarizer: 1, self.switch_window: 0.7}
        faults = {self.refused_turn: 1, self.cancelled_turn: 1, self.turn_in_outage: 1.5, self.change_in_outage: 2}
        return super()._weights() | features | faults

    def _call(self):
        if self.random.random() < 0.1:
            return "elbowroom_compact", {"focus": "the work"}
        call = super()._call()
        # Nobody can say whether the note of a turn that broke off should last.
        return self._call() if self._is_interrupted and call[0] == "elbowroom_remember" else call

    def _answer(self, request):
        if asks_for_summary(request):
            self.auditor.check_quoting(request)
            return self._summary(request)
        if mishap := next(self._calls, None):
            mishap()
        self._expect_erased(request.text)
        return super()._answer(request)

    def _summary(self, request):
        if self._summaries == "refused":
            raise Refusal(401, OUTAGE)
        text = f"{SUMMARY} It dealt with {' '.join(_MARK.findall(request.text)[:8])}."  # So there is more to redact.
        return Reply({"good": text, "empty": "", "cut within an emoji": f"{text} \ud83d"}[self._summaries])

    def _unexcused_refusals(self):
        return [refused for refused in super()._unexcused_refusals() if refused.message != OUTAGE]

    def _begin_outage(self):
        self._writes = iter([True] * self.random.choice([0, 0, 1, 2, 4]) + [False] * self.random.choice([1, 1, 3, 99]))

    def _before_write(self):
        if not next(self._writes, True):
            raise OSError(OUTAGE)

    @contextmanager
    def _interruption(self):
        """Around a turn that may break off. Any part of it may be lost, but nothing older, and the next turn works."""
        said, self._is_interrupted = list(self.said), True
        try:
            yield
        except Exception as error:
            _expect_outage(error)
        self.said, self._is_interrupted, self._writes, self._calls = said, False, iter(()), iter(())
        # Strands never writes a message to a File session's log again, so only a new process agrees with it.
        if self.cast.home == "file" or self.random.random() < 0.5:
            self.agent = self.agent.resumed()
        self.auditor.on_interruption()
        self.turn()
        self.auditor.on_recovery([report.id for report in self.agent.chat.compactions()])

    def _expect_erased(self, text):
        assert [pattern.pattern for pattern in self._erased if pattern.search(text)] == [], "redacted text is back"


def _expect_outage(error):
    if isinstance(error, AssertionError) or OUTAGE not in "".join(traceback.format_exception(error)):
        raise error
