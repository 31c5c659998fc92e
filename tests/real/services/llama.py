"""llama-server with a model small enough for one CPU core."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

from . import gguf_file
from .install import cache_directory, conda_programs, installed
from .process import LOOPBACK, free_port, get_json, run, serving

DEFAULT_CONTEXT = 2048

_CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct"
_QUANTIZATION = "Q8_0"


@dataclass(frozen=True)
class LlamaServer:
    """Speaks Anthropic's protocol at `url`, and OpenAI's at `url`/v1."""

    url: str
    context: int
    model: str = "smol"


@contextmanager
def llama_server(context=DEFAULT_CONTEXT):
    programs = conda_programs(cache_directory() / "llama", "llama.cpp=*=cpu*")
    weights = _weights(programs)
    port = free_port()
    url = f"http://{LOOPBACK}:{port}"
    options = {
        "--model": weights,
        "--alias": LlamaServer.model,
        "--chat-template-file": Path(__file__).with_name("chat_template.jinja"),
        "--host": LOOPBACK,
        "--port": port,
        "--ctx-size": context,
        "--parallel": 1,  # Slots would share the context between them.
        "--threads": 1,  # Threads spin while they wait for each other, which is ruinous on a busy machine.
        "--cache-ram": 0,
        "--flash-attn": "off",
        "--cache-type-k": "f32",
        "--cache-type-v": "f32",
    }
    command = [programs / "llama-server", "--offline", "--no-ui", *(word for pair in options.items() for word in pair)]
    with serving(*command, ready=lambda: get_json(f"{url}/health")):
        # The server may round the size up.
        yield LlamaServer(url, get_json(f"{url}/props")["default_generation_settings"]["n_ctx"])


def _weights(programs):
    def build(directory):
        directory.mkdir()
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            for name in gguf_file.CHECKPOINT_FILES:
                hf_hub_download(_CHECKPOINT, name, local_dir=scratch)
            exact = Path(scratch, "f32.gguf")
            gguf_file.convert(Path(scratch), exact)
            run(programs / "llama-quantize", exact, directory / "model.gguf", _QUANTIZATION, errors="replace")

    return installed(cache_directory() / "smol", f"{_CHECKPOINT} {_QUANTIZATION}", build) / "model.gguf"
