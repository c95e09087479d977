"""Six losses for segmentation, and their weighted sum.

Dice, IoU and sensitivity-specificity are found for each class over the whole batch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from mindspore import Tensor, float32, nn, ops

from train.networks.blocks import to_unit_planes
from train.networks.unet import UNet

SMOOTHING_PIXELS = 1.0
"""Added above and below each ratio, so that a class that is rightly absent scores 1."""
CRF_COLOUR_SIGMA = 0.1
"""Neighbours whose colours differ by much more than this, of 1, are free to differ in class."""
_PLANES = (0, 2, 3)


def cross_entropy(log_probabilities: Tensor, wanted: Tensor, class_weights: Tensor) -> Tensor:
    """The weighted mean over the labelled pixels. `wanted` is one-hot, or 0 where unlabelled."""
    nll = (-(wanted * log_probabilities).sum(_PLANES) * class_weights).sum()
    return nll / ops.maximum((wanted.sum(_PLANES) * class_weights).sum(), 1e-6)


def soft_counts(probabilities: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each class, over the labelled pixels: true positives, predicted and actual pixels."""
    predicted = (probabilities * wanted.sum(1, keepdims=True)).sum(_PLANES)
    return (probabilities * wanted).sum(_PLANES), predicted, wanted.sum(_PLANES)


def dice(true_positives: Tensor, predicted: Tensor, actual: Tensor) -> Tensor:
    return 1 - _ratio(2 * true_positives, predicted + actual)


def iou(true_positives: Tensor, predicted: Tensor, actual: Tensor) -> Tensor:
    return 1 - _ratio(true_positives, predicted + actual - true_positives)


def sensitivity_specificity(
    true_positives: Tensor, predicted: Tensor, actual: Tensor, share: float
) -> Tensor:
    """One minus the score, which is `share` of the sensitivity and the rest of the specificity."""
    others = actual.sum() - actual
    specificity = _ratio(others - (predicted - true_positives), others)
    return 1 - share * _ratio(true_positives, actual) - (1 - share) * specificity


def crf(probabilities: Tensor, colours: Tensor) -> Tensor:
    """The chance that two neighbours differ in class, weighted by how alike their colours are."""
    down = _clash(
        probabilities[:, :, 1:], probabilities[:, :, :-1], colours[:, :, 1:] - colours[:, :, :-1]
    )
    across = _clash(
        probabilities[..., 1:], probabilities[..., :-1], colours[..., 1:] - colours[..., :-1]
    )
    return (down + across) / 2


def _clash(first: Tensor, second: Tensor, contrast: Tensor) -> Tensor:
    likeness = ops.exp(ops.square(contrast).sum(1) * (-0.5 / CRF_COLOUR_SIGMA**2))
    return (likeness * (1 - (first * second).sum(1))).mean()


def _ratio(part: Tensor, whole: Tensor) -> Tensor:
    return (part + SMOOTHING_PIXELS) / (whole + SMOOTHING_PIXELS)


class SegmentLoss(nn.Cell):
    """Logs the loss, and then each of the `losses` before its weight.

    `scored` is 1 for each class but the background. Mask values beyond the classes are unlabelled.
    """

    def __init__(
        self,
        network: UNet,
        losses: Mapping[str, float],
        *,
        class_weights: Sequence[float],
        scored: Sequence[bool],
        sensitivity_share: float,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.names = tuple(losses)
        self.factors = Tensor(list(losses.values()), float32)
        self.class_numbers = Tensor(np.arange(len(scored)).reshape(1, -1, 1, 1), float32)
        self.class_weights = Tensor(list(class_weights), float32)
        self.class_shares = Tensor(np.divide(scored, sum(scored)), float32)
        self.sensitivity_share = sensitivity_share

    def construct(self, pixels: Tensor, masks: Tensor, *keep: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.network.with_drops(pixels, keep)
        logits = logits - ops.stop_gradient(ops.amax(logits, 1, keepdims=True))
        exponentials = ops.exp(logits)
        total = exponentials.sum(1, keepdims=True)
        probabilities, log_probabilities = exponentials / total, logits - ops.log(total)
        wanted = (masks.astype(float32)[:, None] == self.class_numbers).astype(float32)
        counts = soft_counts(probabilities, wanted)
        # The compiler drops those that are not asked for.
        every = {
            "cross_entropy": cross_entropy(
                log_probabilities, wanted, ops.ones_like(self.class_weights)
            ),
            "weighted_cross_entropy": cross_entropy(log_probabilities, wanted, self.class_weights),
            "dice": (dice(*counts) * self.class_shares).sum(),
            "iou": (iou(*counts) * self.class_shares).sum(),
            "sensitivity_specificity": (
                sensitivity_specificity(*counts, self.sensitivity_share) * self.class_shares
            ).sum(),
            "crf": crf(probabilities, to_unit_planes(pixels)),
        }
        parts = ops.stack([every[name] for name in self.names])
        loss = (parts * self.factors).sum()
        return loss, ops.concat((loss.reshape(1), parts))
