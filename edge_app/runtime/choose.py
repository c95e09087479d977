"""Opening the runtime that was asked for, or the best one that works."""

from __future__ import annotations

import logging
import shutil
from functools import partial
from pathlib import Path

from edge_app.board import npu
from edge_app.bundles.bundle import Bundle
from edge_app.core.errors import ModelError
from edge_app.runtime.auto import FirstThatWorks, NpuAbsentError, NpuOrCpu
from edge_app.runtime.base import Runtime, usable_cores
from edge_app.runtime.compiled import CompiledRuntime
from edge_app.runtime.lite_install import find_lite
from edge_app.runtime.processes import LiteProcess, OmProcess
from edge_app.runtime.target import AscendSettings, Target

log = logging.getLogger(__name__)

NPU_KINDS = ("ascend", "om")
KINDS_OF_SUFFIX = {".mindir": ("ascend", "lite-cpu"), ".om": ("om",)}
"""What can run a ready file. Any other is ONNX, which all can."""


def open_runtime(
    bundle: Bundle,
    name: str = "auto",
    ascend: AscendSettings | None = None,
    *,
    max_workers: int = 2,
    threads: int = 0,
    unattended: bool = False,
) -> Runtime:
    """A runtime asked for by name never falls back; `auto` does, and says why.

    With `unattended`, `auto` never waits for the NPU's compiler, nor repeats a failed conversion.
    """
    ascend = _usable(ascend or AscendSettings(), bundle)
    kinds = KINDS_OF_SUFFIX.get(bundle.model_path.suffix.lower(), (*NPU_KINDS, "lite-cpu", "onnx"))
    start = partial(_start, bundle, ascend, max_workers, threads, unattended and name == "auto")
    if name not in ("auto", *kinds):
        raise ModelError(f"{bundle.model_path} runs only on {' or '.join(kinds)}, not on {name}.")
    if name != "auto" or len(kinds) == 1:
        runtime = start(kinds[0] if name == "auto" else name)
        log.info("%s runs on %s.", bundle.name, runtime.description)
        return runtime
    on_cpu = [kind for kind in kinds if kind not in NPU_KINDS]
    is_quantised = bool(bundle.spec.quantised)
    open_cpu = partial(FirstThatWorks, bundle.name, on_cpu, start, is_quantised=is_quantised)
    if not npu.is_expected(ascend.device_id):
        return open_cpu()
    if is_quantised:
        log.warning("%s is quantised, and the NPU needs a float export.", bundle.name)
        return open_cpu()
    on_npu = [kind for kind in kinds if kind in NPU_KINDS]
    return NpuOrCpu(bundle.name, on_npu, start, open_cpu, impatient=unattended)


def _usable(ascend: AscendSettings, bundle: Bundle) -> AscendSettings:
    """Either of these settings fails on a max pool, or compiles again at every load."""
    if bundle.is_ready or not (ascend.provider or ascend.precision_mode == "enforce_origin"):
        return ascend
    log.warning(
        "provider and enforce_origin are for ready MINDIR files, and not for %s.", bundle.name
    )
    mode = "enforce_fp16" if ascend.precision_mode == "enforce_origin" else ascend.precision_mode
    return ascend.model_copy(update={"provider": "", "precision_mode": mode})


def _start(
    bundle: Bundle,
    ascend: AscendSettings,
    max_workers: int,
    threads: int,
    remembers: bool,
    kind: str,
) -> Runtime:
    cores = usable_cores()
    # Two one-thread workers do more than one with two threads, and each costs about 200 MB.
    workers, threads = min(cores, max_workers), min(threads or max(cores // 3, 1), cores, 4)
    if kind == "onnx":
        from edge_app.runtime.onnx import open_checked  # Loading it takes time and 30 MB.

        return open_checked(bundle, workers=workers, threads=threads)
    if kind == "lite-cpu":
        target = Target(threads=threads, is_foreign=not bundle.spec.architecture)
        return CompiledRuntime(
            bundle, partial(LiteProcess, _require_lite()), target, workers=workers
        )
    _require_npu(ascend.device_id)
    target = Target(ascend, uses_om=kind == "om", remembers_failures=remembers)
    if kind == "om":
        if not bundle.is_ready and not shutil.which("atc"):
            raise ModelError("CANN's converter, atc, is not on the path. Install the CANN toolkit.")
        return CompiledRuntime(bundle, OmProcess, target)
    if not bundle.is_ready and not npu.suits_lite(version := npu.cann_version()):
        raise ModelError(
            f"MindSpore Lite cannot convert with CANN {version}: it needs 7.5 (release 8.0.RC3)."
        )
    return CompiledRuntime(bundle, partial(LiteProcess, _require_lite()), target)


def _require_lite() -> Path:
    python = find_lite()
    if python is None:
        raise ModelError("MindSpore Lite is not installed. Run: python -m edge_app install-lite.")
    return python


def _require_npu(device_id: int) -> None:
    if not npu.has_npu(device_id):
        raise NpuAbsentError(f"There is no Ascend NPU at {npu.device_node(device_id)}.")
    if not npu.cann_version():
        raise ModelError(f"CANN's environment is not set. Run: source {npu.CANN_SCRIPT}.")
