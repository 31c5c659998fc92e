"""An agent that does generated work for as long as it is asked to, on a provider that takes next to no time."""

from collections import deque

from tests.benchmarks import workload
from tests.benchmarks.service import Answer, TooLong
from tests.benchmarks.timing import cpu_ms
from tests.benchmarks.turns import Step

BOUNDLESS = 100_000_000
"""A window in which nothing needs compacting."""
CALLS_A_TURN = 2
MESSAGES_A_TURN = 4


class Simulation:
    """It is its own rig's `Service`. Every simulation does the same work, so that they can be compared turn by turn."""

    system, tool_names = workload.SYSTEM, workload.TOOLS

    def __init__(self, contender, window=BOUNDLESS, seed=None, **options):
        """`seed` is a function from a `Workload` to the turns that the agent starts with."""
        self.window, self.work = window, workload.Workload()
        self._steps, self._results = deque(), {}
        self.rig = contender(self, history=seed(self.work) if seed else (), **options)

    def turn(self, turn=None):
        """Takes a turn, and returns its CPU time in ms."""
        turn = turn or self.work.turn()
        self._steps, self._results = deque(turn.steps), {call.id: call.result for call in turn.calls}
        spent = cpu_ms(lambda: self.rig.say(turn.prompt))
        if self._steps:
            raise RuntimeError("The agent stopped before the end of its turn.")
        return spent

    def live_through(self, messages):
        for _ in range(messages // MESSAGES_A_TURN):
            self.turn()
        return self

    def reply(self, request):
        prompt = self._prompt_tokens(request)
        return self._answer(self._steps.popleft(), prompt)

    def summarize(self, request):
        return self._answer(Step("The assistant answered questions about the code."), self._prompt_tokens(request))

    def tool_result(self, call_id):
        return self._results[call_id]

    def _answer(self, step, prompt):
        return Answer(step, 0, prompt, _tokens(len(step.text)) + 20 * len(step.calls))

    def _prompt_tokens(self, request):
        characters = len(request.system) + len(str(request.tools)) + sum(len(block.text) for block in request.blocks)
        tokens = _tokens(characters) + 4 * len(request.blocks)
        if tokens > self.window:
            raise TooLong(tokens, self.window)
        return tokens


def _tokens(characters):
    return round(characters / workload.CHARACTERS_A_TOKEN)
