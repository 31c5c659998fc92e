"""Watches a model call through LangChain's callbacks, for the messages that the model really gets, and for its span."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs, var_child_runnable_config

from elbowroom.integration import Call


class Watcher(BaseCallbackHandler):
    run_inline = True

    def __init__(self, call: Call[Any]) -> None:
        self._call = call
        self.clients: set[str] = set()
        """The names of the classes of the chat models that were called."""
        self._by_run: dict[UUID, list[BaseMessage]] = {}
        self._by_reply: dict[str | None, list[BaseMessage]] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self._by_run[run_id] = messages[0]
        self.clients.update((serialized or {}).get("id", ())[-1:])
        self._call.mark_span()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        self._call.mark_span()  # If the tracer's callback comes after this one, its span is open only now.
        for generation in response.generations[0] if run_id in self._by_run else ():
            self._by_reply[getattr(getattr(generation, "message", None), "id", None)] = self._by_run[run_id]

    def request_behind(self, reply: BaseMessage | None) -> list[BaseMessage] | None:
        """The messages that this reply answers. Middleware may call other models too, or answer by itself."""
        return self._by_reply.get(reply.id) if reply and reply.id else None

    def added_to(self, config: RunnableConfig) -> RunnableConfig:
        return merge_configs(config, {"callbacks": [self]})

    @contextmanager
    def in_context(self) -> Iterator[None]:
        """For a model call that takes its config from the context."""
        token = var_child_runnable_config.set(self.added_to(ensure_config()))
        try:
            yield
        finally:
            var_child_runnable_config.reset(token)
