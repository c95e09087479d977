"""What a push sets up on the board around its releases. Every step is safe to repeat."""

from __future__ import annotations

import grp
import os
import pwd
import shutil
import subprocess
from pathlib import Path

from deploy.errors import PushError

NAME = "aipro-watch"
HOME = Path("/opt", NAME)
STATE, CACHE = Path("/var/lib", NAME), Path("/var/cache", NAME)
UNIT = Path("/etc/systemd/system", f"{NAME}.service")
AUTOSTART = Path("/etc/xdg/autostart", f"{NAME}-display.desktop")
DEVICE_GROUPS = ("video", "gpio", "HwHiAiUser")

_FORWARDER = f'''"""From AIpro Watch's push.sh: runs the current release."""
import os, sys
os.execv("{HOME}/current/launch", ["{NAME}", *sys.argv[1:]])
'''
_ADMIT_TO_DISPLAY = ("xhost", f"+SI:localuser:{NAME}")


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise PushError(
            f"{Path(command[0]).name} failed: {(done.stderr or done.stdout).strip()[-600:]}"
        )
    return done.stdout


def point(link: Path, target: Path) -> None:
    """Make or change a link in one step, and make sure that the change is on the disk."""
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)
    os.sync()


def set_up_user() -> None:
    if NAME not in (user.pw_name for user in pwd.getpwall()):
        run(
            "useradd",
            "--system",
            "--user-group",
            "--home-dir",
            CACHE,
            "--shell",
            "/usr/sbin/nologin",
            NAME,
        )
    groups = [group.gr_name for group in grp.getgrall() if group.gr_name in DEVICE_GROUPS]
    run("usermod", "--append", "--groups", ",".join(groups), NAME)
    if login := os.environ.get("SUDO_USER"):  # So that `doctor` and `events` work over ssh.
        run("usermod", "--append", "--groups", ",".join([NAME, *groups]), login)
    for folder in (STATE, CACHE):
        folder.mkdir(mode=0o750, exist_ok=True)
        shutil.chown(folder, NAME, NAME)


def set_up_commands() -> None:
    """Provide /etc/aipro-watch, the aipro-watch command, and `python -m edge_app`."""
    point(Path("/etc", NAME), HOME / "current" / "etc")
    point(Path("/usr/local/bin", NAME), HOME / "current" / "launch")
    for python in {"/usr/local/miniconda3/bin/python", "/usr/bin/python3"}:
        if os.path.exists(python):
            packages = run(python, "-Ic", "import sysconfig; print(sysconfig.get_path('purelib'))")
            package = Path(packages.strip(), "edge_app")
            if not (package / "cli.py").exists():  # That would be the owner's own install.
                package.mkdir(parents=True, exist_ok=True)
                (package / "__init__.py").touch()
                (package / "__main__.py").write_text(_FORWARDER)


def share_display(wanted: bool) -> None:
    """Let the service's user, and no other, open windows on the desktop: now, and at each login."""
    if not wanted:
        AUTOSTART.unlink(missing_ok=True)
        return
    AUTOSTART.parent.mkdir(parents=True, exist_ok=True)
    AUTOSTART.write_text(
        "[Desktop Entry]\nType=Application\nName=AIpro Watch display\n"
        f"Exec={' '.join(_ADMIT_TO_DISPLAY)}\nNoDisplay=true\n"
    )
    for cookie in (*Path("/run/lightdm/root").glob(":0"), *Path("/home").glob("*/.Xauthority")):
        command = ("env", "DISPLAY=:0", f"XAUTHORITY={cookie}", *_ADMIT_TO_DISPLAY)
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            return
    print("The desktop cannot be reached just now. The window will open after its next login.")
