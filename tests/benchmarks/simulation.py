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
        tokens = self._admit(request)
        return _answer(self._steps.popleft(), tokens)

    def summarize(self, request):
        return _answer(Step("The assistant answered questions about the code."), self._admit(request))

    def tool_result(self, call_id):
        return self._results[call_id]

    def _admit(self, request):
        tokens = workload.rough_tokens([request.system, str(request.tools), *(block.text for block in request.blocks)])
        if tokens > self.window:
            raise TooLong(tokens, self.window)
        return tokens


def _answer(step, prompt_tokens):
    return Answer(step, 0, prompt_tokens, workload.rough_tokens([step.written]))
