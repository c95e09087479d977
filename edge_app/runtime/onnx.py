"""ONNX Runtime: the fallback, and the reference for every conversion."""

from __future__ import annotations

import threading
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from edge_app.bundles.bundle import Bundle, read_reference
from edge_app.bundles.decoders import Tensors
from edge_app.core.errors import ModelError, WatchError
from edge_app.runtime.base import CPU_TOLERANCE, Runtime, check_agreement


class OnnxRuntime(Runtime):
    """Runs a bundle in this process, with `threads` for each of `workers` callers."""

    name = "onnx"
    description = f"ONNX Runtime {onnxruntime.__version__}, on the CPU"

    def __init__(self, bundle: Bundle, *, workers: int = 1, threads: int = 1) -> None:
        self.workers = workers
        self._bundle = bundle
        self._threads = threads
        self._sessions: dict[tuple[int, ...], Any] = {}
        self._loading = threading.Lock()
        self._free_lanes = threading.Semaphore(workers)

    def prepare(self, shape: tuple[int, ...]) -> None:
        with self._loading:
            if shape in self._sessions:
                return
            path = self._bundle.part_for(shape).model_path
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = self._threads
            options.log_severity_level = 4
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            if shape[3] == 3:
                options.add_free_dimension_override_by_name("height", shape[1])
                options.add_free_dimension_override_by_name("width", shape[2])
            try:
                session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
            except Exception as error:  # Its errors share no base class.
                raise WatchError(f"ONNX Runtime cannot load {path}: {error}") from error
            self._sessions[shape] = session

    def input_name(self, shape: tuple[int, ...]) -> str:
        self.prepare(shape)
        return str(self._sessions[shape].get_inputs()[0].name)

    def infer(self, batch: NDArray[Any]) -> Tensors:
        if batch.shape not in self._sessions:
            self.prepare(batch.shape)
        session = self._sessions[batch.shape]
        try:
            with self._free_lanes:
                return list(session.run(None, {session.get_inputs()[0].name: batch}))
        except Exception as error:
            raise WatchError(f"ONNX Runtime cannot run {self._bundle.name}: {error}") from error


def open_checked(bundle: Bundle, *, workers: int = 1, threads: int = 1) -> OnnxRuntime:
    """A runtime that has reproduced the bundle's stored reference."""
    if bundle.is_ready:
        raise ModelError(f"{bundle.model_path} is not an ONNX file.")
    runtime = OnnxRuntime(bundle, workers=workers, threads=threads)
    for part in (bundle, bundle.second_stage):
        if not (part and part.reference_path):
            continue
        batch, expected = read_reference(part.reference_path)
        who = f"ONNX Runtime and the reference stored in {part.folder}"
        try:
            check_agreement(runtime.infer(batch), expected, CPU_TOLERANCE, who)
        except ModelError as error:  # The bundle is at fault, so no other runtime would do better.
            raise WatchError(f"{error} Export the bundle again.") from error
    return runtime
