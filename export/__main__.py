"""python -m export --ckpt_file F --file_name OUT [--file_format MINDIR|ONNX|AIR]"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge_app.core.errors import WatchError, run_command
from train import require_mindspore


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m export", description="Turns a checkpoint into a bundle that edge_app runs."
    )
    parser.add_argument(
        "--ckpt_file", required=True, metavar="F", help="a checkpoint that train wrote, or a bundle"
    )
    parser.add_argument(
        "--file_name", required=True, metavar="OUT", type=Path, help="the bundle's folder"
    )
    parser.add_argument(
        "--file_format",
        type=str.upper,
        choices=("MINDIR", "ONNX", "AIR"),
        help="also write OUT.mindir, OUT.onnx or OUT.air",
    )
    parser.add_argument(
        "--image", type=Path, help="the picture to check on, and to store as the reference"
    )
    parser.add_argument(
        "--second_stage",
        metavar="F",
        help="its checkpoint, if it was trained apart from the detector",
    )
    options = parser.parse_args(arguments)
    require_mindspore()

    # MindSpore takes seconds to load, which --help need not wait for.
    from edge_app.bundles.bundle import open_bundle
    from edge_app.core.images import read_image
    from edge_app.sources.demo import SAMPLE_PICTURE
    from export.bundles import export_bundle
    from export.native import export_file
    from train.checkpoint import load_trained
    from train.device import use_device

    try:
        use_device("Ascend" if options.file_format == "AIR" else "CPU")
    except WatchError as error:
        raise WatchError(
            "AIR can be written only on a computer with an Ascend NPU and CANN. The app does not "
            "need it: leave out --file_format, and the board converts the bundle itself."
        ) from error
    folder = options.file_name.resolve()
    if folder.suffix.lower() in (".mindir", ".onnx", ".air"):
        folder = folder.with_suffix("")
    picture = read_image(options.image or SAMPLE_PICTURE)
    checkpoint = load_trained(options.ckpt_file)
    if options.second_stage:
        spec = checkpoint.spec.model_copy(update={"cascade": None})
        checkpoint = replace(checkpoint, spec=spec, second_stage=load_trained(options.second_stage))
    network = export_bundle(checkpoint, folder, picture)
    if options.file_format:
        print(f"Wrote {export_file(network, open_bundle(folder), options.file_format, picture)}")
    print(f"Wrote the bundle. Try it: python -m edge_app --model {folder} --camera 0")


if __name__ == "__main__":
    sys.exit(run_command(lambda: main(sys.argv[1:])))
