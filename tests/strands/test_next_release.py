"""A release of Strands that moves a private name costs at most a feature, and says which."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import strands
from strands.session import FileSessionManager

from elbowroom import ElbowroomError
from elbowroom_strands import ElbowroomPlugin, private

UNLISTED = "cannot list the agent's middleware"
# Each release renames words of Strands' source, and a warning tells of each feature that this costs. A run takes a
# process, so names share one unless the loss of one would hide that of another.
RELEASES = {
    "parts with a public way round": dict.fromkeys(
        ["_session_manager", "_model_router", "_metadata", "_retry_strategy", "_custom_client"]
    ),
    "attributes": {
        "_middleware_registry": UNLISTED,
        "_resolved_storage": "archived in the snapshot itself",
        "_interrupt_state": "responses to interrupts",
        "_reset_retry_state": "retried less often",
    },
    "functions": {
        "_model_key": "under its model's name",
        "is_run_async_bridge": "start again when a sync turn ends",
        "_handlers": UNLISTED,
    },
    "modules": {
        "_provider_name": "under its model's name",
        "_async": "start again when a sync turn ends",
        "phase": UNLISTED,
    },
    "billing": {"_record_usage": "not in the invocation's usage", "handler": UNLISTED},
}


def warnings_after(edit, folder, renamed_modules=()):
    """Run the agents on a copy of Strands whose source has been through `edit`."""
    package = shutil.copytree(Path(strands.__file__).parent, folder / "release" / "strands")
    changed = 0
    for file in list(package.rglob("*.py")):
        if (new := edit(old := file.read_text("utf-8"))) != old:
            changed += file.write_text(new, "utf-8")
    for name in renamed_modules:
        for path in [*package.rglob(f"{name}.py"), *package.rglob(name)]:
            path.rename(path.with_stem(f"{name}_moved"))
    assert changed
    path = os.pathsep.join([str(package.parent), *sys.path])
    command = [sys.executable, "-m", "tests.strands.on_next_release", str(folder)]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return [warning for warning in json.loads(done.stdout) if not warning.startswith("Compacting without a summary")]


@pytest.mark.parametrize("names", RELEASES.values(), ids=RELEASES)
@pytest.mark.exhaustive
def test_agents_outlive_a_rename(tmp_path, names):
    pattern = re.compile(rf"\b({'|'.join(names)})\b")
    warnings = warnings_after(lambda source: pattern.sub(r"\1_moved", source), tmp_path, names)
    losses = set(names.values()) - {None}
    assert len(warnings) == len(losses), "\n".join(warnings)
    assert all(any(loss in warning for warning in warnings) for loss in losses)
    assert all(private.TESTED_VERSIONS in warning for warning in warnings)


@pytest.mark.exhaustive
def test_middleware_in_a_phase_that_is_not_known_is_not_overlooked(tmp_path):
    def edit(source):
        return source.replace('"input"', '"inbound"') if "_PHASE_ORDER" in source else source

    assert "cannot list the agent's middleware" in warnings_after(edit, tmp_path)[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_session_that_cannot_be_reached_is_an_error_at_construction(build, tmp_path):
    class Elsewhere(FileSessionManager):
        def register_hooks(self, registry, **kwargs):
            FileSessionManager.register_hooks(Forwarder(self), registry)

    class Forwarder:
        def __init__(self, session):
            self.initialize = session.initialize

    class Hiding(ElbowroomPlugin):
        def init_agent(self, agent):
            del agent._session_manager
            super().init_agent(agent)

    with pytest.raises(ElbowroomError, match=f"session manager.*strands-agents {private.TESTED_VERSIONS}"):
        build(Hiding(), session_manager=Elsewhere("one", storage_dir=str(tmp_path)))
