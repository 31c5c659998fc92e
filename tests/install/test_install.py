import pytest

from tests.support.provider import Reply, StrictProvider


def assert_demo_runs(environment):
    run = environment.run("elbowroom", "demo")
    assert (run.returncode, run.stderr) == (0, "")
    assert "% saved" in run.stdout and "used by composite video signals" in run.stdout


def assert_names_extra(environment, statement, extra):
    run = environment.run("python", "-c", statement)
    assert run.returncode == 1 and f"elbowroom[{extra}]" in run.stderr.splitlines()[-1]


def test_the_core_alone(install, wheel):
    environment = install(wheel)
    assert int(environment.script("count.py")) > 0
    assert_names_extra(environment, "import elbowroom_strands", "strands")
    assert_names_extra(environment, "import elbowroom_langchain", "langchain")
    run = environment.run("elbowroom", "demo")
    assert run.returncode == 1 and "elbowroom[cli]" in run.stderr and run.stderr.count("\n") == 1


def test_cli_from_the_wheel(install, wheel):
    environment = install(f"{wheel}[cli]")
    assert not environment.has("langchain_core")
    assert_demo_runs(environment)
    with StrictProvider(window=200_000, script=lambda request: Reply("Hello.")) as provider:
        for model, url in (("openai:gpt-4o", f"{provider.url}/v1"), ("anthropic:claude-sonnet-4-5", provider.url)):
            run = environment.run("elbowroom", "chat", "--model", model, "--base-url", url, stdin="Hi")
            assert (run.returncode, run.stdout) == (0, "Hello.\n"), run.stderr


def test_all_from_a_git_url(install, repository):
    environment = install(f"elbowroom[all] @ git+{repository.as_uri()}")
    assert_demo_runs(environment)
    assert environment.script("with_middleware.py") == "compacted\n"


@pytest.mark.parametrize(
    ("extra", "script", "absent"),
    [("strands", "with_plugin.py", "langchain_core"), ("langchain", "with_middleware.py", "strands")],
)
def test_a_framework_alone(install, wheel, extra, script, absent):
    environment = install(f"{wheel}[{extra}]")
    assert not environment.has(absent)
    assert environment.script(script) == "compacted\n"


def test_anthropic_alone(install, wheel):
    environment = install(f"{wheel}[anthropic]")
    with StrictProvider() as provider:
        assert int(environment.script("exact_count.py", provider.url)) == provider.count_requests[0].tokens


@pytest.mark.parametrize(("extra", "absent"), [("anthropic", "openai"), ("openai", "anthropic")])
def test_a_wrapped_client_alone(install, wheel, extra, absent):
    environment = install(f"{wheel}[{extra}]")
    assert not any(map(environment.has, (absent, "strands", "langchain_core")))
    with StrictProvider(window=2_000, script=lambda request: Reply("Summary: ferries.")) as provider:
        assert environment.script("with_client.py", extra, provider.url) == "compacted\n"


def test_langchain_core_alone(install, wheel):
    environment = install(wheel, "langchain-core")
    assert not environment.has("langgraph")
    assert environment.script("with_handler.py") == "warned\ncompacted\nrecalled\n"
    assert_names_extra(environment, "from elbowroom_langchain import ElbowroomMiddleware", "langchain")
