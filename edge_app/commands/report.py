"""doctor --report: one archive for a bug report, with no secrets and no pictures."""

from __future__ import annotations

import json
import platform
import statistics
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Sequence
from contextlib import closing, suppress
from importlib import metadata
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from edge_app.board import npu
from edge_app.bundles.bundle import Bundle, open_bundle
from edge_app.config import Config
from edge_app.core.errors import WatchError
from edge_app.core.files import atomic_path
from edge_app.core.geometry import Size
from edge_app.core.images import read_image
from edge_app.core.version import __version__
from edge_app.outputs.encoding import VideoWriter
from edge_app.preprocess.dvpp import OPEN_TIMEOUT_SECONDS
from edge_app.preprocess.tensor import as_batch
from edge_app.preprocess.vdec import HardwareDecoder
from edge_app.runtime.base import relative_errors
from edge_app.runtime.choose import NPU_KINDS, open_runtime
from edge_app.runtime.processes import log_folder
from edge_app.sources.demo import SAMPLE_PICTURE

TIMED_RUNS = 10
MAX_CANN_LOGS = 6
MAX_LOG_BYTES = 1 << 20
CLIP_SIZE, CLIP_RATE = Size(1280, 720), 15


def write_report(path: Path, config: Config, checks: Sequence[dict[str, Any]]) -> None:
    """`checks` hold DVPP's other jobs. Of the configuration it takes only the NPU's keys."""
    bundles = []
    for model in config.model:
        with suppress(WatchError):  # The checks say what is wrong with it.
            bundles.append(open_bundle(model.bundle))
    report = {
        "version": __version__,
        "platform": platform.platform(),
        "python": platform.python_version(),
        "cann": npu.cann_version(),
        "npu-smi": _output_of("npu-smi", "info"),
        "memory": _output_of("free", "--mega"),
        "packages": sorted({f"{d.metadata['Name']} {d.version}" for d in metadata.distributions()}),
        "ascend": config.ascend.model_dump(),
        "checks": checks,
        "video_decoding": _try_video_decoding(config.ascend.device_id),
        "runtimes": {bundle.name: _try_each_runtime(bundle, config) for bundle in bundles},
    }
    cann_logs = sorted(Path.home().glob("ascend/log/**/*.log"), key=lambda log: log.stat().st_mtime)
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("report.json", json.dumps(report, indent=2))
        for log in (*log_folder().glob("*.log"), *cann_logs[-MAX_CANN_LOGS:]):
            with suppress(OSError):
                archive.writestr(f"logs/{log.name}", log.read_bytes()[-MAX_LOG_BYTES:])


def _try_each_runtime(bundle: Bundle, config: Config) -> dict[str, dict[str, Any]]:
    """On the built-in portrait. Errors are against the first runtime that works, a CPU's."""
    size = bundle.spec.input.shapes[0]
    batch, expected = as_batch(read_image(SAMPLE_PICTURE), size, bundle.spec.input), None
    outcomes: dict[str, dict[str, Any]] = {}
    for kind in ("onnx", "lite-cpu", *NPU_KINDS):
        marks = [time.perf_counter()]
        try:
            with closing(open_runtime(bundle, kind, config.ascend, max_workers=1)) as runtime:
                for _ in range(1 + TIMED_RUNS):
                    found = runtime.infer(batch)
                    marks.append(time.perf_counter())
        except WatchError as error:
            outcomes[kind] = {
                "failure": str(error),
                "seconds": round(time.perf_counter() - marks[0], 1),
            }
            continue
        expected = expected or found
        first, *later = np.diff(marks).tolist()
        outcomes[kind] = {
            "runtime": runtime.description,
            "first_call_seconds": round(first, 2),
            "milliseconds": round(1000 * statistics.median(later), 2),
            "worst_error": float(relative_errors(found, expected).max()),
        }
    return outcomes


def _try_video_decoding(device_id: int) -> str:
    """Plays an H.264 clip of the built-in portrait, over and over, at a camera's pace."""
    if not npu.has_npu(device_id):
        return "There is no NPU."
    with tempfile.TemporaryDirectory() as folder:
        path, picture = Path(folder) / "clip.ts", read_image(SAMPLE_PICTURE)
        with closing(VideoWriter(path, CLIP_SIZE, CLIP_RATE, live=False)) as writer:
            for number in range(2 * CLIP_RATE):
                writer.write(np.roll(picture, number, axis=1), number / CLIP_RATE)
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            packets = cycle([packet for packet in container.demux() if packet.size])
            decoder = HardwareDecoder(
                stream, name="report", device_id=device_id, per_second=None, if_cheaper=False
            )
            with closing(decoder):
                for packet in islice(packets, int(3 * OPEN_TIMEOUT_SECONDS * CLIP_RATE)):
                    decoder.pictures(packet)
                    if decoder.verdict:
                        break
                    time.sleep(1 / CLIP_RATE)
    return decoder.verdict or "The NPU's decoder gave no answer."


def _output_of(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=20, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stdout + done.stderr
