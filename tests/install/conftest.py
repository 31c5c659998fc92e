"""Builds the package, and installs it into fresh environments outside the checkout."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
UV = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


def must(*command, **options):
    run = subprocess.run(command, capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout


@dataclass(frozen=True)
class Environment:
    folder: Path

    def run(self, program, *arguments, stdin=""):
        variables = os.environ | {"HOME": str(self.folder), "XDG_DATA_HOME": "", "PYTHONPATH": "", "PYTHONUTF8": "1"}
        command = [self.folder / "bin" / program, *arguments]
        return subprocess.run(command, cwd=self.folder, env=variables, input=stdin, capture_output=True, text=True)

    def script(self, name, *arguments):
        run = self.run("python", Path(__file__).with_name("scripts") / name, *arguments)
        assert run.returncode == 0, run.stderr
        return run.stdout

    def has(self, module):
        return self.run("python", "-c", f"import {module}").returncode == 0


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as one commit, so that changes are tested before they are committed."""
    folder = tmp_path_factory.mktemp("repository")
    for name in must("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (("init",), ("add", "."), (*author, "commit", "--message", "Snapshot")):
        must("git", *command, cwd=folder, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
    return folder


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    if UV:
        must(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, repository)
    else:
        must(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(tmp_path):
    folder = tmp_path / "environment"

    def install(*requirements):
        must(sys.executable, "-m", "venv", "--without-pip", folder)
        python = ("--python", folder / "bin" / "python")
        installer = (UV, "pip", "install", *python) if UV else (sys.executable, "-m", "pip", *python, "install")
        must(*installer, *requirements, cwd=tmp_path)
        return Environment(folder)

    yield install
    shutil.rmtree(folder, ignore_errors=True)
