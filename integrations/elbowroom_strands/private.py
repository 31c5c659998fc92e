"""Every use of what Strands does not publish. Each has a test that fails when it moves."""

import inspect

from strands import Agent
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.session import SessionManager, SnapshotSessionManager
from strands.storage import Storage


def session_manager(agent: Agent) -> SessionManager | None:
    return agent._session_manager


def snapshot_storage(manager: SnapshotSessionManager) -> Storage:
    """Where `delete_session` looks. `agent.storage` may be another, or None."""
    return manager._resolved_storage


def has_default_manager(agent: Agent) -> bool:
    """Whether Strands chose the sliding window, and not the user. Only the running constructor can tell."""
    if type(agent.conversation_manager) is not SlidingWindowConversationManager:
        return False
    frame = inspect.currentframe()
    while frame and not (frame.f_code is Agent.__init__.__code__ and frame.f_locals.get("self") is agent):
        frame = frame.f_back
    return frame is None or frame.f_locals.get("conversation_manager") is None
