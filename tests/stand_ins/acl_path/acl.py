"""A stand-in for pyACL. It moves real pixels through padded buffers, and refuses what DVPP would.

Fresh memory holds noise, and work happens only when the stream is synchronised. The environment
sets STAND_IN_SOC, STAND_IN_FAULT (wrong, crash, narrow) and STAND_IN_LOG, to which refusals
and, at the end, a count of resources are written. The NPU is down while the file that
STAND_IN_DEAD names exists.
"""

import ctypes
import io
import itertools
import json
import os
import signal
import sys
import threading
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import vdec
from PIL import Image, ImageOps

NV12, BGR888, BAD_PARAMETER = 1, 13, 100000
_SOC = os.environ.get("STAND_IN_SOC", "Ascend310B4")
_FAULT = os.environ.get("STAND_IN_FAULT")
_handles = itertools.count(1 << 20, 128)
_live = {}
_made = Counter()
_queued = []


def _log(entry):
    if path := os.environ.get("STAND_IN_LOG"):
        with open(path, "a") as log:
            print(json.dumps(entry), file=log)


def _need(condition, rule):
    if not condition:
        raise ValueError(rule)


def _refusing(function):
    def call(*arguments):
        try:
            return function(*arguments) or 0
        except (ValueError, KeyError, AttributeError) as broken:
            _log({"refused": f"{function.__name__}: {broken!r}"})
            return BAD_PARAMETER

    call.__name__ = function.__name__
    return call


def _make(kind, **fields):
    _need(kind == "acl" or _made["acl"], "acl.init comes first")
    _need(kind in ("acl", "device", "context") or _made["context"], "a context comes first")
    handle = next(_handles)
    _live[handle] = SimpleNamespace(kind=kind, **fields)
    _made[kind] += 1
    return handle


def _destroyer(kind):
    @_refusing
    def destroy(handle):
        _need(_live[handle].kind == kind, f"not a {kind}")
        is_callback = threading.current_thread() is not threading.main_thread()
        _need(is_callback or not _queued, "the stream is still working")
        del _live[handle]

    return destroy


def _only(kind):
    return next(handle for handle, thing in _live.items() if thing.kind == kind)


def init():
    return 100002 if _made["acl"] else _make("acl") and 0


def finalize():
    del _live[_only("acl")]
    _log({"made": _made, "leaked": [thing.kind for thing in _live.values()]})
    return 0


def get_soc_name():
    return _SOC


@_refusing
def memcpy(to, to_max, source, size, kind):
    _need(kind in (1, 2) and size <= to_max, "kind or size")
    device = _live[to if kind == 1 else source].memory
    _need(size <= len(device), "past the end of the buffer")
    if kind == 1:
        ctypes.memmove(device.ctypes.data, source, size)
    else:
        ctypes.memmove(to, device.ctypes.data, size)


@_refusing
def synchronize_stream(stream):
    _need(_live[stream].kind == "stream", "not a stream")
    while _queued:
        _queued.pop(0)()


def _check_picture(picture):
    _need(picture.width >= 10 and picture.height >= 6, "under 10x6")
    _need(
        picture.height_stride >= picture.height and picture.height_stride % 2 == 0, "height stride"
    )
    plane = picture.width_stride * picture.height_stride
    if picture.format == NV12:
        _need(picture.width % 2 == picture.height % 2 == 0, "NV12 needs even sides")
        _need(
            picture.width_stride % 16 == 0 and picture.width_stride >= max(picture.width, 32),
            "width stride",
        )
        _need(max(picture.width, picture.height) <= 8192 and picture.size >= plane * 3 // 2, "size")
    else:
        _need(picture.format == BGR888 and max(picture.width, picture.height) <= 4096, "format")
        _need(
            picture.width_stride == (picture.width + 15) // 16 * 48 and picture.size == plane,
            "BGR strides",
        )
    _need(len(_live[picture.data].memory) >= picture.size, "the buffer is too small")


def _planes(picture, width_stride, height_stride):
    memory = _live[picture.data].memory[: width_stride * height_stride * 3 // 2]
    rows = memory.reshape(-1, width_stride)
    return rows[:height_stride], rows[height_stride:].reshape(height_stride // 2, -1, 2)


def _to_nv12(bgr, narrow):
    luma, red, blue = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb).astype(np.float32))
    chroma = cv2.resize(cv2.merge((blue, red)), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if narrow:
        luma, chroma = 16 + luma * 219 / 255, 128 + (chroma - 128) * 224 / 255
    return np.rint(luma).astype(np.uint8), np.rint(chroma).astype(np.uint8)


def _jpeg_strides(width, height):
    step = 64 if "310B" in _SOC else 128
    return (width + step - 1) // step * step, (height + 15) // 16 * 16


def dvpp_jpeg_predict_dec_size(host, size, pixel_format):
    width_stride, height_stride = _jpeg_strides(
        *Image.open(io.BytesIO(ctypes.string_at(host, size))).size
    )
    return width_stride * height_stride * 3 // 2, 0


@_refusing
def dvpp_jpeg_decode_async(channel, data, size, output, stream):
    _need(_live[channel].is_open, "no channel")
    image = Image.open(io.BytesIO(_live[data].memory[:size].tobytes()))
    _need(not image.info.get("progressive") and image.mode != "CMYK", "not a baseline JPEG")
    _need(all(32 <= side <= 8192 for side in image.size), "JPEG size")
    bgr = np.asarray(ImageOps.exif_transpose(image).convert("RGB"))[..., ::-1]
    picture, strides = _live[output], _jpeg_strides(*bgr.shape[1::-1])
    _need((picture.width_stride, picture.height_stride) == strides, "decoder strides")
    _check_picture(picture)

    def work():
        for plane, pixels in zip(_planes(picture, *strides), _to_nv12(bgr, narrow=False)):
            plane[: pixels.shape[0], : pixels.shape[1]] = pixels

    _queued.append(work)


@_refusing
def dvpp_vpc_crop_and_paste_async(channel, source, output, crop, paste, stream):
    _need(_live[channel].is_open, "no channel")
    source, output, crop, paste = (_live[handle] for handle in (source, output, crop, paste))
    _need(output.format == NV12 and max(output.width, output.height) <= 4096, "output")
    for picture, area in ((source, crop), (output, paste)):
        _check_picture(picture)
        _need(
            area.left % 2 == area.top % 2 == 0 and area.right % 2 == area.bottom % 2 == 1,
            "ROI parity",
        )
        _need(area.right < picture.width and area.bottom < picture.height, "ROI outside")
        area.size = area.right - area.left + 1, area.bottom - area.top + 1
        _need(area.size[0] >= 10 and area.size[1] >= 6, "ROI under 10x6")
    _need(paste.left % 16 == paste.size[0] % 16 == 0, "paste alignment")
    _need(all(1 / 32 <= new / old <= 16 for new, old in zip(paste.size, crop.size)), "scale")
    if _FAULT == "crash" and _made["roi"] > 100:
        os.kill(os.getpid(), signal.SIGSEGV)

    def cut(plane, area, step):
        return plane[
            area.top // step : (area.bottom + 1) // step,
            area.left // step : (area.right + 1) // step,
        ]

    def work():
        if source.format == BGR888:
            rows = _live[source.data].memory[: source.size].reshape(source.height_stride, -1, 3)
            parts = _to_nv12(cv2.resize(cut(rows, crop, 1), paste.size), narrow=_FAULT == "narrow")
        else:
            planes = _planes(source, source.width_stride, source.height_stride)
            parts = [cut(plane, crop, step) for plane, step in zip(planes, (1, 2))]
        for plane, part, step in zip(
            _planes(output, output.width_stride, output.height_stride), parts, (1, 2)
        ):
            area = cut(plane, paste, step)
            area[:] = cv2.resize(part[::-1] if _FAULT == "wrong" else part, area.shape[1::-1])

    _queued.append(work)


def _setter(field):
    return lambda handle, value: setattr(_live[handle], field, value) or 0


def _noise(size):
    return np.resize(np.random.default_rng(0).integers(0, 256, 4099, np.uint8), size)


def load_from_file(path):
    """The stand-in for atc wrote it. Its outputs come in the reverse order."""
    if os.path.exists(os.environ.get("STAND_IN_DEAD", "")):
        return 0, 507011
    from half_precision import half_session

    described = json.loads(Path(path).read_text())
    session = half_session(described["source"])
    kind = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}[session.get_inputs()[0].type]
    blank = np.zeros(described["shape"], kind)

    def run(batch):
        outputs = session.run(None, {described["input"]: batch})[::-1]
        return [output + described["error"] for output in outputs]

    return _make("model", run=run, blank=blank, outputs=run(blank)), 0


@_refusing
def execute(model, inputs, outputs):
    _need(not os.path.exists(os.environ.get("STAND_IN_DEAD", "")), "the device is down")
    model, (source,) = _live[model], _live[inputs].buffers
    batch = _live[source].memory.view(model.blank.dtype).reshape(model.blank.shape)
    for address, output in zip(_live[outputs].buffers, model.run(batch)):
        _live[address].memory[:] = output.ravel().view(np.uint8)


def create_data_buffer(address, size):
    _need(len(_live[address].memory) == size, "not the buffer's size")
    return address


def _described(handle):
    return _live[_live[handle].model]


mdl = SimpleNamespace(
    load_from_file=load_from_file,
    create_desc=lambda: _make("description"),
    get_desc=_setter("model"),
    get_num_inputs=lambda handle: 1,
    get_num_outputs=lambda handle: len(_described(handle).outputs),
    get_input_size_by_index=lambda handle, number: _described(handle).blank.nbytes,
    get_output_size_by_index=lambda handle, number: _described(handle).outputs[number].nbytes,
    get_output_dims=lambda handle, n: ({"dims": list(_described(handle).outputs[n].shape)}, 0),
    create_dataset=lambda: _make("dataset", buffers=[]),
    add_dataset_buffer=lambda dataset, buffer: (
        dataset,
        _live[dataset].buffers.append(buffer) or 0,
    ),
    execute=execute,
)
rt = SimpleNamespace(
    malloc=lambda size, policy: (_make("buffer", memory=_noise(size)), 0),
    set_device=lambda number: 0 if number == 0 and _make("device") else 107001,
    reset_device=lambda number: _destroyer("device")(_only("device")),
    create_context=lambda number: (_make("context"), 0),
    destroy_context=_destroyer("context"),
    create_stream=lambda: (_make("stream"), 0),
    destroy_stream=_destroyer("stream"),
    memcpy=memcpy,
    synchronize_stream=synchronize_stream,
)
media = SimpleNamespace(
    dvpp_create_channel_desc=lambda: _make("channel", is_open=False),
    dvpp_destroy_channel_desc=lambda h: (
        BAD_PARAMETER if _live[h].is_open else _destroyer("channel")(h)
    ),
    dvpp_create_channel=lambda handle: _setter("is_open")(handle, True),
    dvpp_destroy_channel=lambda handle: _setter("is_open")(handle, False),
    dvpp_malloc=lambda size: (_make("buffer", memory=_noise(size)), 0),
    dvpp_free=_destroyer("buffer"),
    dvpp_create_pic_desc=lambda: _make("picture"),
    dvpp_destroy_pic_desc=_destroyer("picture"),
    dvpp_create_roi_config=lambda left, right, top, bottom: _make(
        "roi", left=left, right=right, top=top, bottom=bottom
    ),
    dvpp_destroy_roi_config=_destroyer("roi"),
    dvpp_jpeg_predict_dec_size=dvpp_jpeg_predict_dec_size,
    dvpp_jpeg_decode_async=dvpp_jpeg_decode_async,
    dvpp_vpc_crop_and_paste_async=dvpp_vpc_crop_and_paste_async,
    **{
        f"dvpp_set_pic_desc_{field}": _setter(field)
        for field in ("data", "format", "width", "height", "width_stride", "height_stride", "size")
    },
)
vdec.install(sys.modules[__name__])
