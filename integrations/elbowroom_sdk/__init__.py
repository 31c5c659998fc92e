"""Elbowroom for agents that call Anthropic's or OpenAI's SDK themselves. It imports neither."""

from elbowroom_sdk.chat import Chat
from elbowroom_sdk.room import Elbowroom

__all__ = ["Chat", "Elbowroom"]
