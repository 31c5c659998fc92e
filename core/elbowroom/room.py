"""Where an integration starts. It describes each conversation as a `Turn`, and the room does the rest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from elbowroom import tools
from elbowroom.call.engine import Engine
from elbowroom.call.model_call import Call
from elbowroom.conversation import own_tools
from elbowroom.conversation.actions import Actions
from elbowroom.conversation.handle import Conversation
from elbowroom.history.entries import N
from elbowroom.host import Host, ReadTurn
from elbowroom.keeping.keeper import Keeper
from elbowroom.keeping.stores import ByteStore
from elbowroom.reports import Hit
from elbowroom.request.measurement import Measurement
from elbowroom.turn import Turn
from elbowroom.util.run_mode import RunMode


class Room:
    """Serves any number of conversations. Where their framework keeps no state, it does: in `byte_store`, if given."""

    def __init__(self, engine: Engine, byte_store: ByteStore | None = None) -> None:
        self.engine = engine
        self.keeper = Keeper(byte_store, engine.say_storage_failed)

    def call(self, turn: Turn[N], mode: RunMode) -> Call[N]:
        """One model call, yet to be run."""
        return Call(self.engine, Host(self.keeper, mode, turn, in_call=True))

    def conversation(self, read_turn: ReadTurn[N]) -> Conversation:
        """The user's handle. Each of its methods reads the turn afresh."""
        return Conversation(self.engine, self.hosts(read_turn))

    def hosts(self, read_turn: ReadTurn[N]) -> Callable[[RunMode], Host[N]]:
        """What a subclass of `Conversation` passes to its base."""
        return partial(Host, self.keeper, source=read_turn)

    async def measure(self, turn: Turn[N], mode: RunMode, in_call: bool = False) -> Measurement[N]:
        """The conversation as it stands, with the request that it adds up to. Nothing is compacted, said or stored."""
        return await self.engine.measure(Host(self.keeper, mode, turn, in_call))

    async def search_everywhere(self, turn: Turn[N], mode: RunMode, query: str) -> list[Hit]:
        """As `recall`, but among the messages that are still in the window too."""
        return await Actions(self.engine, Host(self.keeper, mode, turn)).search_everywhere(query)

    async def use_tool(
        self, read_turn: ReadTurn[N], mode: RunMode, name: str, arguments: Mapping[str, Any], is_recorded: bool = True
    ) -> own_tools.ToolAnswer:
        """Answer a call to one of Elbowroom's tools. `is_recorded` says whether the call will be in the history."""
        return await own_tools.use_tool(self.engine, Host(self.keeper, mode, read_turn), name, arguments, is_recorded)

    async def objection(self, read_turn: ReadTurn[N], mode: RunMode, name: str, arguments: object) -> str | None:
        """The error to give the model instead of running a call to one of the user's tools, if it must not run."""
        if cuts := tools.cuts_in(name, arguments):
            return await own_tools.objection(self.engine, Host(self.keeper, mode, read_turn), cuts)
        return None
