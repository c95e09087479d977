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
FONT_PACKAGE, FONT = "fonts-wqy-microhei", Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
DEVICE_GROUPS = ("video", "gpio", "HwHiAiUser", "HwDmUser", "HwBaseUser")

_MARK = '"""From AIpro Watch\'s push.sh'
_RUNNER = f'''{_MARK}: runs the current release."""
import os, sys
os.execv("{HOME}/current/launch", ["{NAME}", *sys.argv[1:]])
'''
_IMPORTER = f'''{_MARK}: `import edge_app` gives the current release."""
import os, sys
if sys.argv[:1] != ["-m"] or "edge_app" not in open("/proc/self/cmdline").read().split("\\0")[1:4]:
    _release = os.path.realpath("{HOME}/current")
    _packages = "%s/env/lib/python%d.%d/site-packages" % (_release, *sys.version_info[:2])
    if not os.path.isdir(_packages):
        raise ImportError("AIpro Watch was installed for another Python. Use: {NAME}-python")
    sys.path[:0] = [_release + "/app", _packages]
    del sys.modules[__name__]
    import edge_app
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
    """Provide /etc/aipro-watch, the commands, `python -m edge_app` and `import edge_app`."""
    point(Path("/etc", NAME), HOME / "current" / "etc")
    point(Path("/usr/local/bin", NAME), HOME / "current" / "launch")
    python_command = Path("/usr/local/bin", f"{NAME}-python")
    python_command.write_text(f'#!/bin/sh\nexec {HOME}/current/launch --python "$@"\n')
    python_command.chmod(0o755)
    for python in {"/usr/local/miniconda3/bin/python", "/usr/bin/python3"}:
        if os.path.exists(python):
            packages = run(python, "-Ic", "import sysconfig; print(sysconfig.get_path('purelib'))")
            package = Path(packages.strip(), "edge_app")
            runner = package / "__main__.py"
            if not runner.exists() or runner.read_text().startswith(_MARK):  # Or it is the owner's.
                package.mkdir(parents=True, exist_ok=True)
                (package / "__init__.py").write_text(_IMPORTER)
                runner.write_text(_RUNNER)


def provide_font(sent: Path) -> None:
    """One for Chinese names on video: the pusher's own if it sent one, else the distribution's."""
    if FONT.exists():
        return
    if sent.exists():
        FONT.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sent, FONT)
        return
    try:
        run("timeout", "60", "apt-get", "install", "--download-only", "-y", FONT_PACKAGE)
        run("apt-get", "install", "--no-download", "-y", FONT_PACKAGE)
    except (PushError, OSError):
        print(f"Chinese names cannot be drawn on video until {FONT_PACKAGE} is installed here.")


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
