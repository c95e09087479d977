"""A stand-in for Lite 2.6 on an Ascend board. ONNX Runtime computes, with float16 outputs.

A file converted for one target is refused by the other. STAND_IN_FAULT is crash, wrong or dies.
"""

import configparser
import enum
import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

__version__ = "2.6.0"
_FAULT = os.environ.get("STAND_IN_FAULT")
ModelType = enum.Enum("ModelType", "MINDIR MINDIR_LITE")
FmkType = enum.Enum("FmkType", "ONNX MINDIR")


class Converter:
    optimize = "general"

    def convert(self, fmk_type, model_file, output_file, weight_file="", config_file=""):
        assert (fmk_type, self.save_type) == (FmkType.ONNX, ModelType.MINDIR)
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
        self.session = onnxruntime.InferenceSession(described["source"])

    def get_inputs(self):
        return [Tensor(np.zeros(self.shape, np.uint8))]

    def predict(self, inputs):
        if self.on_npu and _FAULT == "dies" and Path("npu-is-dead").exists():
            os.kill(os.getpid(), signal.SIGBUS)
        outputs = self.session.run(None, {self.name: inputs[0].array})
        if self.on_npu:
            outputs = [
                (out + (_FAULT == "wrong")).astype(np.float16).astype(np.float32) for out in outputs
            ]
        return [Tensor(output) for output in outputs]
