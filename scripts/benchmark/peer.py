"""Ultralytics' YOLO26n, through its `predict`. It is AGPL, so it gets a throwaway environment."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size

# It times one pass over the video for each line that it reads. The network has two classes, as ours
# has, and no training, so it finds nothing and has no boxes to handle. Both are in its favour.
_PROGRAM = """
import sys, time
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

network, two_classes = YOLO("yolo26n.yaml"), DetectionModel("yolo26n.yaml", nc=2, verbose=False)
two_classes.args, two_classes.task = network.model.args, "detect"
network.model = two_classes
video, engine, size = sys.argv[1], sys.argv[2], (int(sys.argv[3]), int(sys.argv[4]))
model = YOLO(network.export(format=engine, imgsz=size), task="detect")
for _ in sys.stdin:
    results = model.predict(video, stream=True, imgsz=size, verbose=False)
    times = [time.perf_counter() for _ in results][10:]
    print("rate", (len(times) - 1) / (times[-1] - times[0]), flush=True)
"""


def peer_python(scratch: Path, given: Path | None) -> Path:
    """The interpreter that was given, or else a new environment's."""
    if given:
        return given
    python = scratch / "peer" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", scratch / "peer"], check=True)
    packages = ["ultralytics", "onnx", "onnxslim", "onnxruntime", "openvino"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


@contextmanager
def running_peer(
    video: Path, scratch: Path, python: Path, engine: str, size: Size
) -> Iterator[Callable[[], float]]:
    """Gives a function that times it in frames a second. Its export is left in `scratch`."""
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(scratch)}
    # MindSpore is held to AVX2 by this key, which would slow the peer too.
    inherited = {key: value for key, value in os.environ.items() if key != "ONEDNN_MAX_CPU_ISA"}
    with subprocess.Popen(
        [python.absolute(), "-c", _PROGRAM, video.absolute(), engine, *map(str, size[::-1])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=scratch,
        env={**inherited, **offline},
        text=True,
    ) as peer:

        def rate() -> float:
            assert peer.stdin and peer.stdout
            print(file=peer.stdin, flush=True)
            for line in peer.stdout:
                if line.startswith("rate "):
                    return float(line.split()[1])
            raise WatchError("YOLO26n did not run. Its error is above.")

        rate()
        yield rate
