"""The command line. It loads nothing heavy, so that --help is instant."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from edge_app.core.errors import WatchError, suggest
from edge_app.core.version import __version__


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """An argument in the wrong place may be a camera's address, with its password."""
        super().error(re.sub(r"\S*(:/|@)\S*", "ADDRESS", message))


def _fraction(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0 to 1")


def _pixels(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of pixels")
    return int(text)


def _positive(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not float(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return float(text)


def _bands(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]+(, ?[0-9]+){2}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not three band numbers, such as 4,3,2")
    return list(map(int, text.split(",")))


def _picture_path(text: str, others: Sequence[str] = ()) -> Path:
    if not text.lower().endswith((".png", ".jpg", ".jpeg", *others)):
        raise argparse.ArgumentTypeError(f"'{text}' must end in .png or .jpg")
    return Path(text)


class _Rename(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        options: argparse.Namespace,
        text: Any,
        flag: Any = None,
    ) -> None:
        old, _, new = text.partition("=")
        options.rename = {**getattr(options, "rename", {}), old: new or None}


def _engine_flags(parser: Parser) -> None:
    parser.add_argument(
        "--runtime", choices=("auto", "ascend", "om", "lite-cpu", "onnx"), help="default: auto"
    )
    parser.add_argument("--preprocess", choices=("auto", "dvpp", "cpu"), help="default: auto")


def _npu_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="take the runtime's and the NPU's settings")
    add("--device-id", type=int, metavar="N", help="which NPU; default: 0")


def _loop_flags(parser: Parser) -> None:
    parser.add_argument(
        "--camera",
        action="append",
        metavar="SOURCE",
        help="0, /dev/v4l/by-id/..., rtsp://..., a video, a picture, a folder, or demo; repeatable",
    )
    parser.add_argument(
        "--model",
        action="append",
        metavar="MODEL",
        help="a built-in name, a bundle or a YOLO's .onnx; repeatable; default: mask",
    )
    _engine_flags(parser)


def _watch_flags(parser: Parser) -> None:
    add = parser.add_argument
    _loop_flags(parser)
    add("--config", type=Path, metavar="FILE", help="YAML; flags win over it")
    add(
        "--gpio",
        action="append",
        metavar="PIN",
        help="a physical header pin that follows the alerts",
    )
    add(
        "--show",
        action=argparse.BooleanOptionalAction,
        help="a window; on where there is a display",
    )
    add(
        "--save",
        metavar="FILE",
        help="an annotated video, picture or folder of pictures",
    )
    add(
        "--web",
        metavar="[HOST:]PORT",
        help="serve the live page; on 127.0.0.1 unless HOST is given",
    )
    add("--results", metavar="FILE", help="JSON Lines, one for each frame analysed")
    add("--min-score", type=_fraction, metavar="X", help="the lowest score kept in results")
    add("--every-frame", action="store_true", help="no dropped frames, motion gating or rate limit")
    add(
        "--motion",
        action=argparse.BooleanOptionalAction,
        help="skip still frames; on for live cameras",
    )
    add("--version", action="version", version=__version__)


def _eval_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder of labelled pictures, or a COCO file")
    add("--labels", type=Path, metavar="FILE", help="a COCO file that is kept apart from DATA")
    add(
        "--split", choices=("train", "val", "test", "all"), help="default: val, else test, else all"
    )
    add("--model", metavar="MODEL", help="default: mask")
    _engine_flags(parser)
    add(
        "--min-score",
        type=_fraction,
        metavar="X",
        help="the lowest score that counts; default: 0.001",
    )
    add(
        "--eval_shape",
        type=int,
        metavar="SIDE",
        help="one square input, in place of the bundle's shapes",
    )
    add(
        "--rename",
        action=_Rename,
        metavar="OLD=NEW",
        help="give a class the model's name; OLD= drops it",
    )
    add(
        "--plot",
        type=_picture_path,
        metavar="FILE",
        help="default: precision-recall.png for a detector, otherwise confusion.png",
    )
    add("--min-size", type=_pixels, metavar="PIXELS", help="narrower labelled boxes do not count")
    add("--ap-points", type=int, choices=(11, 101), help="11 is VOC 2007's AP50; default: 101")
    add("--preset", metavar="NAME", help="the form of a MINDIR file that has no model.yaml")
    _npu_flags(parser)
    add("--json", type=Path, metavar="FILE", help="also write the figures here")


def _convert_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="DATA", help="a folder of pictures with labelled boxes")
    add("target", type=Path, metavar="NEW_FOLDER")
    add("--format", type=str.lower, choices=("coco", "voc", "yolo"), required=True)
    add("--min-size", type=_pixels, metavar="PIXELS", help="drop the boxes that are narrower")
    add("--rename", action=_Rename, metavar="OLD=NEW", help="rename a class; OLD= drops it")


def _map_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("picture", type=Path, metavar="PICTURE", help="a large aerial picture")
    add(
        "--save",
        type=partial(_picture_path, others=(".tif", ".tiff")),
        metavar="FILE",
        help="the coloured map, or a .tif of class numbers; default: NAME-map.png",
    )
    add("--bands", type=_bands, metavar="R,G,B", help="of a multi-band file, counted from 1")
    add("--white", type=_positive, metavar="VALUE", help="the sample value that is white")
    add("--tile", type=int, metavar="PIXELS", help="the side of a tile; default: 256")
    add("--model", metavar="MODEL", help="a classifier; default: scene")
    _engine_flags(parser)
    _npu_flags(parser)
    add("--min-score", type=_fraction, metavar="X", help="a tile that scores less is unknown")
    add("--results", type=Path, metavar="FILE", help="each tile, as JSON Lines or .geojson")


def _collect_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="new, or one to add to")
    _loop_flags(parser)
    _npu_flags(parser)
    add("--count", type=int, metavar="N", help="the most frames from each camera; default: 100")
    add("--seconds", type=_positive, metavar="N", help="default: 600, or the whole of a video")
    add("--format", type=str.lower, choices=("labelme", "yolo"), help="default: labelme")
    add("--wrong", action="store_true", help="the events that were marked wrong on the page")


def _bench_flags(parser: Parser) -> None:
    _loop_flags(parser)
    _npu_flags(parser)
    parser.add_argument(
        "--frames", type=int, metavar="N", help="the most frames to time; default: 300"
    )


def _events_flags(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--config", type=Path, metavar="FILE", help="read the history that this configuration keeps"
    )
    add("--folder", type=Path, metavar="DIR", help="or the history in this folder")
    for key in ("camera", "rule", "label"):
        add(f"--{key}", metavar="NAME", help=f"only this {key}")
    add("--since", metavar="TIME", help="such as 2027-01-31 or 2027-01-31T08:00")
    add("--until", metavar="TIME", help="before this time")
    add("--limit", metavar="N", help="the newest N; default: 50 in a table, otherwise all")
    add("--format", choices=("table", "csv", "json"), help="default: table")
    add("--counts", action="store_true", help="the hourly counts, in place of the events")
    add("--report", action="store_true", help="compliance, events and crossings by day and camera")
    add("--snapshots", type=Path, metavar="DIR", help="also save their snapshots and clips here")


def _doctor_flags(parser: Parser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="also check this configuration")
    add("--model", action="append", metavar="MODEL", help="repeatable; default: mask")
    _engine_flags(parser)
    add("--gpio", action="append", metavar="PIN", help="turn this pin on three times")
    add("--notify", action="store_true", help="send a test to each address in `notify`")
    add("--json", action="store_true", help="the checks, as JSON")
    add(
        "--report",
        type=Path,
        metavar="FILE",
        help="also try every runtime, into a ZIP file to send with a question",
    )


def _service_flags(parser: Parser) -> None:
    parser.add_argument("step", choices=("prepare", "grant-pins", "pins-off"))
    parser.add_argument("--config", type=Path, metavar="FILE", required=True)
    parser.add_argument("--user", default="aipro-watch", help="who is granted the pins")


def _install_flags(parser: Parser) -> None:
    parser.add_argument(
        "--wheel", type=Path, metavar="FILE", help="the vendor's wheel, in place of the index's"
    )


COMMANDS: dict[str, tuple[str, Callable[[Parser], None], str]] = {
    "": ("watch", _watch_flags, "Watches a camera and raises alerts."),
    "eval": ("evaluate", _eval_flags, "Scores a model on labelled pictures."),
    "collect": ("collect", _collect_flags, "Gathers frames to train on, and pre-labels them."),
    "convert": ("convert", _convert_flags, "Copies labelled pictures into COCO, VOC or YOLO form."),
    "map": ("map", _map_flags, "Classifies a large picture tile by tile, into a coloured map."),
    "bench": ("bench", _bench_flags, "Times the camera loop and each of its stages."),
    "doctor": (
        "doctor",
        _doctor_flags,
        "Checks this computer, and gives the cure for each failure.",
    ),
    "events": ("events", _events_flags, "Lists and exports the event history."),
    "service": ("service", _service_flags, "Steps that the systemd unit and push.sh run."),
    "install-lite": ("install_lite", _install_flags, "Installs MindSpore Lite."),
}
"""Each command's module in `commands`, its flags and its summary."""


def run_cli(arguments: Sequence[str]) -> int | None:
    name = arguments[0] if arguments and not arguments[0].startswith("-") else ""
    if name not in COMMANDS:
        others = suggest(name, filter(None, COMMANDS))
        raise WatchError(f"That is not a command. {others} A source goes after --camera.")
    module, add_flags, summary = COMMANDS[name]
    others = "\n".join(
        f"  {other:<14}{about}" for other, (_, _, about) in COMMANDS.items() if other
    )
    parser = Parser(
        prog=f"python -m edge_app {name}".strip(),
        description=summary,
        epilog=None if name else f"other commands:\n{others}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add_flags(parser)
    options = vars(parser.parse_args(arguments[1:] if name else arguments))
    status: int | None = import_module(f"edge_app.commands.{module}").run(options)
    return status
