from dataclasses import dataclass, field

import pytest

from elbowroom_sdk import Elbowroom
from tests.support.agents import SYSTEM, prose
from tests.support.sdks import SDK_DIALECTS, new_client, plain_calls


@dataclass
class Loop:
    """One SDK's API on a wrapped client, with a history of the caller's."""

    dialect: str
    provider: object
    settings: dict
    events: list = field(default_factory=list)

    def __post_init__(self):
        defaults = {"auto_compact": True, "store": {}, "on_event": self.events.append, "notify": "off"}
        self.room = Elbowroom(**defaults | self.settings)
        self.calls = plain_calls(self.dialect, self.provider, SYSTEM)
        self.history = list(self.calls.opening)
        self.chat = self.room.conversation("talk", self.history)

    def api(self, **options):
        return self.calls.resource(self.room.wrap(new_client(self.dialect, self.provider, **options)))

    def asking(self, text, **options):
        """The keywords for a call in which the user says this next."""
        self.history.append(self.calls.user(text))
        return self.calls.keywords(self.history) | options

    def take(self, response):
        added, text, _ = self.calls.read(response)
        self.history += added
        return text

    def talk(self, turns, api=None, **options):
        api = api or self.api()
        with self.chat:
            for turn in range(turns):
                self.take(api.create(**self.asking(f"Parcel P{turn}X. {prose(800, turn)}", **options)))


@pytest.fixture(params=SDK_DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
def loop_on(provider):
    return lambda dialect, **settings: Loop(dialect, provider, settings)
