"""A stand-in for Lite 2.6 on an Ascend board. ONNX Runtime computes, in float16 for the NPU.

A file converted for one target is refused by the other. STAND_IN_FAULT is compiler, crash or wrong.
The NPU is down while the file that STAND_IN_DEAD names exists.
"""

import configparser
import enum
import json
import mmap
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
from half_precision import half_session

__version__ = "2.6.0"
_FAULT = os.environ.get("STAND_IN_FAULT")
ModelType = enum.Enum("ModelType", "MINDIR MINDIR_LITE")
FmkType = enum.Enum("FmkType", "ONNX MINDIR")


class Converter:
    optimize = "general"

    def convert(self, fmk_type, model_file, output_file, weight_file="", config_file=""):
        assert (fmk_type, self.save_type) == (FmkType.ONNX, ModelType.MINDIR)
        if self.optimize == "ascend_oriented":
            if not os.fork():  # As CANN's multiprocessing.Manager, which keeps every pipe open.
                os.close(0)
                time.sleep(600)
                os._exit(0)
            if _FAULT == "compiler":
                os.kill(os.getpid(), signal.SIGSEGV)
        config = configparser.ConfigParser()
        config.read(config_file)
        described = {
            "source": model_file,
            "shapes": self.input_shape,
            "target": "ascend" if self.optimize == "ascend_oriented" else "cpu",
            "config": {name: dict(config[name]) for name in config.sections()},
        }
        Path(f"{output_file}.mindir").write_text(json.dumps(described))


class Context:
    def __init__(self):
        self.cpu = SimpleNamespace(thread_num=0)
        self.ascend = SimpleNamespace(device_id=0, precision_mode="enforce_fp16", provider="")


class Tensor:
    def __init__(self, array):
        self.array, self.shape = array, list(array.shape)
        self.dtype = SimpleNamespace(name=array.dtype.name.upper())

    def set_data_from_numpy(self, array):
        self.array = array

    def get_data_to_numpy(self):
        return self.array


class Model:
    def build_from_file(self, model_path, model_type, context=None, config_path=""):
        described = json.loads(Path(model_path).read_text())
        self.on_npu = context.target == ["ascend"]
        if self.on_npu and _FAULT == "crash":
            print(
                "[ERROR] ME(1,2,python):2027 [mindspore/model_process.cc:1] Load] "
                "aclmdlLoadFromMem failed",
                flush=True,
            )
            os.kill(os.getpid(), signal.SIGSEGV)
        if [described["target"]] != context.target:
            raise RuntimeError("build_from_file failed! Error is Common error code.")
        if self.on_npu:
            wanted = {
                key: value
                for key, value in vars(context.ascend).items()
                if value and key != "device_id"
            }
            assert described["config"] == {"ascend_context": wanted}
        ((self.name, self.shape),) = described["shapes"].items()
        self.session = (half_session if self.on_npu else onnxruntime.InferenceSession)(
            described["source"]
        )

    def get_inputs(self):
        return [Tensor(np.zeros(self.shape, np.uint8))]

    def predict(self, inputs):
        if self.on_npu and os.path.exists(os.environ.get("STAND_IN_DEAD", "")):
            os.kill(os.getpid(), signal.SIGBUS)
        outputs = self.session.run(None, {self.name: inputs[0].array})
        if self.on_npu:
            assert inputs[0].array.ctypes.data % 64 == 0
            assert not isinstance(inputs[0].array.base, mmap.mmap)
            outputs = [output + (_FAULT == "wrong") for output in outputs]
        return [Tensor(output) for output in outputs]
