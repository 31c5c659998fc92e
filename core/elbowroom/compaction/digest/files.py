"""The section of files: those that an editing tool changed, and then others that a call named."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from elbowroom.compaction.digest.calls import Step
from elbowroom.history.compaction_state import Touched
from elbowroom.messages import markup
from elbowroom.util.fitting import most_that_fits

Files = dict[str, Touched]

_CHANGED, _OTHERS = "Changed:", "Also used, and perhaps changed:"
_FOLDER = re.compile(r"(.*[/\\])?(.+)")
_HAS_EXTENSION = re.compile(r"\.\w{1,8}$")
_USE = re.compile(r"([^\s,]+)(?: ×(\d{1,9}))?")
_LISTED = re.compile(r"(.+?)(?: \(([^()]*)\))?(?:, |$)")


def note(files: Files, step: Step) -> None:
    if step.failed or step.lapses:
        return
    changes, tool = step.is_editing_tool, step.call.name
    for name in step.paths:
        if changes or name in files or _HAS_EXTENSION.search(name):
            known = files.pop(name).changes if name in files else {}
            files[name] = Touched(step.entry.id, known | {tool: known.get(tool, 0) + 1} if changes else known)


def foremost(files: Files, most: int) -> Files:
    """Those that were changed before the others, and among equals the newest."""
    chosen = set(sorted(files, key=lambda name: bool(files[name].changes))[::-1][:most])
    return {name: touched for name, touched in files.items() if name in chosen}


def section(files: Files, budget: int, count: Callable[[str], int]) -> str:
    def written(some: int) -> str:
        return _written(foremost(files, some), omitted=len(files) - some) if some else ""

    return written(most_that_fits(len(files), lambda some: count(written(some)), budget))


def inherited(digest: str, id: str) -> Files:
    lines = [line[2:].rpartition(": ") for line in markup.section(digest, "files").splitlines() if line[:2] == "- "]
    return {
        folder + name: Touched(id, {tool: int(times or 1) for tool, times in _USE.findall(uses)})
        for folder, _, names in lines
        for name, uses in _LISTED.findall(names)
    }


def _written(files: Files, omitted: int) -> str:
    lines = []
    for heading, is_changed in ((_CHANGED, True), (_OTHERS, False)):
        if listed := {path: touched for path, touched in files.items() if bool(touched.changes) == is_changed}:
            lines += [heading, *_by_folder(listed)]
    return markup.tag("files", markup.quote("\n".join(lines)), omitted=omitted or None)


def _by_folder(files: Files) -> Iterator[str]:
    """A line for each folder."""
    folders: dict[str, list[str]] = defaultdict(list)
    for path in sorted(files):
        folder, name = _FOLDER.findall(path)[0]
        uses = [f"{tool} ×{times}" if times > 1 else tool for tool, times in files[path].changes.items()]
        folders[folder].append(f"{name} ({', '.join(uses)})" if uses else name)
    for folder, names in folders.items():
        yield f"- {folder}{': ' if folder and len(names) > 1 else ''}{', '.join(names)}"
