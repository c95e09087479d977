"""The process that converts a model with CANN's `atc`, or runs an .om file through pyACL."""

from __future__ import annotations

import math
import os
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_app.board.acl import DEVICE_TO_HOST, HOST_TO_DEVICE, checked, copy, open_device
from edge_app.core.rpc import serve

Shape = tuple[int, ...]
_FLOAT_OF_BYTES = {2: np.float16, 4: np.float32}
_PRECISION_MODES = {
    "preferred_optimal": "allow_mix_precision",
    "preferred_fp32": "allow_fp32_to_fp16",
    "enforce_fp32": "force_fp32",
}
"""atc's names for Lite's."""


@dataclass(frozen=True)
class _Loaded:
    model: int
    datasets: tuple[int, int]
    input: tuple[int, int]
    """Its address on the device, and its size."""
    outputs: list[tuple[int, Any]]
    """Each one's address, and the array that it is copied to."""


class Om:
    def __init__(self) -> None:
        import acl

        self._acl = acl
        self._resources: ExitStack | None = None
        self._models: dict[str, _Loaded] = {}

    def version(self) -> tuple[str, list[Any]]:
        return self._acl.get_soc_name(), []

    def convert(
        self,
        source: str,
        stem: str,
        shapes: dict[str, Shape],
        ascend: dict[str, Any],
        input_format: str | None = None,
    ) -> tuple[None, list[Any]]:
        """Write `stem`.om."""
        ((name, shape),) = shapes.items()
        flags = {
            "framework": 5,  # ONNX
            "model": source,
            "output": stem,
            "soc_version": self._acl.get_soc_name(),
            "input_shape": f"{name}:{','.join(map(str, shape))}",
            "input_format": input_format,
            "precision_mode": _PRECISION_MODES.get(ascend["precision_mode"], "force_fp16"),
            "output_type": "FP32",
            "log": "error",
        }
        command = ["atc", *(f"--{key}={value}" for key, value in flags.items() if value)]
        status = subprocess.call(command, cwd=os.path.dirname(stem), env=_environment_for_atc())
        if status in (-signal.SIGKILL, 128 + signal.SIGKILL):  # The second is from atc's script.
            raise RuntimeError("atc died of SIGKILL")
        if status or not os.path.exists(f"{stem}.om"):
            raise RuntimeError(f"atc exited with status {status}")
        return None, []

    def load(
        self, path: str, threads: int, ascend: dict[str, Any], output_shapes: Sequence[Shape] = ()
    ) -> tuple[None, list[Any]]:
        """atc may reorder the outputs, so they are put in the order of `output_shapes`."""
        mdl = self._acl.mdl
        if self._resources is None:
            self._resources = ExitStack()
            open_device(self._acl, ascend["device_id"], self._resources)
        model, described = checked("load_from_file", mdl.load_from_file(path)), mdl.create_desc()
        checked("get_desc", mdl.get_desc(described, model))
        if mdl.get_num_inputs(described) != 1:
            raise ValueError("the model has several inputs, or a dynamic shape")
        inputs, outputs = mdl.create_dataset(), mdl.create_dataset()
        input_bytes = mdl.get_input_size_by_index(described, 0)
        arrays = []
        for number in range(mdl.get_num_outputs(described)):
            shape = tuple(
                checked("get_output_dims", mdl.get_output_dims(described, number))["dims"]
            )
            size_bytes = mdl.get_output_size_by_index(described, number)
            # A buffer may be padded, but never to twice its size.
            dtype = np.float32 if size_bytes >= 4 * math.prod(shape) else np.float16
            arrays.append((self._add_buffer(outputs, size_bytes), np.empty(shape, dtype)))
        ordered = []
        for shape in output_shapes:
            alike = [n for n, (_, array) in enumerate(arrays) if array.shape == tuple(shape)]
            ordered += [arrays.pop(number) for number in alike[:1]]
        address = self._add_buffer(inputs, input_bytes)
        self._models[path] = _Loaded(
            model, (inputs, outputs), (address, input_bytes), ordered + arrays
        )
        return None, []

    def predict(self, batch: Any, path: str) -> tuple[list[float], list[Any]]:
        """The value is this process's CPU time before and after the model, for benchmarks."""
        loaded, (address, size_bytes) = self._models[path], self._models[path].input
        if batch.dtype.kind == "f":
            batch = batch.astype(_FLOAT_OF_BYTES.get(size_bytes // batch.size, batch.dtype))
        if batch.nbytes != size_bytes:
            raise ValueError(
                f"the model takes {size_bytes} bytes, not {batch.dtype} {list(batch.shape)}"
            )
        copy(self._acl, address, batch.ctypes.data, size_bytes, HOST_TO_DEVICE)
        started = time.process_time()
        checked("execute", self._acl.mdl.execute(loaded.model, *loaded.datasets))
        ended = time.process_time()
        for source, array in loaded.outputs:
            copy(self._acl, array.ctypes.data, source, array.nbytes, DEVICE_TO_HOST)
        return [started, ended], [
            array.astype(np.float32, copy=False) for _, array in loaded.outputs
        ]

    def _add_buffer(self, dataset: int, size_bytes: int) -> int:
        address: int = checked("malloc", self._acl.rt.malloc(size_bytes, 0))
        buffer = self._acl.create_data_buffer(address, size_bytes)
        checked("add_dataset_buffer", self._acl.mdl.add_dataset_buffer(dataset, buffer))
        return address


def _environment_for_atc() -> dict[str, str]:
    """atc embeds the first python3 on the path, and needs NumPy in it. That must be ours.

    It finds the library through python3-config, which only the base of a virtual environment has.
    """
    programs = [os.path.dirname(sys.executable), os.path.join(sys.base_prefix, "bin")]
    ours = {"PATH": programs, "PYTHONPATH": [sysconfig.get_path("purelib")]}
    return {
        **os.environ,
        **{
            name: os.pathsep.join(filter(None, [*folders, os.environ.get(name)]))
            for name, folders in ours.items()
        },
    }


if __name__ == "__main__":
    serve(Om())
