"""Compares our Swin's logits with those of `transformers`, on a real picture.

python -m scripts.compare_swin    (in an environment that also has torch and transformers)
"""

from __future__ import annotations

import tempfile
from typing import Any

import cv2
import torch
import transformers

from edge_app.core.images import read_image
from edge_app.sources.demo import SAMPLE_PICTURE
from train.checkpoint import put_weights, weights_of
from train.device import MindSporeRuntime, use_device
from train.networks.swin import Swin, SwinShape
from train.networks.swin_hub import load_hub_weights

SWIN_T = "microsoft/swin-tiny-patch4-window7-224"


def compare(name: str, theirs: Any, source: str, shape: SwinShape) -> None:
    picture = cv2.resize(read_image(SAMPLE_PICTURE), (shape.image_size,) * 2)
    normalised = (picture[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    expected = (
        theirs.eval()(torch.tensor(normalised.transpose(2, 0, 1)[None]).float())
        .logits.detach()
        .numpy()
    )
    ours = Swin(expected.shape[1], shape)
    put_weights(ours, load_hub_weights(source, weights_of(ours), list(shape.depths)))
    found = MindSporeRuntime(ours).infer(picture[None])[0]
    print(
        f"{name}: the largest logit is {abs(expected).max():.2f} and the largest difference "
        f"{abs(found - expected).max():.1e}; classes {found.argmax()} and {expected.argmax()}"
    )


def main() -> None:
    use_device(convolutional=False)
    shape = SwinShape(224, 96, (2, 2, 6, 2), 32, 7, "pre", "dot", 1e-5)
    for gelu in ("gelu", "gelu_new"):  # The exact form, and the tanh form that ours uses.
        published = transformers.SwinForImageClassification.from_pretrained(SWIN_T, hidden_act=gelu)
        compare(f"Swin-T with {gelu}", published, SWIN_T, shape)

    torch.manual_seed(0)
    config = transformers.Swinv2Config(
        image_size=128,
        embed_dim=64,
        depths=[2, 2],
        num_heads=[2, 4],
        window_size=8,
        num_labels=10,
        initializer_range=0.1,
    )
    with tempfile.TemporaryDirectory() as folder:
        random = transformers.Swinv2ForImageClassification(config)
        random.save_pretrained(folder)
        compare(
            "Swin V2, random weights",
            random,
            folder,
            SwinShape(128, 64, (2, 2), 32, 8, "post", "cosine", 1e-5),
        )


if __name__ == "__main__":
    main()
