"""Installs programs once, into a cache that every clone of the project shares."""

import fcntl
import os
import shutil
import sys
from pathlib import Path

from .process import ServiceError, run

IS_ROOT = os.geteuid() == 0


def cache_directory():
    return Path(os.environ.get("ELBOW_REAL_DIR") or "~/.cache/elbowroom-real").expanduser().resolve()


def installed(directory, recipe, build):
    """Returns `directory`, after `build(directory)` unless it was already built to this `recipe`."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    receipt = directory / ".recipe"
    with open(f"{directory}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test workers all ask at once.
        if not receipt.exists() or receipt.read_text() != recipe:
            print(f"Installing {directory}", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            build(directory)
            receipt.write_text(recipe)  # Last, so that an interrupted build is started again.
    return directory


def conda_programs(directory, package):
    """The folder with the programs of a conda-forge package."""

    def build(prefix):
        if not shutil.which("micromamba"):
            raise ServiceError(f"Installing {package} needs micromamba. Install micromamba and put it on PATH.")
        run("micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge", package)

    return installed(directory, package, build) / "bin"


def python_with(directory, *requirements):
    """The interpreter of a virtual environment that has `requirements`."""
    python = directory / "bin" / "python"

    def build(prefix):
        run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, prefix)
        run(sys.executable, "-m", "uv", "pip", "install", "--python", python, *requirements)

    installed(directory, " ".join(requirements), build)
    return python


def system_programs(programs, packages):
    """Installs Debian's `packages` unless all `programs` are on PATH."""
    missing = [program for program in programs if not shutil.which(program)]
    if not missing:
        return
    install = ["apt-get", "install", "--yes", "--no-install-recommends", *packages]
    if not (IS_ROOT and shutil.which("apt-get")):
        raise ServiceError(
            f"Missing {', '.join(missing)}. Run `sudo {' '.join(install)}`, or your system's equivalent."
        )
    run("apt-get", "update")
    run(*install, env={"DEBIAN_FRONTEND": "noninteractive"})
