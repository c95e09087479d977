"""Builds a release on the board, beside the one that is running and without touching it.

/opt/aipro-watch/packages/          what has been sent, so that it is sent once
/opt/aipro-watch/envs/KEY/          the dependencies, shared by releases that have the same
/opt/aipro-watch/releases/NUMBER/   app/, etc/ (configuration and models), env, launch, the unit
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

from deploy.errors import PushError
from deploy.system import CACHE, HOME, NAME, UNIT, run

PACKAGES, ENVS, RELEASES = HOME / "packages", HOME / "envs", HOME / "releases"
NOTES_FILE = "release.json"
_START = 'import runpy\n\nrunpy.run_module("edge_app", run_name="__main__")\n'


def notes_of(release: Path | None) -> dict[str, Any]:
    """What a release was made from: its packages, the flags so far, and its alerts' route."""
    return dict(json.loads((release / NOTES_FILE).read_text())) if release else {}


def write_notes(release: Path, notes: dict[str, Any]) -> None:
    path = release / NOTES_FILE
    path.touch(mode=0o600)  # The flags may hold passwords.
    path.write_text(json.dumps(notes))


def new_release_folder() -> Path:
    """Releases are numbered, not dated, since the board may have no clock."""
    RELEASES.mkdir(parents=True, exist_ok=True)
    folder = RELEASES / str(max((int(path.name) for path in RELEASES.iterdir()), default=0) + 1)
    folder.mkdir()
    return folder


def build(
    release: Path, upload: Path, request: dict[str, Any], current: Path | None
) -> dict[str, Any]:
    """Fill `release`, and give its notes."""
    PACKAGES.mkdir(exist_ok=True)
    for package in upload.glob("packages/*"):
        shutil.copyfile(package, PACKAGES / "incoming")
        (PACKAGES / "incoming").replace(PACKAGES / package.name)
        package.unlink()
    earlier = notes_of(current)
    lite = (
        request["lite"]
        or earlier.get("lite")
        or next((p.name for p in PACKAGES.glob("mindspore_lite*")), None)
    )
    wheels = sorted(filter(None, [*request["wheels"], lite]))
    (release / "env").symlink_to(_environment(wheels))

    for part in request["app_parts"]:
        with zipfile.ZipFile(PACKAGES / part) as archive:
            archive.extractall(release / "app")
    (release / "app" / "start.py").write_text(_START)
    for source, name in (("launch.sh", "launch"), (UNIT.name, UNIT.name)):
        (release / name).write_text((upload / "deploy" / source).read_text())
    (release / "launch").chmod(0o755)
    flags = _configure(release / "etc", upload, request["keys"], earlier.get("flags", {}), current)
    return {"packages": [*wheels, *request["app_parts"]], "lite": lite, "flags": flags}


def _environment(wheels: list[str]) -> Path:
    sizes = [(name, (PACKAGES / name).stat().st_size) for name in wheels]
    folder = (
        ENVS / hashlib.sha256(repr((sys.executable, sys.version, sizes)).encode()).hexdigest()[:12]
    )
    if not (folder / "complete").exists():
        print(f"Installing {len(wheels)} packages.")
        run(
            sys.executable, "-m", "venv", "--clear", "--without-pip", folder
        )  # Ubuntu has no ensurepip.
        pip = next(PACKAGES / name / "pip" for name in wheels if name.startswith("pip-"))
        flags = ("--isolated", "--quiet", "--no-index", "--no-deps", "--no-compile")
        run(
            folder / "bin" / "python", pip, "install", *flags, *(PACKAGES / name for name in wheels)
        )
        os.sync()
        (folder / "complete").touch()
    return folder


def _configure(
    etc: Path, upload: Path, keys: dict[str, Any], flags: dict[str, Any], current: Path | None
) -> dict[str, Any]:
    """Carry the configuration over, apply this push's changes, and give the flags to remember."""
    if current:
        shutil.copytree(current / "etc", etc)
    else:
        etc.mkdir()
        shutil.copyfile(upload / "deploy" / "config.yaml", etc / "config.yaml")
    for model in upload.glob("models/*"):
        (etc / "models").mkdir(exist_ok=True)
        shutil.rmtree(etc / "models" / model.name, ignore_errors=True)
        (shutil.copytree if model.is_dir() else shutil.copyfile)(model, etc / "models" / model.name)

    is_replaced = (upload / "config.yaml").exists()
    try:
        text = (
            (upload if is_replaced else etc).joinpath("config.yaml").read_text(encoding="utf-8-sig")
        )
    except UnicodeDecodeError:
        raise PushError("The configuration is not UTF-8 text. Save it as UTF-8.") from None
    # A new file overrules earlier flags only where it has their keys.
    text, kept = _with_keys(etc.parent, upload, text, keys, flags if is_replaced else {})
    flags = kept if is_replaced else flags
    (etc / "config.yaml").write_text(text, encoding="utf-8")
    for path in (etc, *etc.rglob("*")):
        shutil.chown(path, "root", NAME)
        path.chmod(0o750 if path.is_dir() else 0o640)
    return {**flags, **keys}


def _with_keys(
    release: Path, upload: Path, text: str, keys: dict[str, Any], defaults: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Through a pipe, since the arguments of a process are there for anyone to read."""
    done = subprocess.run(
        [release / "env" / "bin" / "python", "-B", "-m", "deploy.settings"],
        input=json.dumps({"text": text, "keys": keys, "defaults": defaults}),
        cwd=upload,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise PushError(done.stderr.strip().splitlines()[-1])
    text, defaults = json.loads(done.stdout)
    return text, defaults


def drop_unused_models(release: Path, used: list[str]) -> None:
    """The release before keeps its own copies, for a rollback."""
    for model in release.glob("etc/models/*"):
        if not any(Path(path).resolve().is_relative_to(model.resolve()) for path in used):
            shutil.rmtree(model) if model.is_dir() else model.unlink()


def prune(kept: list[Path]) -> None:
    """Remove every other release, and what only those used."""
    environments = {(release / "env").resolve() for release in kept}
    packages = {PACKAGES / name for release in kept for name in notes_of(release)["packages"]}
    for path in (*RELEASES.iterdir(), *ENVS.glob("*")):
        if path not in kept and path not in environments:
            shutil.rmtree(path)
            for bytecode in (HOME / "bytecode", CACHE / NAME / "bytecode"):
                shutil.rmtree(bytecode / path.relative_to("/"), ignore_errors=True)
    for path in set(PACKAGES.iterdir()) - packages:
        path.unlink()
