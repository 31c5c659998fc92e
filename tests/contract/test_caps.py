"""Tokens are not the only limit. The refusals here have the words that users of each provider have reported."""

import base64
import io
import random
import zipfile

import pytest
from langchain_core.messages import HumanMessage
from PIL import Image

from tests.support import agents
from tests.support.agents import SUMMARY, png, prose
from tests.support.provider import Refusal, Reply, in_order

WINDOW = 272_000  # The most that the model of every dialect takes.
TYPES = {"pdf": "application/pdf", "png": "image/png"}


def pdf(pages, number=0):
    first, *rest = [Image.new("1", (20 + number, 20)) for _ in range(pages)]
    first.save(file := io.BytesIO(), "PDF", save_all=True, append_images=rest)
    return file.getvalue()


def attach(agent, text, *files):
    """Each file is its format and its bytes."""
    if agent.entry_point == "client":
        return agent.send(agent.calls.user(text, *((TYPES[format], data) for format, data in files)))
    if agent.entry_point in agents.STRANDS:
        name = f"file {len(agent.provider.requests)}"
        blocks = [
            {"image": {"format": format, "source": {"bytes": data}}}
            if format == "png"
            else {"document": {"format": format, "name": f"{name} {place}", "source": {"bytes": data}}}
            for place, (format, data) in enumerate(files)
        ]
        return agent.agent([{"text": text}, *blocks])
    blocks = [
        {
            "type": "image" if format == "png" else "file",
            "mime_type": TYPES[format],
            "base64": base64.b64encode(data).decode(),
        }
        for format, data in files
    ]
    message = HumanMessage([{"type": "text", "text": text}, *blocks])
    agent._prompt = lambda *_: message
    try:
        return agent.say(text)
    finally:
        del agent._prompt


def files_in(blocks, kind="document"):
    return sum(block.kind == kind for block in blocks)


def refusing(is_refused, status, message):
    def script(request):
        if is_refused(request):
            raise Refusal(status, message.format(tokens=request.tokens))
        return Reply("Read.")

    return script


@pytest.fixture
def agent(start, provider):
    provider.window = WINDOW
    return start(summarizer=lambda request: SUMMARY)


@pytest.mark.parametrize(
    "message",
    [
        "You can't include more than 3 documents in a request.",
        "A maximum of 30 PDF pages may be provided.",
        "Too much media: 40 document pages + 0 images > 30",
        "too many images and documents: 0 + 4 > 3",
    ],
)
def test_old_documents_give_way_to_the_new_one_and_no_words_leave(agent, provider, message):
    provider.script = refusing(lambda request: files_in(request.blocks) > 3, 400, message)
    for turn in range(7):
        attach(agent, f"Question {turn}.", ("pdf", pdf(10, turn)))
        assert files_in(provider.requests[-1].turns[-1].blocks) == 1
    assert len(provider.refusals) == 1
    texts = [block.text for block in provider.requests[-1].blocks]
    assert all(f"Question {turn}." in texts for turn in range(7))
    assert agent.chat.status().window == WINDOW


def test_a_document_with_too_many_pages_goes_alone(agent, provider, caplog):
    provider.script = in_order(Refusal(400, "A maximum of 30 PDF pages may be provided."))
    attach(agent, "Compare them.", ("pdf", pdf(2)), ("pdf", pdf(31)))
    assert files_in(provider.requests[-1].blocks) == 1
    assert agent.resumed().say("Thanks.") == "ok"
    assert provider.requests[-1].extends(provider.requests[-2])
    assert caplog.text.count("A new attachment was left out") == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda: png(8, 8) + bytes(90_000), "image exceeds 5 MB maximum: 120000 bytes > 100000 bytes"),
        (lambda: png(8001, 8), "At least one of the image dimensions exceed max allowed size: 8000 pixels"),
        (lambda: b"This is no picture.", "Could not process image"),
    ],
    ids=["bytes", "pixels", "damaged"],
)
def test_an_image_that_can_never_pass_is_left_out_and_the_others_stay(agent, provider, bad, message):
    encoded = base64.b64encode(bad()).decode()
    provider.script = refusing(lambda request: encoded in str(request.body), 400, message)
    attach(agent, "First.", ("png", png(100, 100)))
    attach(agent, "Second.", ("png", png(2000, 2000)), ("png", bad()), ("png", png(50, 50)))
    assert agent.resumed().say("And now?") == "Read."
    assert (files_in(provider.requests[-1].blocks, "image"), len(provider.refusals)) == (3, 1)
    assert "1 image" in provider.requests[-1].text


def test_a_refusal_of_files_that_are_not_there_reaches_the_caller(agent, provider):
    provider.script = in_order(Refusal(400, "Could not process image"))
    with pytest.raises(Exception, match="Could not process image"):
        agent.say("Hello")
    assert agent.say("Hello again") == "ok"


@pytest.mark.parametrize("auto_compact", [False, True])
def test_an_estimate_for_a_file_removes_neither_it_nor_the_history(provider, auto_compact):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as docx:
        docx.writestr("word/media/image1.jpeg", random.Random(1).randbytes(600_000))
    provider.window = 20_000
    agent = agents.start("plugin", provider, "bedrock", auto_compact=auto_compact)
    agent.say(prose(800))
    attach(agent, "What is in it?", ("xls", file.getvalue()))
    agent.say("Thanks.")
    assert files_in(provider.requests[-1].blocks) == 1
    assert agent.chat.compactions() == []


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (413, "Request too large for model `x` on tokens per minute (TPM): Limit 5000, Requested {tokens}"),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 5000, Requested {tokens}."),
    ],
)
def test_a_request_above_a_minutes_allowance_is_compacted(start, provider, status, message):
    provider.window, provider.script = 128_000, refusing(lambda request: request.tokens > 5000, status, message)
    agent = start("openai", compaction_method="rolling")
    for turn in range(12):
        assert agent.say(prose(500, turn)) == "Read."
    assert len(provider.refusals) == 1
    assert agent.chat.status().window_source == "the provider's allowance per minute"


ALLOWANCE = "This request would exceed your organization's rate limit of 5,000 input tokens per minute."


def test_so_is_one_whose_size_the_refusal_does_not_state(agent, provider):
    provider.script = refusing(lambda request: request.tokens > 5000, 429, ALLOWANCE)
    assert agent.say(prose(9000)) == "Read."


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (500, ALLOWANCE),
        (5000, ALLOWANCE),  # Requests of this size have passed.
        (5000, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 28000, Requested 8000."),
    ],
)
def test_an_ordinary_rate_limit_compacts_nothing(agent, provider, words, message):
    agent.say(prose(words))
    provider.script = in_order(Refusal(429, message))
    with pytest.raises(Exception, match="tokens per min"):
        agent.say("Go on.")
    assert (agent.chat.compactions(), agent.chat.status().window) == ([], WINDOW)
