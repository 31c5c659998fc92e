"""A random conversation. It plays the user and the model, and keeps its own record of all that was said."""

import asyncio
import base64
from random import Random

from tests.faults import homes, material
from tests.faults.auditor import Auditor
from tests.faults.inspection import exported, read_whole, strings
from tests.support.agents import SUMMARY, asks_for_summary, document, png
from tests.support.provider import IMAGE_TOKENS, Reply, count_text

_TOO_LARGE = ("overflow", "no_room_for_reply")


class Walk:
    largest_window = 32_000

    def __init__(self, seed, provider, folder):
        self.random, self.provider, self.auditor = Random(seed), provider, Auditor()
        self.cast = cast = material.Cast.draw(seed, self.random, self.largest_window)
        vars(provider).update(cast.provider, script=self._answer)
        self.agent = homes.start(cast.home, provider, folder, cast.dialect, **self._settings())
        self.steps = []
        self.said = []
        self.messages = []
        self._replies = []
        self._pins = {}
        self._left_before = {}
        self._marks = 0
        self._refusals = 0

    def step(self):
        weights = self._weights()
        action = self.random.choices(list(weights), list(weights.values()))[0] if self.said else self.turn
        self.steps.append(action.__name__)
        action()
        self.check()

    def unwind(self):
        """Undo every compaction in a new process, and go on."""
        self.resume()
        while self.auditor.epochs:
            self.undo()
        self.check()
        assert all(message["in_window"] for message in self.messages)
        assert len(self.agent.messages) == len(self.messages)
        self.turn()
        self.check()

    def check(self):
        assert self.auditor.broken == []
        assert [(refused.kind, refused.message) for refused in self._unexcused_refusals()] == []
        before, self.messages = self.messages, exported(self.agent)
        assert [(each["id"], each["text"]) for each in self.messages[: len(before)]] == [
            (each["id"], each["text"]) for each in before
        ], "the history changed"
        originals = iter(strings([message["original"] for message in self.messages]))
        assert [piece[:60] for piece in self.said if piece not in originals] == [], "an original is lost"
        status = self.agent.chat.status()
        assert (status.messages, status.compactions) == (len(self.messages), len(self.auditor.epochs))
        assert (set(status.pins), status.notes) == (set().union(*self._pins.values()), self.auditor.notes)

    def turn(self):
        prompt, images = self._script_turn()
        answer, is_async = self._replies[-1], self.random.random() < 0.3
        said = asyncio.run(self.agent.asay(prompt, images)) if is_async else self.agent.say(prompt, images)
        assert said == answer.text

    def compact(self):
        method, keep = self.random.choice([None, "rolling", "summarize", "hybrid"]), self.random.choice([None, 1, 2, 5])
        before = self._standing()
        preview = self.agent.chat.compact(method, keep, preview=True)
        assert self._standing() == before, "a preview changed something"
        report = self.agent.chat.compact(method, keep)
        assert (report.skipped, report.stays, report.goes) == (preview.skipped, preview.stays, preview.goes)
        assert (
            report.skipped == "no_gain" or report.tokens_after == self.agent.chat.status().used < report.tokens_before
        )
        self._left_before[report.id] = (_left(self.messages), dict(self._pins))

    def undo(self):
        report = self.agent.chat.undo()
        assert (report and report.id) == (self.auditor.epochs[-1][0] if self.auditor.epochs else None)
        if report:
            self.auditor.on_undo()
            left, pins = self._left_before.get(report.id, (None, None))
            assert pins != self._pins or _left(exported(self.agent)) == left, "undo gave another window than before"

    def resume(self):
        before = self._standing()
        self.agent = self.agent.resumed()
        assert self._standing() == before, "a resume differs"

    def pin(self):
        place = int(self.random.random() * len(self.messages))
        target, exchange = self.messages[place], _exchange(self.messages, place)
        pieces = [text for text in strings([each["original"] for each in exchange]) if text in self.said]
        size = sum(count_text(each["text"]) + IMAGE_TOKENS * each["text"].count("[image") for each in exchange)
        if size > self.provider.window // 12 or len(self._pins) == 3 or target["pinned"]:
            return  # What happens when pins alone overflow has a test of its own.
        assert self.agent.chat.pin(target["id"]) == target["id"]
        self._pins[target["id"]] = {each["id"] for each in exchange}
        self.auditor.must_be_whole[f"pin {target['id']}"] = [piece for piece in pieces if piece != _image()]
        if self.auditor.epochs:  # It may have left the window, or be a stub.
            self.auditor.allow_rewrite()

    def unpin(self):
        if id := next(iter(self._pins), None):
            assert self.agent.chat.unpin(id)
            del self._pins[id], self.auditor.must_be_whole[f"pin {id}"]
            if self.auditor.epochs:
                self.auditor.allow_rewrite()

    def note(self):
        key, notes = self.random.choice("abc"), self.auditor.notes
        if self.random.random() < 0.3:
            assert self.agent.chat.forget(key) == (notes.pop(key, None) is not None)
        else:
            notes[key] = f"Note {self._mark()}."
            assert self.agent.chat.remember(notes[key], key) == key

    def look_up(self):
        share = self.random.random()
        if gone := [each for each in self.messages if not each["in_window"] and each["text"].startswith("mark")]:
            message = gone[int(share * len(gone))]
            assert message["id"] in [hit.id for hit in self.agent.chat.recall(message["text"].split()[0])]
            assert read_whole(self.agent.chat, message["id"]) == message["text"]

    def _settings(self):
        return self.cast.settings | {"on_event": self.auditor.on_event, "model": self.cast.model}

    def _weights(self):
        weights = {self.turn: 11, self.compact: 2, self.undo: 1.5, self.resume: 2, self.pin: 1.5, self.unpin: 0.7}
        return weights | {self.note: 1, self.look_up: 1}

    def _script_turn(self):
        """Decide all that the model will say. Returns the prompt, and how many images go with it."""
        random, size = self.random, self.provider.window
        prompt = f"{self._mark()} {self._text(material.words(random, size) // random.choice([1, 5]))}"
        images = random.choice([0] * 6 + [1, 2]) * self.cast.is_mixed
        self.said += [prompt, *[_image()] * images]
        self._replies = [self._step(place) for place in range(random.choice([0, 0, 1, 1, 2, 6]))]
        self._replies.append(Reply(f"{self._mark()} {self._text(20)}.", thinking=self._mark()))
        self.auditor.must_be_whole["the prompt"] = [prompt] * (count_text(prompt) < size // 10 and not images)
        return prompt, images

    def _step(self, place):
        random = self.random
        calls = [self._call() for _ in range(random.choice([1, 1, 2, 4]))]
        # Models often think in the first step of a loop alone.
        thinking = "" if place and random.random() < 0.6 else self._mark()
        return Reply(random.choice(["", f"{self._mark()} Let me look."]), calls, thinking)

    def _call(self):
        random = self.random
        weights = {"text": 10, "empty": 1, "image": 2 * self.cast.is_mixed, "odd": 2, "recall": 2, "remember": 1}
        [kind] = random.choices(list(weights), list(weights.values()))
        if kind == "recall":
            return "elbowroom_recall", {"query": random.choice(["forged", "river stone", "mark1"])}
        if kind == "remember":
            return "elbowroom_remember", {"text": f"Note {self._mark()}.", "key": random.choice("abc")}
        name = f"docs/{self._mark()}"
        name += {"image": ".png", "odd": f" {self._text(random.choice([5, 150]))}."}.get(kind, ".md")
        return "fetch", {"name": name, "size": 0 if kind == "empty" else material.words(random, self.provider.window)}

    def _answer(self, request):
        if asks_for_summary(request):
            self.auditor.check_quoting(request)
            return Reply(f"{SUMMARY} {material.FORGERY}")
        if len(self.provider.refusals) > self._refusals:
            self._refusals = len(self.provider.refusals)
            self.auditor.allow_rewrite()
        self.auditor.check_call(request)
        reply = self._replies.pop(0)
        # Elbowroom's tools are not always on offer.
        calls = [call if call[0] in request.tools else ("fetch", {"name": "a.md", "size": 0}) for call in reply.calls]
        self.said += [reply.text] * bool(reply.text)
        for tool, arguments in calls:
            if tool == "elbowroom_remember":
                self.auditor.notes[arguments["key"]] = arguments["text"]
            elif tool == "fetch" and (result := _result(**arguments)):
                self.said.append(result)
        return Reply(reply.text, calls, reply.thinking)

    def _unexcused_refusals(self):
        """Some things only a refusal can teach. The turn has to succeed all the same."""
        cast, refusals = self.cast, self.provider.refusals
        if cast.is_mixed or not self.provider.report_usage:
            refusals = [refused for refused in refusals if refused.kind not in _TOO_LARGE]
        if not cast.settings["auto_compact"]:  # Nothing may change a request that the provider might still take.
            refusals = [refused for refused in refusals if not self._is_near_miss(refused)]
        if self.provider.binds_thinking and not cast.model_id:
            # Strands answers this refusal itself, so there Elbowroom never sees it.
            lessons = [refused for refused in refusals if refused.kind == "stale_thinking"]
            refusals = [refused for refused in refusals if refused not in lessons[: None if cast.is_strands else 1]]
        return refusals

    def _is_near_miss(self, refused):
        return refused.kind in _TOO_LARGE and refused.request.tokens < 1.1 * self.provider.window

    def _standing(self):
        status = self.agent.chat.status()
        return status.used, status.breakdown, self.agent.chat.compactions(), _left(exported(self.agent))

    def _text(self, length):
        return material.text(self.random, length, self.cast.is_mixed)

    def _mark(self):
        self._marks += 1
        return f"mark{self._marks}"


def _image():
    return base64.b64encode(png()).decode()


def _result(name, size):
    return _image() if name.endswith(".png") else document(name, size)


def _left(messages):
    return [place for place, message in enumerate(messages) if not message["in_window"]]


def _exchange(messages, place):
    starts = [at for at, message in enumerate(messages) if message["role"] != "tool"]
    return messages[max(at for at in starts if at <= place) : next((at for at in starts if at > place), None)]
