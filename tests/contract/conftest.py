"""The design's promises, each run over every entry point of both frameworks, against the strict provider."""

from functools import partial

import pytest

from tests.support import agents


@pytest.fixture(params=agents.ENTRY_POINTS)
def start(request, provider):
    return partial(agents.start, request.param, provider)
