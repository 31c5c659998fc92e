"""A small file never costs seconds or gigabytes."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")

MESSAGE = b'{"role":"user","content":"a"},'
FILES = {
    "lists": (b"[", b"[],", 40_000_000, "25 times its size"),
    "lists under the size limit": (b"[", b"[],", 2_500_000, "500,000 JSON values"),
    "records": (b"", b"{}\n", 2_500_000, "500,000 JSON values"),
    "messages": (b"[", MESSAGE, 250_000, "500,000 JSON values"),
    "fewer messages": (b"", MESSAGE[:-1], 100_000, "25,000 messages"),
    "results": (b"", b'{"role":"tool","tool_call_id":"1","content":"a"}', 10_000, "too many tool calls"),
    "numbers": (b"", b"1 ", 3_500_000, "not JSON"),
    "strings": (b"[]", b'",",', 1_900_000, "500,000 JSON values"),
    "escapes": (b'["', b'\\",', 2_500_000, "500,000 JSON values"),
    "depth": (b"", b"[", 100_000, "100 levels"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (700_000_000,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


@pytest.mark.skipif(sys.platform != "linux", reason="Others do not enforce a cap on memory.")
@pytest.mark.parametrize(("opening", "piece", "times", "message"), FILES.values(), ids=FILES)
@pytest.mark.exhaustive
def test_a_gzip_file_is_refused_before_it_is_built(opening, piece, times, message):
    Path("small.gz").write_bytes(gzip.compress(opening + piece * times, compresslevel=4))
    command = [sys.executable, "-m", "elbowroom_cli", "context", "small.gz"]
    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)
    assert run.returncode == 1 and message in run.stderr


def test_brackets_and_commas_in_text_are_not_values(report):
    text = b'[{\\"a\\\\\\": 1},' * 100_000
    Path("chat.gz").write_bytes(gzip.compress(b'[{"role": "user", "content": "%s"}]' % text))
    assert report("context", "chat.gz")["messages"] == 1
