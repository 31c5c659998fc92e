"""The context managers that are compared. Each has its defaults, and a trigger at 85% if it has none of its own."""

import os
import tempfile
from functools import cache, partial

from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, SummarizationMiddleware
from strands.agent.conversation_manager import SummarizingConversationManager

from elbowroom_langchain import ElbowroomMiddleware
from elbowroom_strands import ElbowroomConversationManager, ElbowroomPlugin
from tests.benchmarks.client_rig import ClientRig
from tests.benchmarks.langchain_rig import LangChainRig
from tests.benchmarks.strands_rig import StrandsRig

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Nothing here needs AWS, so nothing should look for it.

_TRIGGER = 0.85


def _strands_summarizing():
    trigger = {"compression_threshold": _TRIGGER}
    return {"conversation_manager": SummarizingConversationManager(proactive_compression=trigger)}


def _langchain_editing(model):
    return ContextEditingMiddleware(edits=[ClearToolUsesEdit(int(_TRIGGER * model.profile["max_input_tokens"]))])


def deepagents_summarization(model, backend=None):
    from deepagents.middleware.summarization import create_summarization_middleware

    return create_summarization_middleware(model, backend or scratch_backend())


def scratch_backend():
    from deepagents.backends import FilesystemBackend

    return FilesystemBackend(root_dir=tempfile.mkdtemp(dir=_scratch().name), virtual_mode=True)


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def _on_strands(manage):
    return partial(StrandsRig, manage=manage)


def _on_langchain(manage):
    return partial(LangChainRig, manage=manage)


def elbowroom_with(**settings):
    """Elbowroom's contenders, with more settings than `auto_compact`."""
    settings = {"auto_compact": True} | settings
    return {
        "elbowroom-strands": _on_strands(lambda: {"conversation_manager": ElbowroomConversationManager(**settings)}),
        "elbowroom-plugin": _on_strands(lambda: {"plugins": [ElbowroomPlugin(**settings)]}),
        "elbowroom-langchain": _on_langchain(lambda model: ElbowroomMiddleware(**settings)),
        "elbowroom-client": partial(ClientRig, settings=settings),
    }


CONTENDERS = {
    "strands-default": _on_strands(dict),
    "strands-summarizing": _on_strands(_strands_summarizing),
    "strands-auto": _on_strands(lambda: {"context_manager": "auto"}),
    "langchain-summarization": _on_langchain(
        lambda model: SummarizationMiddleware(model, trigger=("fraction", _TRIGGER))
    ),
    "langchain-editing": _on_langchain(_langchain_editing),
    "deepagents": _on_langchain(deepagents_summarization),
    **elbowroom_with(),
}
"""Each makes a rig from a `Service`."""

BARE_STRANDS = _on_strands(lambda: {"context_manager": False})
BARE_LANGCHAIN = _on_langchain(lambda model: None)
