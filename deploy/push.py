"""The half of a push that runs on your computer. `deploy/push.sh` starts it."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from deploy import wheels
from deploy.app_parts import pack_app
from deploy.errors import PushError
from deploy.ssh import Board
from deploy.system import FONT

PASSWORD_VARIABLE = "AIPRO_WATCH_WEB_PASSWORD"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bash deploy/push.sh",
        description="Installs this checkout as a service, "
        "and goes back to the old release if the new one is not healthy.",
    )
    parser.add_argument("boards", nargs="+", metavar="USER@HOST")
    add = parser.add_argument_group("settings, which later pushes keep").add_argument
    add("--camera", action="append", metavar="SOURCE", help="repeatable; at first, 0")
    add("--gpio", action="append", metavar="PIN", help="repeatable; 'none' drives no pin")
    add("--show", action=argparse.BooleanOptionalAction, help="a window on the board's own desktop")
    add(
        "--web",
        metavar="[HOST:]PORT",
        help=f"the page; off loopback, set {PASSWORD_VARIABLE}; 'none' turns it off",
    )
    add(
        "--model",
        action="append",
        metavar="MODEL",
        help="repeatable; a folder or an .onnx file is copied over",
    )
    add("--config", type=Path, metavar="FILE", help="replaces the board's configuration")
    add("--lite-wheel", type=Path, metavar="FILE", help="in place of the vendor's download")
    add = parser.add_argument_group("how to push").add_argument
    add("--allow-cpu", action="store_true", help="accept a board whose NPU is not used")
    add("--allow-fault", action="store_true", help="accept a release although a camera is at fault")
    add(
        "--health-timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="not counting conversion; default: 120",
    )
    add("-p", "--port", type=int, help="ssh's port")
    add("-i", "--identity", metavar="FILE", help="ssh's key")
    add(
        "-o", "--ssh-option", action="append", default=[], metavar="KEY=VALUE", help="as for ssh -o"
    )
    add = (
        parser.add_argument_group("in place of a push").add_mutually_exclusive_group().add_argument
    )
    add(
        "--rollback",
        dest="action",
        action="store_const",
        const="rollback",
        help="go back one release",
    )
    add("--status", dest="action", action="store_const", const="status", help="say what is running")
    add(
        "--dry-run",
        dest="action",
        action="store_const",
        const="dry-run",
        help="say what a push would do",
    )
    parser.set_defaults(action="install")
    return parser.parse_intermixed_args()


def collect_settings(options: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Path]]:
    """The configuration keys that the flags set, and the files that go with them."""
    keys = {
        key: getattr(options, key)
        for key in ("camera", "gpio", "show", "web")
        if getattr(options, key) is not None
    }
    for key in ("gpio", "web"):
        if keys.get(key) in ("none", ["none"]):
            keys[key] = None
    if keys.get("web") and os.environ.get(PASSWORD_VARIABLE):
        keys["web"] = {"listen": keys["web"], "password": os.environ[PASSWORD_VARIABLE]}
    files = {}
    for model in options.model or ():
        if any(Path(model, name).is_file() for name in ("model.yaml", "metadata.yaml")) or (
            Path(model).is_file() and model.lower().endswith(".onnx")
        ):
            name = f"models/{Path(model).resolve().name}"
            files[name] = Path(model)
        elif Path(model).name == model and (wheels.ROOT / "edge_app" / "models" / model).is_dir():
            name = model
        else:
            raise PushError(
                f"'{model}' is neither a built-in model, an .onnx file nor a bundle's folder."
            )
        keys.setdefault("model", []).append(name)
    for path in (options.config, options.lite_wheel):
        if path and not path.is_file():
            raise PushError(f"There is no file {path}.")
    if options.config:
        files["config.yaml"] = options.config
    return keys, files


def choose_wheels(board: Board, options: argparse.Namespace) -> tuple[list[Path], Path | None]:
    """The wheels that the board needs, and a Lite wheel unless it keeps the one that it has."""
    facts = board.facts
    platform = wheels.Platform(facts["python"], facts["machine"], facts["glibc_minor"])
    suits = f"-cp{platform.tag}-", f"_{platform.machine}.whl"
    lite = options.lite_wheel
    if lite and not all(part in lite.name for part in suits):
        raise PushError(f"{lite.name} is not for Python {platform.python} on {platform.machine}.")
    has_lite = any(
        name.startswith("mindspore_lite") and all(p in name for p in suits)
        for name in facts["packages"]
    )
    is_too_old = facts["cann"] and facts["cann"] < wheels.OLDEST_CANN_FOR_LITE
    if facts["has_npu"] and not (lite or has_lite or is_too_old):
        try:
            lite = wheels.fetch_lite(platform)
        except PushError as error:
            print(f"warning: {error} The board's own atc will be used.")
    return wheels.gather(platform, for_npu=facts["has_npu"]), lite


def push_to(board: Board, options: argparse.Namespace, scratch: Path) -> str:
    keys, files = collect_settings(options)
    board.probe()
    request = {
        key: getattr(options, key)
        for key in ("action", "allow_cpu", "allow_fault", "health_timeout")
    }
    if options.action in ("install", "dry-run"):
        needed, lite = choose_wheels(board, options)
        parts = pack_app(scratch)
        request.update(
            keys=keys,
            wheels=[wheel.name for wheel in needed],
            lite=lite and lite.name,
            app_parts=[part.name for part in parts],
        )
        missing = [
            package
            for package in filter(None, (*needed, lite, *parts))
            if board.facts["packages"].get(package.name) != package.stat().st_size
        ]
        files.update({f"packages/{package.name}": package for package in missing})
        if FONT.exists() and not board.facts["has_font"]:
            files[FONT.name] = FONT
        megabytes = sum(package.stat().st_size for package in missing) / 1e6
        plan = (
            f"{len(missing)} packages ({megabytes:.1f} MB) for Python {board.facts['python']}, "
            f"{'with' if board.facts['has_npu'] else 'without'} an NPU"
        )
        if options.action == "dry-run":
            changes = (
                ", ".join([*keys, *(["the whole configuration"] if options.config else [])])
                or "no setting"
            )
            return f"A push would send {plan}, and set {changes}. Nothing was changed."
        print(f"Sending {plan}.", flush=True)
    board.become_root()
    (scratch / "request.json").write_text(json.dumps(request), encoding="utf-8")
    code = {
        f"deploy/{path.name}": path for path in Path(__file__).parent.iterdir() if path.is_file()
    }
    return board.run_installer(
        board.upload({**code, **files, "request.json": scratch / "request.json"})
    )


def main() -> int:
    options = parse_arguments()
    try:
        collect_settings(options)
        if not shutil.which("ssh"):
            raise PushError("ssh is not installed.")
    except PushError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    ssh_options = [word for option in options.ssh_option for word in ("-o", option)]
    ssh_options += ["-p", str(options.port)] if options.port else []
    ssh_options += ["-i", options.identity] if options.identity else []

    summary = []
    # The path of ssh's control socket must be short, and macOS's own temporary folder is not.
    with tempfile.TemporaryDirectory(dir="/tmp" if os.name == "posix" else None) as scratch:
        for target in options.boards:
            print(f"== {target}", flush=True)
            try:
                with closing(Board(target, ssh_options, Path(scratch))) as board:
                    summary.append(("ok", target, push_to(board, options, Path(scratch))))
            except (PushError, OSError) as error:
                summary.append(("FAILED", target, str(error)))
            except KeyboardInterrupt:
                summary.append(
                    ("FAILED", target, "Interrupted. The board keeps the release that it had.")
                )
                break
    print()
    for verdict, target, words in summary:
        print(f"{verdict} {target}: {words}")
    return int(any(verdict != "ok" for verdict, _, _ in summary))
