"""From the first release to this one, which lands on `om` through stand-ins, and back."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

from edge_app import __version__
from tests.support import exports
from tests.support.app import ROOT, STAND_INS

FIRST_RELEASE = "0b350df"
EVENTS = "aipro-watch events --format json"
TOOLKIT = "/usr/local/Ascend/ascend-toolkit"
SET_ENV = f"""
export ASCEND_TOOLKIT_HOME={TOOLKIT}/latest
export PATH=$ASCEND_TOOLKIT_HOME/bin:$PATH
export PYTHONPATH=$ASCEND_TOOLKIT_HOME/acl_path:$PYTHONPATH
export LD_LIBRARY_PATH=$ASCEND_TOOLKIT_HOME/lib64:$LD_LIBRARY_PATH
"""


def install_old_cann(board):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for folder in ("acl_path", "bin"):
            archive.add(STAND_INS / folder, folder)
    board.run(f"mkdir -p {TOOLKIT}/latest && tar -xC {TOOLKIT}/latest", data=packed.getvalue())
    board.run(f"cat > {TOOLKIT}/set_env.sh", data=SET_ENV.encode())
    version = b"# version: 1.0\ncompiler_running_version=[7.1.0.5.220:7.0.0]\n"
    board.run(f"cat > {TOOLKIT}/latest/version.cfg && touch /dev/davinci0", data=version)


def test_an_upgrade_keeps_events_and_settings_lands_on_om_and_can_be_rolled_back(board):
    Path("first").mkdir()
    source = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-xC", "first"], input=source, check=True)
    board.load_pictures()
    board.show("bare")
    Path("board.yaml").write_text(
        "# Kept.\ncamera: {source: 0, frozen_seconds: 0}\npreprocess: cpu\n"
        "web:\n  listen: 8080\n  password: correct horse battery\n"
    )
    board.push("--config", "board.yaml", checkout=Path("first").absolute())
    events = json.loads(board.run(EVENTS))
    assert events

    install_old_cann(board)
    outcome = board.push(
        "--web", "8081", "--model", exports.anchor_free(Path("best.onnx"), ["red"])
    )
    assert "best on om" in outcome
    assert "has no rule" in outcome
    configuration = board.run("cat /etc/aipro-watch/config.yaml")
    assert configuration.startswith("# Kept.")
    assert "correct horse battery" in configuration
    kept = json.loads(board.run(EVENTS))[-len(events) :]
    assert [{key: event[key] for key in events[0]} for event in kept] == events
    script = "from edge_app import Model; print(Model(runtime='onnx').labels)"
    for python in ("python3", "aipro-watch-python"):
        assert board.run(f'{python} -c "{script}"', user="board") == "['face', 'mask']"
    assert board.run("python3 -m edge_app --version", user="board") == __version__

    board.run("rm /dev/davinci0")
    assert "mask on onnx" in board.push("--rollback")
    assert json.loads(board.run(EVENTS))[-len(events) :] == events
