"""Keeps every test away from the network and from the user's own configuration, and `make test` short."""

import math
import os
import zlib
from collections import defaultdict

import pytest

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)
for name in [name for name in os.environ if name.startswith("ELBOWROOM_")]:
    del os.environ[name]

# tiktoken never downloads in a test. Tests that need its files skip without them.
os.environ["ELBOWROOM_OFFLINE"] = "1"
_VOCABULARIES = os.path.join(os.path.dirname(__file__), "..", "..", "shared", "tiktoken")
if os.path.isdir(_VOCABULARIES):
    os.environ["TIKTOKEN_CACHE_DIR"] = os.path.abspath(_VOCABULARIES)

_SAMPLE = 1 / 10
_OF_AN_AGENT = {"provider", "entry_point"}


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses.
def pytest_collection_modifyitems(items):
    """Of the variants of a test that drives a real agent, leave all but a fixed sample to `make test-exhaustive`."""
    variants = defaultdict(list)
    for item in items:
        if _OF_AN_AGENT.intersection(item.fixturenames) and not item.get_closest_marker("exhaustive"):
            variants[item.function].append(item)
    for each in variants.values():
        each.sort(key=lambda item: zlib.crc32(item.name.encode()))
        for item in each[math.ceil(_SAMPLE * len(each)) :]:
            item.add_marker("exhaustive")


@pytest.fixture
def provider():
    from tests.support.agents import worker
    from tests.support.provider import StrictProvider

    with StrictProvider(window=8000, script=worker()) as provider:
        yield provider


@pytest.fixture(autouse=True)
def no_hidden_failure(caplog):
    """Elbowroom survives its own bugs by sending the request as it is, which must not make a test pass."""
    yield
    failures = [record for record in caplog.get_records("call") if "Please report this" in record.getMessage()]
    if failures and not getattr(caplog, "expects_failure", False):
        raise failures[0].exc_info[1]
