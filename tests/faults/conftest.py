"""What happens when things go wrong, in each place where a conversation can live."""

from functools import partial

import pytest

from tests.faults import homes

pytest.register_assert_rewrite("tests.faults.walk", "tests.faults.rough_walk", "tests.faults.scenario")


@pytest.fixture(params=homes.HOMES)
def home(request):
    return request.param


@pytest.fixture
def start(home, provider, tmp_path):
    return partial(homes.start, home, provider, tmp_path)


@pytest.fixture(autouse=True)
def no_root_certificates(monkeypatch, tmp_path):
    """Each resume builds new HTTP clients, and each of those would load them all, for a provider with no TLS."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
