"""Ultralytics' YOLO26n on ONNX Runtime. It is AGPL, so it lives in a throwaway environment."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_app.core.errors import WatchError

# It times one pass over the video for each line that it reads. The network has two classes, as ours
# has, and no training, so it finds nothing and has no boxes to handle. Both are in its favour.
_PROGRAM = """
import sys, time
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

network, two_classes = YOLO("yolo26n.yaml"), DetectionModel("yolo26n.yaml", nc=2, verbose=False)
two_classes.args, two_classes.task = network.model.args, "detect"
network.model = two_classes
model = YOLO(network.export(format="onnx", imgsz=(384, 640)), task="detect")
for _ in sys.stdin:
    results = model.predict(sys.argv[1], stream=True, imgsz=(384, 640), verbose=False)
    times = [time.perf_counter() for _ in results][10:]
    print("rate", (len(times) - 1) / (times[-1] - times[0]), flush=True)
"""


@contextmanager
def running_peer(video: Path, scratch: Path, python: Path | None) -> Iterator[Callable[[], float]]:
    """Gives a function that times it in frames a second. Without `python` it is installed first."""
    if python is None:
        python = scratch / "peer" / "bin" / "python"
        subprocess.run([sys.executable, "-m", "venv", scratch / "peer"], check=True)
        packages = ["ultralytics", "onnx", "onnxslim", "onnxruntime"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(scratch)}
    with subprocess.Popen(
        [python.absolute(), "-c", _PROGRAM, video.absolute()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=scratch,
        env={**os.environ, **offline},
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
