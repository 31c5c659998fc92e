"""Of an interrupted member, a Swarm or Graph stores the messages and `agent.state`, but not the manager's state.

So an agent with no session of its own leaves that in `agent.state` until it is resumed, perhaps by another worker.
"""

import json

from strands import Agent
from strands.agent.conversation_manager import ConversationManager
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent, HookOrder, HookRegistry
from strands.types.session import decode_bytes_values, encode_bytes_values

from elbowroom.integration import ASYNC
from elbowroom_strands import private

_KEY = "elbowroom_interrupted"


class Parking:
    def __init__(self, manager: ConversationManager) -> None:
        self._manager = manager
        self._parked: str | None = None

    def register_hooks(self, registry: HookRegistry, **kwargs: object) -> None:
        registry.add_callback(AfterInvocationEvent, self._park, order=HookOrder.SDK_LAST)
        registry.add_callback(BeforeInvocationEvent, self._unpark, order=HookOrder.SDK_FIRST)

    async def _park(self, event: AfterInvocationEvent) -> None:
        if event.result and event.result.stop_reason == "interrupt" and not private.session_manager(event.agent):
            self._parked = await ASYNC.work(lambda: json.dumps(encode_bytes_values(self._manager.get_state())))
            event.agent.state.set(_KEY, self._parked)

    async def _unpark(self, event: BeforeInvocationEvent) -> None:
        parked, own, self._parked = event.agent.state.get(_KEY), self._parked, None
        if parked and parked != own:  # Otherwise this manager has it all, and perhaps later changes.
            await ASYNC.work(lambda: self._manager.restore_from_session(decode_bytes_values(json.loads(parked))))
        drop_parked_state(event.agent)


def drop_parked_state(agent: Agent) -> None:
    if agent.state.get(_KEY):
        agent.state.delete(_KEY)
