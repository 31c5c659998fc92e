"""The notebooks run from top to bottom, offline, and show what they say they do."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"

_GUIDED_TOUR = ("Context usage", "Closed with ticket", "Preview:", "% saved")
SHOWN = {
    "strands": (*_GUIDED_TOUR, "Scripted summary", "User: Never restart the payments service.", "tokens for $0.01"),
    "langchain": _GUIDED_TOUR,
    "tracing": ("invoke_agent triage", "elbowroom.threshold", "elbowroom.summarize", "elbowroom.tokens_after"),
}

each_notebook = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def text_of(notebook):
    streams = [output.text for output in outputs(notebook) if "text" in output]
    values = [output.data for output in outputs(notebook) if "data" in output]
    return "\n".join([*streams, *(text for data in values for kind, text in data.items() if kind.startswith("text/"))])


@each_notebook
@pytest.mark.exhaustive
def test_it_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))  # No start-up files of the user's.
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=180, resources={"metadata": {"path": FOLDER}}).execute()

    text = text_of(notebook)
    assert [phrase for phrase in SHOWN[path.stem] if phrase not in text] == []
    assert not re.search(r"Traceback|Warning:|No summary was written", text)
    assert any("image/png" in output.get("data", ()) for output in outputs(notebook))


@each_notebook
def test_its_saved_outputs_name_no_local_path(path):
    assert not re.search(r"(^|\s)/\w+/\w+/|site-packages", text_of(nbformat.read(path, 4)))


@pytest.mark.parametrize("path", [*sorted(FOLDER.glob("*.ipynb")), FOLDER / "helpers.py"], ids=lambda path: path.stem)
def test_it_imports_only_the_public_api(path):
    assert not re.search(r"(from|import) elbowroom\w*\.", path.read_text(encoding="utf-8"))
