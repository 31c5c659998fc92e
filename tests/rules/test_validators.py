"""Every kind of request that Elbowroom makes, put to the providers' own types and validators."""

import inspect

import pytest

from tests.rules import validators
from tests.rules.traffic import managed
from tests.support.models import MODEL_IDS

FRAMEWORKS = ("plugin", "middleware")
MISTRAL = "devstral-small-2"


def distinct_messages(bodies):
    """Types hold for each message alone, and most requests repeat the one before."""
    return list({str(message): message for body in bodies for message in body["messages"]}.values())


@pytest.mark.parametrize("entry_point", FRAMEWORKS)
@pytest.mark.parametrize(
    ("dialect", "model_id", "check"),
    [
        ("anthropic", MODEL_IDS["anthropic"], validators.anthropic_types),
        ("openai", MODEL_IDS["openai"], validators.openai_chat_types),
        ("openai", MISTRAL, validators.openai_chat_types),
        ("bedrock", MODEL_IDS["bedrock"], validators.botocore_shapes),
        ("bedrock", "us.amazon.nova-pro-v1:0", validators.botocore_shapes),
    ],
)
@pytest.mark.exhaustive
def test_requests_have_the_types_that_the_sdk_declares(entry_point, dialect, model_id, check):
    bodies = managed(entry_point, dialect, model_id)
    check(bodies[-1] | {"messages": distinct_messages(bodies)})


@pytest.mark.parametrize(
    ("check", "content"),
    [
        (validators.anthropic_types, [{"type": "text", "text": "Hello.", "unknown": 1}]),
        (validators.openai_chat_types, [{"type": "text", "text": 1}]),
        (validators.botocore_shapes, [{"text": "Hello.", "unknown": 1}]),
    ],
)
def test_the_checks_look_inside_blocks(check, content):
    with pytest.raises(Exception, match=r"not valid under any|Unknown parameter"):
        check({"messages": [{"role": "user", "content": content}]})


@pytest.mark.parametrize("entry_point", FRAMEWORKS)
@pytest.mark.parametrize("kind", ["chat", "tools"])
def test_mistrals_validators_and_templates_take_every_request(entry_point, kind):
    for body in managed(entry_point, "openai", MISTRAL, kind):
        for version in ("v3", "v7", "v11", "v13"):
            validators.mistral_common(body, version)
            validators.chat_template(body, mistral_template(version))


def mistral_template(version):
    from mistral_common.integrations.chat_templates.chat_templates import generate_chat_template
    from mistral_common.tokens.tokenizers.base import TokenizerVersion

    features = inspect.signature(generate_chat_template).parameters
    off = {name: False if feature.annotation is bool else None for name, feature in features.items()}
    return generate_chat_template(**off | {"tokenizer_version": TokenizerVersion(version)})
