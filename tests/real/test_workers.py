"""One conversation whose turns alternate between two processes, which share only its storage."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import cycle, pairwise
from types import SimpleNamespace

import pytest
from redis import Redis
from strands.storage import S3Storage

from elbowroom import CompactionFinished, ThresholdCrossed
from tests.real import storages
from tests.real.services.worker import worker_process
from tests.support import agents
from tests.support.provider import Reply

TURNS = 20
THRESHOLDS = [0.55, 0.7, 0.8]


@dataclass(frozen=True)
class Job:
    """All that a worker is told of the conversation."""

    entry_point: str
    open_storage: object
    address: str
    url: str
    window: int

    @cache  # noqa: B019
    def _kept(self):
        provider = SimpleNamespace(url=self.url, window=self.window, thinking=False)
        settings = {"auto_compact": True, "warning_thresholds": THRESHOLDS, "reminders": True}
        return agents.start(self.entry_point, provider, storage=self.open_storage(self.address), **settings)

    def _agent(self, history):
        """LangChain's objects last, so their caches go stale. A Strands agent reads its session only when built."""
        if self.entry_point in agents.STRANDS:
            return self._kept().resumed()
        if self.entry_point == "trimmer":
            self._kept().history[1:] = history
        if self.entry_point == "client":
            self._kept().history[:] = history
        return self._kept()

    def say(self, history, text):
        agent = self._agent(history)
        agent.events.clear()
        assert agent.say(text) == "Done."
        return agent.messages, agent.events

    def recall(self, history, queries):
        chat = self._agent(history).chat
        return {query: [hit.text for hit in chat.recall(query)] for query in queries}

    def ask(self, history, method):
        return getattr(self._agent(history).chat, method)()


@pytest.fixture(scope="module")
def workers(s3):
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, value in s3.environment.items():
            patch.setenv(name, value)
        yield [stack.enter_context(worker_process()) for _ in range(2)]


def numbering_summaries(script):
    summaries = []

    def numbered(request):
        if not agents.asks_for_summary(request):
            return script(request)
        summaries.append(request)
        return Reply(f"This is summary {len(summaries)}.")

    return numbered


@pytest.mark.parametrize(
    ("entry_point", "open_storage"),
    [
        ("middleware", storages.checkpointer),
        ("trimmer", storages.PostgresStore),
        ("manager", S3Storage),
        ("plugin", storages.message_log),
        ("client", Redis.from_url),
    ],
)
def test_either_worker_can_take_the_next_turn(entry_point, open_storage, workers, provider, postgres, s3, redis):
    provider.window, provider.script = 5000, numbering_summaries(agents.worker(steps=1, size=220))
    new_address = s3.new_bucket if entry_point in agents.STRANDS else postgres.new_database
    address = redis if entry_point == "client" else new_address()
    job = Job(entry_point, open_storage, address, provider.url, provider.window)
    prompts = {f"R{turn}X": f"Request R{turn}X. {agents.prose(30, turn)}" for turn in range(TURNS)}

    history, reports, warnings, compactors = [], [], [[]], set()
    for worker, prompt in zip(cycle(workers), prompts.values()):
        history, events = worker(job.say, history, prompt)
        for event in events:
            if isinstance(event, ThresholdCrossed):
                warnings[-1].append(event.threshold)
            elif isinstance(event, CompactionFinished):
                reports.append(event.report)
                warnings.append([])
                compactors.add(worker)

    assert provider.refusals == []
    assert len(reports) >= 3
    assert compactors == set(workers)

    # Between compactions each threshold warns once, and each request extends the one that either worker sent before.
    assert all(len(given) >= 2 and given == sorted(set(given)) for given in warnings[:-1])
    calls = agents.agent_calls(provider)
    assert sum(not later.extends(earlier) for earlier, later in pairwise(calls)) == len(reports)

    assert len(agents.summary_calls(provider)) == len(reports)
    assert f"This is summary {len(reports)}." in calls[-1].text

    pages = [f"docs/page_{turn + 1}.md" for turn in range(TURNS)]
    originals = prompts | {f"Start of {page}": agents.document(page, 220) for page in pages}
    shown = {block.text for block in calls[-1].blocks}
    gone = {query: text for query, text in originals.items() if text not in shown}
    assert len(gone) > len(originals) / 2
    for worker in workers:
        assert worker(job.ask, history, "compactions") == reports
        found, export = worker(job.recall, history, list(gone)), worker(job.ask, history, "export")
        assert [query for query, hits in found.items() if not any(query in hit for hit in hits)] == []
        assert [query for query, text in originals.items() if text not in export] == []
