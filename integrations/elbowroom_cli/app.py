"""The commands and their flags. Each imports what it needs when it runs, since Strands takes a second to load."""

import io
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from elbowroom import ElbowroomError, Settings
from elbowroom_cli.controls import defused

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

File = Annotated[Path, Argument(metavar="FILE", help="A saved conversation: JSON or JSON Lines, gzipped or not.")]
Stored = Annotated[
    Path,
    Argument(metavar="PATH", help="A conversation in JSON, a Strands session folder or LangGraph's SQLite file."),
]
Thread = Annotated[str | None, Option(metavar="ID", help="Which LangGraph thread, where there are several.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings to apply on top of the .chatrc files.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="Another server for the provider's API. It needs no key.")]
CountFor = Annotated[str | None, Option(metavar="ID", help="The model to count for, in place of the file's own.")]
Summarizer = Annotated[
    str | None, Option(metavar="PROVIDER:ID", help="A model to write summaries. By default, none is called.")
]
AsJson = Annotated[bool, Option("--json", help="Print the report as JSON.")]


def run() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A character that the locale lacks is no reason to stop.
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="elbowroom")
    except ElbowroomError as error:
        sys.exit(f"elbowroom: {defused(str(error))}")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"elbowroom {version('elbowroom')}")
        raise typer.Exit


@app.callback()
def elbowroom(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Keeps long-running agents inside their context window."""


@app.command()
def demo() -> None:
    """Watch an agent outlive its window. Needs no key or network."""
    from elbowroom_cli.demo import play

    play()


@app.command()
def chat(
    model: Annotated[str, Option(metavar="PROVIDER:ID", help="PROVIDER is anthropic, openai or bedrock.")],
    base_url: BaseUrl = None,
    session: Annotated[str | None, Option(metavar="NAME", help="The session to resume, or to start.")] = None,
    config: Config = None,
) -> None:
    """Chat with a model, with the context gauge in view."""
    from elbowroom_cli.chat import converse

    raise typer.Exit(converse(model, base_url, session, config))


@app.command()
def context(
    path: Stored,
    session: Annotated[str | None, Option(metavar="ID", help="Which Strands session.")] = None,
    agent: Annotated[
        str | None, Option(metavar="ID", help="Which agent of a session, or subgraph of a thread.")
    ] = None,
    thread: Thread = None,
    store: Annotated[
        Path | None, Option(metavar="FILE", help="The graph's SqliteStore, if it is another file.")
    ] = None,
    digest: Annotated[bool, Option("--digest", help="Print what the model gets for the older messages.")] = False,
    compaction: Annotated[int | None, Option(min=1, metavar="N", help="Print the digest that this one left.")] = None,
    request: Annotated[bool, Option("--request", help="Print what the model would be sent next.")] = False,
    search: Annotated[str | None, Option(metavar="QUERY", help="Find a thing, and say where it is now.")] = None,
    read: Annotated[str | None, Option(metavar="ID", help="Print a message that a search found.")] = None,
    page: Annotated[int, Option(min=1, metavar="N", help="Which page of a long message to --read.")] = 1,
    model: CountFor = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show how full a saved conversation makes the window, and what was compacted."""
    from elbowroom_cli.saved import context
    from elbowroom_cli.saved.choice import Choice

    digest = digest or compaction is not None
    if digest + request + (search is not None) + (read is not None) > 1:
        raise typer.BadParameter("give only one of them.", param_hint="--digest, --request, --search, --read")
    question = partial(context.digest, compaction) if digest else context.request if request else context.status
    if search is not None:
        question = partial(context.search, search)
    if read is not None:
        question = partial(context.read, read, page)
    context.answer(question, path, Choice(session, thread, agent), store, model, Settings.load(config), as_json)


@app.command()
def replay(
    path: Annotated[Path, Argument(metavar="PATH", help="Saved conversations: a file, a folder or a SQLite database.")],
    window: Annotated[str | None, Option(metavar="N", help="The context_window, such as 32000 or 200k.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting to try as well. Repeat it for more.")
    ] = None,
    summarizer: Summarizer = None,
    base_url: BaseUrl = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a page with charts and each digest.")] = None,
    model: CountFor = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show what Elbowroom would have done to saved conversations, and recommend settings."""
    from elbowroom_cli.replay.command import replay

    settings, writer = Settings.load(config), _connect_summarizer(summarizer, base_url)
    replay(path, settings, assignments or [], model=model, window=window, summarizer=writer, html=html, as_json=as_json)


@app.command()
def compact(
    file: File,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to write. By default, NAME.compacted.json.")
    ] = None,
    preview: Annotated[bool, Option("--preview", help="Report what would happen, and write nothing.")] = False,
    keep: Annotated[int | None, Option(min=0, metavar="N", help="How many recent messages to keep whole.")] = None,
    summarizer: Summarizer = None,
    base_url: BaseUrl = None,
    thread: Thread = None,
    model: CountFor = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write a compacted copy of a saved conversation."""
    from elbowroom_cli.saved.choice import Choice
    from elbowroom_cli.saved.compact import compact

    settings, writer = Settings.load(config), _connect_summarizer(summarizer, base_url)
    choice = Choice(thread=thread)
    compact(file, choice, model, settings, as_json, output=output, preview=preview, keep=keep, summarizer=writer)


def _connect_summarizer(name: str | None, base_url: str | None) -> Any:
    if base_url and not name:
        raise typer.BadParameter("it is the summarizer's server, so give --summarizer too.", param_hint="--base-url")
    if not name:
        return None
    from elbowroom_cli.providers import connect

    return connect(name, base_url, reply_cap=None)
