import base64
import io
import random
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from PIL import Image

from elbowroom.history.entries import Entry
from elbowroom.messages.formats.turns import read_message
from elbowroom.messages.parts import Media, Message, ToolResult
from elbowroom.providers.counting.counter import counter_for
from elbowroom.providers.counting.images import image_size
from elbowroom.providers.counting.pdf import Pdf, scan_pdf
from tests.core.providers.counting.files import zipped
from tests.support.agents import prose

CLAUDE = counter_for("claude-sonnet-4-5")


def picture(size, format="png", mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, size).save(file, format, **options)
    return file.getvalue()


def stream(content):
    return b"1 0 obj <</Filter/FlateDecode>>\nstream\n" + zlib.compress(content) + b"\nendstream endobj\n"


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("png", {}),
        ("gif", {}),
        ("jpeg", {}),
        ("jpeg", {"progressive": True}),
        ("webp", {}),
        ("webp", {"lossless": True}),
        ("webp", {"mode": "RGBA"}),
    ],
)
def test_sizes(format, options):
    data = picture((641, 333), format, **options)
    assert image_size(data) == (641, 333)
    assert image_size(data[:9]) is None


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        ("gpt-4o", (1024, 1024), "", 765),
        ("gpt-4o", (2048, 4096), "high", 1105),
        ("gpt-4o", (4096, 4096), "low", 85),
        ("gpt-4.1-mini", (1024, 1024), "", 1659),
        ("gpt-5.4", (2560, 2560), "", 3000),
        ("gpt-5.4", (2560, 2560), "original", 7680),
        ("gpt-5.5", (2560, 2560), "", 7680),
        ("gpt-5.5", (2560, 2560), "high", 3000),
        ("gpt-5.5", (4000, 4000), "original", 12_000),
        ("gpt-5.6", (4000, 3000), "auto", 14_100),
        ("claude-sonnet-4-5", (1000, 1000), "", 1300),
        ("claude-sonnet-4-5", (4000, 3000), "", 1572),
        ("claude-opus-4-7", (4000, 3000), "", 4788),
    ],
)
def test_an_image_costs_by_its_size(model, size, detail, tokens):
    assert counter_for(model).part(Media("image", picture(size, mode="1"), detail=detail)) == tokens


def test_a_jpeg_whose_size_follows_long_metadata():
    data = base64.b64encode(picture((56, 28), "jpeg", icc_profile=bytes(100_000))).decode()
    assert CLAUDE.part(Media("image", data)) == 6


@pytest.mark.parametrize("data", [None, "A" * 1_000_001, "né base64", b"\xff\xd8\xff"], ids=range(4))
def test_an_unreadable_image_costs_as_a_usual_one(data):
    assert 1000 < CLAUDE.part(Media("image", data)) < 2000


def test_pages_and_text_are_found_in_compressed_streams():
    data = b"%PDF-1.7\n<</Type/Pages>>" + stream(b"<</Type /Page>>" * 3) + stream(b"BT [(Hello) -20 (you)] TJ ET")
    assert scan_pdf(data) == Pdf(pages=3, pictures=0, characters=8)


def test_a_pdf_costs_by_pages_and_not_by_bytes():
    pdf = picture((50, 50), "pdf", save_all=True, append_images=[Image.new("RGB", (50, 50))] * 3)
    padded = base64.b64encode(pdf + bytes(1_000_000)).decode()
    assert CLAUDE.part(Media("document", padded, "pdf")) == CLAUDE.part(Media("document", pdf, "pdf"))
    assert 4 * 1500 < CLAUDE.part(Media("document", pdf, "pdf")) < 4 * 1700


def test_a_text_document_costs_as_its_text():
    text = "name,total\n" * 500
    document = Media("document", base64.b64encode(text.encode()).decode(), "csv")
    assert CLAUDE.part(document) == CLAUDE.text(text) + CLAUDE.overheads.document


def test_the_text_of_a_long_pdf_is_judged_by_a_sample():
    pages = [stream(b"BT (%s) Tj ET" % prose(2000, number)[:9000].encode()) for number in range(200)]
    assert scan_pdf(b"%PDF-1.7\n" + b"".join(pages)).characters == pytest.approx(200 * 9000, rel=0.02)


@pytest.mark.parametrize("lines", [20, 20_000])
@pytest.mark.parametrize(
    ("member", "markup"),
    [
        ("word/document.xml", '<w:p><w:r><w:rPr><w:color w:val="0000FF"/></w:rPr><w:t>{}</w:t></w:r></w:p>'),
        ("ppt/slides/slide1.xml", "<a:p><a:r><a:t>{}</a:t></a:r></a:p>"),
        ("xl/sharedStrings.xml", "<si><t>{}</t></si>"),
        ("xl/worksheets/sheet1.xml", '<row><c r="A1" t="inlineStr"><is><t>{}</t></is></c></row>'),
        ("content.xml", '<text:p text:style-name="P1">{}</text:p>'),
    ],
)
@pytest.mark.exhaustive
def test_an_office_file_costs_its_text_and_not_its_photos(member, markup, lines):
    text = [prose(8, number) for number in range(lines)]
    members = {"media/photo.jpeg": random.Random(0).randbytes(500_000), "word/styles.xml": "style " * 999}
    file = zipped(members | {member: "".join(map(markup.format, text))})
    tokens = CLAUDE.part(Media("document", file)) - CLAUDE.overheads.document
    assert tokens == pytest.approx(CLAUDE.text("\n".join(text)), rel=0.02)


def test_an_old_binary_office_file_costs_the_words_in_it():
    file = b"\xd0\xcf\x11\xe0" + bytes(508) + prose(2000).encode("utf-16-le") + random.Random(0).randbytes(1_000_000)
    assert CLAUDE.part(Media("document", file, "doc")) == pytest.approx(CLAUDE.text(prose(2000)), rel=0.1)


def test_an_entry_knows_its_documents_its_pages_and_what_is_a_guess():
    pdf = Media("document", picture((50, 50), "pdf", save_all=True, append_images=[Image.new("RGB", (50, 50))] * 3))
    sure = (Media("document", text="Minutes"), Media("image", picture((50, 50))))
    link = Media("document", name="https://example.com/a.pdf")
    entry = Entry.of("", Message("user", (ToolResult("c", (pdf, *sure)), link)), CLAUDE)
    assert (entry.documents, entry.pages, entry.images) == (3, 4, 1)
    assert entry.guessed == CLAUDE.part(pdf) + CLAUDE.part(link) - 2 * CLAUDE.overheads.document


PHOTO = base64.b64encode(picture((1000, 1000), mode="1")).decode()
URL = f"data:image/png;base64,{PHOTO}"
SOURCE = {"type": "base64", "media_type": "image/png", "data": PHOTO}


@pytest.mark.parametrize(
    "raw",
    [
        {"role": "tool", "type": "computer_call_output", "content": URL},
        {"type": "computer_call_output", "output": {"type": "computer_screenshot", "image_url": URL}},
        {"type": "function_call_output", "output": [{"type": "input_image", "image_url": URL}]},
        {"type": "image_generation_call", "result": PHOTO},
        {"type": "code_interpreter_call", "outputs": [{"type": "image", "url": URL}]},
        {"role": "tool", "content": [{"type": "image", "data": PHOTO, "mimeType": "image/png"}]},
        {"role": "user", "content": [{"inline_data": {"mime_type": "image/png", "data": PHOTO}}]},
        {"role": "assistant", "content": [{"type": "mcp_tool_result", "content": [{"source": SOURCE}]}]},
    ],
)
def test_a_screenshot_in_any_form_costs_as_an_image(raw):
    assert CLAUDE.message(read_message(raw)) == pytest.approx(1300, abs=15)


def test_a_bare_screenshot_keeps_the_mark_that_it_had_as_text():
    as_text = {"role": "tool", "content": URL}
    text, image = (
        Entry.of("", read_message(raw), CLAUDE) for raw in (as_text, as_text | {"type": "computer_call_output"})
    )
    assert (text.images, image.images, image.mark) == (0, 1, text.mark)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce the cap on memory.")
@pytest.mark.exhaustive
def test_small_files_are_counted_under_a_cap_on_memory_and_time():
    program = [sys.executable, "-m", "tests.core.providers.counting.files"]
    done = subprocess.run(program, cwd=Path(__file__).parents[4], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
