"""The design's promises, each run over every entry point, against the strict provider.

A test that takes `start` runs on Anthropic's API on every entry point. It runs again on Gemini's and on OpenAI's
Responses API, each on one entry point of each framework and the latter on a wrapped client too, unless it names a
dialect itself or is marked `not_on`. Those repeats are for `make test-exhaustive`.
"""

import zlib
from functools import partial

import pytest

from tests.support import agents
from tests.support.provider import SEALING_DIALECTS

_USUAL_DIALECT = "anthropic"
_PREAMBLE = agents.prose(330)
"""As long as what Claude adds to a request with tools, so that a test fills the window alike in every dialect."""


def pytest_generate_tests(metafunc):
    if "start" not in metafunc.fixturenames:
        return
    runs = [pytest.param((entry_point, _USUAL_DIALECT), id=entry_point) for entry_point in agents.ENTRY_POINTS]
    if "dialect" not in metafunc.fixturenames:
        runs += _repeats(metafunc.function.__name__)
    metafunc.parametrize("start", runs, indirect=True)


def _repeats(test_name):
    """The test's name chooses the entry points, so that the suite as a whole covers every pairing."""
    for turn, dialect in enumerate(SEALING_DIALECTS, zlib.crc32(test_name.encode())):
        for framework in (agents.STRANDS, agents.LANGCHAIN):
            entry_point = framework[turn % len(framework)]
            yield pytest.param((entry_point, dialect), id=f"{entry_point}-{dialect}", marks=pytest.mark.exhaustive)
    yield pytest.param(("client", "responses"), id="client-responses", marks=pytest.mark.exhaustive)


@pytest.fixture
def start(request, provider):
    entry_point, dialect = request.param
    for mark in request.node.iter_markers("not_on"):
        if {dialect, entry_point, f"{entry_point}-{dialect}"}.intersection(mark.args):
            pytest.skip(mark.kwargs["reason"])
    return partial(_start, entry_point, provider, dialect)


def _start(entry_point, provider, dialect_of_run, dialect=None, **options):
    if dialect_of_run == _USUAL_DIALECT:
        return agents.start(entry_point, provider, dialect or _USUAL_DIALECT, **options)
    if dialect:
        pytest.skip("The test names its own dialect, and has run on it.")
    system = f"{options.pop('system', agents.SYSTEM)} {_PREAMBLE}"
    return agents.start(entry_point, provider, dialect_of_run, system=system, **options)
