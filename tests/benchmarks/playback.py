"""A provider that gives the recorded replies, refuses what a real one would, and keeps the bill."""

import json
import threading
from collections import deque

from elbowroom_cli.replay.billing import PromptCache
from tests.benchmarks import tokenizer
from tests.benchmarks.judge import Judge
from tests.benchmarks.service import Answer, Block, TooLong
from tests.benchmarks.timeline import Timeline
from tests.benchmarks.turns import Step

# In uncached input tokens, as Anthropic prices them.
_CACHE_READ, _CACHE_WRITE, _OUTPUT = 0.1, 1.25, 5
_CACHE_SECONDS = 300
_BLOCK_TOKENS = 4
_READ_CALL_TOKENS = 60
_SUMMARY_LINES, _MOST_SUMMARY_TOKENS = 30, 800
_HEADING = "Recap number"


class Malformed(Exception):
    pass


class Playback:
    """The `Service` for one recording and one contender."""

    def __init__(self, recording, window, timeline=None, slow_summaries=False):
        self.system, self.window = recording.system, window
        calls = [call for turn in recording.turns for call in turn.calls]
        self.tool_names = sorted({call.name for call in calls})
        self.judge = Judge(recording.system, window)
        self.score = self.judge.score
        self.remaining = deque(recording.timed_steps())
        self._results = {call.id: call.result for call in calls}
        self._timeline, self._is_slow = timeline or Timeline(), slow_summaries
        self._cache, self._last_request, self._reread = PromptCache(_CACHE_SECONDS), [], set()
        self._serving = threading.Lock()  # A summary may be asked for in the background.

    def pass_time(self):
        """Up to the next reply."""
        if self.remaining:
            self._timeline.move_to(self.remaining[0][-1])

    def reply(self, request):
        with self._serving:
            parts, cached, fresh = self._admit(request)
            self.score.calls += 1
            self.score.tokens += cached + fresh
            self.score.bad_starts += request.blocks[0].role != "user"
            if parts[: len(self._last_request)] != self._last_request:
                self.score.rewrites += 1
                self._reread = set()
            self._last_request = parts
            turn, step, _ = self.remaining.popleft()
            lacked = self.judge.examine([block.text for block in request.blocks], turn, step)
            self._charge_rereads(lacked, cached + fresh)
        written = [step.text, *(Block.of_call(call.id, call.name, call.arguments).text for call in step.calls)]
        return Answer(step, cached, fresh, sum(map(tokenizer.count, written)))

    def summarize(self, request):
        with self._serving:
            _, cached, fresh = self._admit(request)
            self.score.summaries += 1
            heading = f"{_HEADING} {self.score.summaries} follows."
            self.judge.expect_summary(heading)
            limit = min(self.window // 40, _MOST_SUMMARY_TOKENS)
            text = f"{heading}\n{tokenizer.cut(_blind_summary(request.blocks), limit)}"
            # The agent's own output is left off the bill, since it is the same for every contender.
            self.score.cost += _OUTPUT * tokenizer.count(text)
        if self._is_slow and self._timeline.write_slow_summary() and self.remaining:
            self.score.waits += 1
        return Answer(Step(text), cached, fresh, tokenizer.count(text))

    def tool_result(self, call_id):
        self.judge.try_recall()
        self.pass_time()
        return self._results[call_id]

    def _charge_rereads(self, lacked, request_tokens):
        """A live agent would read again what it lacks, in one more call, and carry that until the next rewrite."""
        self.score.cost += _CACHE_READ * sum(map(tokenizer.count, self._reread))
        for result in lacked - self._reread:
            self.score.rereads += 1
            self.score.cost += _CACHE_READ * request_tokens + _OUTPUT * _READ_CALL_TOKENS
            self.score.cost += _CACHE_WRITE * tokenizer.count(result)
        self._reread |= lacked

    def _admit(self, request):
        """The request's parts in the order that they are cached, and how many tokens the cache had and lacked."""
        head = [json.dumps(request.tools, sort_keys=True, default=str), request.system]
        sizes = [*map(tokenizer.count, head), *(tokenizer.count(each.text) + _BLOCK_TOKENS for each in request.blocks)]
        try:
            if sum(sizes) > self.window:
                raise TooLong(sum(sizes), self.window)
            _check_shape(request.blocks)
        except (TooLong, Malformed):
            self.score.refused += 1
            raise
        parts = [*head, *request.blocks]
        cached = self._cache.read(parts, sizes, self._timeline.now)
        fresh = sum(sizes) - cached
        self.score.cost += _CACHE_READ * cached + _CACHE_WRITE * fresh
        return parts, cached, fresh


def _check_shape(blocks):
    """As Anthropic's API does, this reads neighbouring messages of one role as one message."""
    if not blocks or blocks[-1].role != "user":
        raise Malformed("The request does not end with a user message.")
    unanswered, speaker = set(), "user"
    for block in blocks:
        if block.kind == "result":
            if block.call_id not in unanswered:
                raise Malformed(f"The result of {block.call_id} has no call before it.")
            unanswered.discard(block.call_id)
        elif unanswered and "user" in (block.role, speaker):
            break
        elif block.kind == "call":
            unanswered.add(block.call_id)
        elif not block.text.strip():
            raise Malformed("The request has an empty text block.")
        speaker = block.role
    if unanswered:
        raise Malformed(f"No result comes straight after {', '.join(sorted(unanswered))}.")


def _blind_summary(blocks):
    """A sample of the lines, taken at even steps. It understands nothing, so it favours no contender's prompt."""
    # Some managers send the transcript as one JSON string.
    lines = (line.strip() for block in blocks for line in block.text.replace("\\n", "\n").splitlines())
    worthy = [line[:120] for line in lines if len(line) > 20 and _HEADING not in line]
    return "\n".join(worthy[:: len(worthy) // _SUMMARY_LINES or 1]) or "Nothing of note."
