"""What runs in MindSpore Lite's process.

That may be another interpreter than the app's, so this needs only Lite and NumPy, and keeps to
Python 3.7.
"""

from __future__ import annotations

import ctypes
import os
import time
from contextlib import suppress
from typing import Any, Sequence

import numpy as np

Shape = Sequence[int]


class Lite:
    """Converts, loads and runs models."""

    def __init__(self) -> None:
        import mindspore_lite

        self._lite = mindspore_lite
        self._models: dict[str, Any] = {}

    def version(self) -> tuple[str, list[Any]]:
        return self._lite.__version__, []

    def convert(
        self, source: str, stem: str, shapes: dict[str, Shape], ascend: dict[str, Any] | None
    ) -> tuple[None, list[Any]]:
        """Write `stem`.mindir. Once a process: Lite 2.0's second conversion gives a broken file."""
        os.chdir(os.path.dirname(stem))  # CANN's compiler leaves its scratch files where it runs.
        converter = self._lite.Converter()
        converter.save_type = self._lite.ModelType.MINDIR
        converter.input_shape = {name: list(shape) for name, shape in shapes.items()}
        config_file = ""
        if ascend:
            converter.optimize = "ascend_oriented"
            config_file = stem + ".ini"
            with open(config_file, "w") as file:
                file.write("[ascend_context]\n")
                file.writelines(
                    f"{key}={ascend[key]}\n"
                    for key in ("precision_mode", "provider")
                    if ascend[key]
                )
        converter.convert(self._lite.FmkType.ONNX, source, stem, config_file=config_file)
        return None, []

    def load(
        self, path: str, threads: int, ascend: dict[str, Any] | None
    ) -> tuple[None, list[Any]]:
        context = self._lite.Context()
        context.target = ["ascend" if ascend else "cpu"]
        context.cpu.thread_num = threads
        if ascend:
            context.ascend.device_id = ascend["device_id"]
            context.ascend.precision_mode = ascend["precision_mode"]
            if ascend["provider"]:
                if not hasattr(context.ascend, "provider"):
                    raise ValueError(f"Lite {self._lite.__version__} has no providers")
                context.ascend.provider = ascend["provider"]
        model = self._lite.Model()
        model.build_from_file(path, self._lite.ModelType.MINDIR, context)
        inputs = model.get_inputs()
        shape, dtype = tuple(inputs[0].shape), inputs[0].dtype.name.lower()
        self._models[path] = model, inputs, shape, dtype, _for_npu(shape, dtype) if ascend else None
        # Building frees megabytes in pieces, which glibc would keep.
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        return None, []

    def predict(self, batch: Any, path: str) -> tuple[list[float], list[Any]]:
        """The value is this process's CPU time before and after the model, for benchmarks."""
        model, inputs, shape, dtype, private = self._models[path]
        if batch.dtype.kind == "f" and dtype.startswith("float"):
            batch = batch.astype(dtype, copy=False)  # On a CPU, Lite widens a float16 input.
        # Lite compares only the number of bytes, so a transposed input would pass.
        if batch.shape != shape or batch.dtype != dtype:
            raise ValueError(
                f"the model takes {dtype} {list(shape)}, not {batch.dtype} {list(batch.shape)}"
            )
        if private is not None:
            private[...], batch = batch, private
        inputs[0].set_data_from_numpy(batch)
        started = time.process_time()
        outputs = model.predict(inputs)
        return [started, time.process_time()], [output.get_data_to_numpy() for output in outputs]


def _for_npu(shape: Shape, dtype: str) -> Any:
    """Lite may hand its address to the NPU, which wants it private, aligned and with room after."""
    size_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size_bytes + 64 + 32, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size_bytes].view(dtype).reshape(shape)
