"""A cascade's second stage: a plain convolutional classifier of small crops."""

from __future__ import annotations

from collections.abc import Sequence

from mindspore import Tensor, nn, ops

from train.networks.blocks import ConvUnit, to_unit_planes


class CropClassifier(nn.Cell):
    """From uint8 [N, side, side, 3] to logits [N, classes].

    Each of `channels` is a stage that halves the map. All but the last have a second convolution.
    """

    def __init__(self, classes: int, channels: Sequence[int]) -> None:
        super().__init__()
        layers = []
        for number, (inputs, outputs) in enumerate(zip([3, *channels], channels), 1):
            layers.append(ConvUnit(inputs, outputs, "relu", kernel=3, stride=2))
            if number < len(channels):
                layers.append(ConvUnit(outputs, outputs, "relu", kernel=3))
        self.body = nn.SequentialCell(layers)
        # A convolution, since the 310B has no float32 MatMul.
        self.head = nn.Conv2d(channels[-1], classes, 1, has_bias=True)

    def construct(self, pixels: Tensor) -> Tensor:
        features = ops.mean(self.body(to_unit_planes(pixels) - 0.5), (2, 3), keep_dims=True)
        return self.head(features).reshape(pixels.shape[0], -1)
