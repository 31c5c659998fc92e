"""`DeltaState` on PostgreSQL."""

import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from tests.langchain.delta_checks import DeltaChecks
from tests.support.models import langchain_model


@pytest.fixture
def saver(postgres):
    with PostgresSaver.from_conn_string(postgres.new_database()) as saver:
        saver.setup()
        yield saver


@pytest.fixture
def model(provider):
    return langchain_model("anthropic", provider, profile={"max_input_tokens": provider.window})


class TestOnPostgres(DeltaChecks):
    pass
