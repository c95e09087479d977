"""The half of a push that runs on the board, as root, in the folder that was uploaded."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from deploy import releases, system
from deploy.errors import PushError
from deploy.ssh import OUTCOME_MARK
from deploy.system import CACHE, HOME, NAME, UNIT, point, run

CURRENT, PREVIOUS, TRIAL = HOME / "current", HOME / "previous", HOME / "trial"
STEADY_SECONDS = 5
"""How long the service must stay healthy."""

Request = dict[str, Any]


def install(request: Request) -> str:
    current = _target(CURRENT)
    system.set_up_user()
    release = releases.new_release_folder()
    try:
        notes = releases.build(release, Path.cwd(), request, current)
        print("Checking the configuration, and converting and checking the models.")
        notes.update(_prepare(release))
        _require_npu(notes["has_npu"], list(notes["runtimes"].values()), request)
        releases.drop_unused_models(release, notes.pop("models"))
        releases.write_notes(release, notes)
        system.set_up_commands()
        system.provide_font(Path(system.FONT.name))
        system.share_display(_uses_screen(notes))
        _switch(release, current, request)
    except BaseException:
        if _target(CURRENT) != release:
            shutil.rmtree(release)
        raise
    _ignore_interruptions()
    releases.prune([path for path in (release, current) if path])
    return status(request)


def rollback(request: Request) -> str:
    previous = _target(PREVIOUS)
    if not previous:
        raise PushError("There is no earlier release to go back to.")
    # Going back is what was asked for, whatever the cameras and the NPU are doing.
    _switch(previous, _target(CURRENT), {**request, "allow_cpu": True, "allow_fault": True})
    system.share_display(_uses_screen(releases.notes_of(previous)))
    return status(request)


def status(request: Request) -> str:
    current = _target(CURRENT)
    if not current:
        raise PushError("Nothing is installed.")
    service = _service()
    if service["ActiveState"] != "active":
        raise PushError(f"Release {current.name} is not running. See: journalctl -u {NAME}")
    notes = releases.notes_of(current)
    route = f"Alerts go to {', '.join(notes['destinations'])}."
    if not notes.get("has_rules", True):
        route = "Its configuration has no rule. Add one there or on the page, to get alerts."
    elif not notes["destinations"]:
        route = "Alerts go nowhere but the log: add --gpio, --show or --web, or set notify or mqtt."
    return f"Release {current.name} is running ({service['StatusText']}). {route}"


def _uses_screen(notes: dict[str, Any]) -> bool:
    """Release 0.1.0, which can be rolled back to, noted only where its alerts go."""
    return bool(notes.get("show", "the screen" in notes["destinations"]))


def _target(link: Path) -> Path | None:
    return link.resolve() if link.exists() else None


def _prepare(release: Path) -> dict[str, Any]:
    """Run as the service's own user, so that its rights are tested and the cache is its own."""
    command = [
        release / "launch",
        "service",
        "prepare",
        "--config",
        release / "etc" / "config.yaml",
    ]
    as_service = ["setpriv", f"--reuid={NAME}", f"--regid={NAME}", "--init-groups"]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(CACHE),
        "XDG_CACHE_HOME": str(CACHE),
        "LANG": "C.UTF-8",
    }
    with subprocess.Popen(
        [*as_service, *map(str, command)],
        cwd=CACHE,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as check:
        assert check.stdout and check.stderr
        try:
            last_line = "It crashed."
            for line in check.stderr:
                last_line = line.strip()
                print(last_line)
            report = check.stdout.read()
            check.wait()
        finally:
            check.kill()
    if check.returncode:
        raise PushError(f"{last_line.removeprefix('error: ')} Nothing was changed.")
    return dict(json.loads(report.splitlines()[-1]))


def _require_npu(has_npu: bool, runtimes: list[str], request: Request) -> None:
    if has_npu and not set(runtimes) <= {"ascend", "om"} and not request["allow_cpu"]:
        raise PushError(
            "This board has an NPU, but a model would run on its CPU. The reason is above; "
            "--allow-cpu accepts it."
        )


def _switch(release: Path, current: Path | None, request: Request) -> None:
    """Run `release`. Unless it proves healthy, `current` is running again when this ends."""
    print(f"Starting release {release.name}.")
    if current:
        point(TRIAL, current)
    try:
        _activate(release)
        _wait_until_healthy(request, has_npu=releases.notes_of(release)["has_npu"])
    except BaseException as error:
        _ignore_interruptions()
        journal = run("journalctl", "--unit", NAME, "--lines=12", "--output=cat", "--no-pager")
        _activate(current)
        TRIAL.unlink(missing_ok=True)
        with suppress(OSError):
            print(journal)
        afterwards = (
            f"Release {current.name} has been started again."
            if current
            else "The service is stopped."
        )
        raise PushError(f"{error} {afterwards}") from error
    _ignore_interruptions()
    if current:
        TRIAL.replace(PREVIOUS)
        os.sync()


def _activate(release: Path | None) -> None:
    # The old release stops under its own configuration, so that it is its pins that go off.
    if UNIT.exists():
        run("systemctl", "stop", NAME)
    if release is None:
        run("systemctl", "disable", NAME)
        CURRENT.unlink(missing_ok=True)
        return
    point(CURRENT, release)
    unit = (release / UNIT.name).read_text()
    if not UNIT.exists() or UNIT.read_text() != unit:
        UNIT.write_text(unit)
        os.sync()
        run("systemctl", "daemon-reload")
    if not Path("/etc/systemd/system/multi-user.target.wants", UNIT.name).exists():
        run("systemctl", "enable", NAME)
    run("systemctl", "start", "--no-block", NAME)


def _wait_until_healthy(request: Request, *, has_npu: bool) -> None:
    """Healthy means that frames from every camera are being judged, and go on being."""
    # Going back would not speed up a slow camera, and the outcome says that it is degraded.
    accepted = ("watching", "degraded", *(["fault"] if request["allow_fault"] else []))
    deadline = time.monotonic() + request["health_timeout"]
    steady_since, said = None, ""
    while True:
        time.sleep(1)
        service, now = _service(), time.monotonic()
        summary = service["StatusText"]
        if service["NRestarts"] != "0" or service["SubState"] in ("auto-restart", "failed"):
            raise PushError("The new release stopped by itself.")
        if summary != said:
            print(said := summary)
        if summary.startswith("preparing") or "being compiled" in summary:
            deadline, steady_since = now + request["health_timeout"], None
            continue
        if service["ActiveState"] == "active" and summary.startswith(accepted):
            steady_since = steady_since or now
            is_on_cpu = re.search(r" on (lite-cpu|onnx)\b", summary.split(";")[1])
            if is_on_cpu and has_npu and not request["allow_cpu"]:
                raise PushError(
                    f"The new release fell back to the CPU ({summary}). --allow-cpu accepts that."
                )
            if now - steady_since >= STEADY_SECONDS:
                return
        elif now > deadline:
            hint = " --allow-fault accepts that." if summary.startswith("fault") else ""
            raise PushError(
                f"The new release did not become healthy ({summary or 'no word from it'}).{hint}"
            )
        else:
            steady_since = None


def _service() -> dict[str, str]:
    shown = run("systemctl", "show", NAME, "--property=ActiveState,SubState,StatusText,NRestarts")
    return dict(line.split("=", 1) for line in shown.splitlines())


def _interrupt(*_: object) -> None:
    _ignore_interruptions()
    raise PushError("The push was cut off.")


def _ignore_interruptions() -> None:
    _on_interruption(signal.SIG_IGN)


def _on_interruption(handler: Any) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _watch_connection() -> None:
    """Without a terminal, a lost connection sends no signal. It shows only as a failed write."""
    with suppress(OSError):
        while True:
            time.sleep(0.5)
            os.write(sys.stdout.fileno(), b"\n")
    os.kill(os.getpid(), signal.SIGHUP)


def main() -> int:
    os.umask(0o022)
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)  # type: ignore[union-attr]
    request = json.loads(Path("request.json").read_text(encoding="utf-8"))
    _on_interruption(_interrupt)
    threading.Thread(target=_watch_connection, daemon=True).start()
    try:
        if request["action"] == "status":
            print(OUTCOME_MARK + status(request))
            return 0
        HOME.mkdir(parents=True, exist_ok=True)
        with (HOME / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PushError("Another push to this board is under way.") from None
            if good := _target(TRIAL):
                print("An earlier push died. Going back to the release before it.")
                _activate(good)
                TRIAL.unlink()
            print(
                OUTCOME_MARK
                + {"install": install, "rollback": rollback}[request["action"]](request)
            )
    except (PushError, OSError) as error:
        with suppress(OSError):
            print(OUTCOME_MARK + " ".join(str(error).split()))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
