"""A classifier's loss: cross entropy, distillation, and the experts' load balance."""

from __future__ import annotations

from mindspore import Tensor, nn, ops

from train.networks.swin import Swin


def cross_entropy(logits: Tensor, wanted: Tensor) -> Tensor:
    """The mean over rows, where each row of `wanted` is a distribution."""
    return -(wanted * ops.log_softmax(logits)).sum(1).mean()


def distillation(logits: Tensor, teacher_logits: Tensor, temperature: float) -> Tensor:
    """KL(teacher, student), scaled so that its gradient does not shrink with the temperature."""
    teacher = ops.log_softmax(teacher_logits / temperature)
    divergence = ops.exp(teacher) * (teacher - ops.log_softmax(logits / temperature))
    return divergence.sum(1).mean() * temperature**2


class SoftTargetLoss(nn.Cell):
    """Cross entropy against a distribution for each picture."""

    def __init__(self, network: nn.Cell) -> None:
        super().__init__(auto_prefix=False)
        self.network = network

    def construct(self, pixels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        loss = cross_entropy(self.network(pixels), wanted)
        return loss, loss.reshape(1)


class SceneLoss(nn.Cell):
    """Logs the loss, its three parts, and then each expert's share of the tokens."""

    def __init__(
        self,
        network: Swin,
        teacher: nn.Cell | None,
        *,
        kl_ratio: float,
        temperature: float,
        balance_factor: float,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network = network
        self.teacher = teacher
        self.kl_ratio = kl_ratio if teacher is not None else 0.0
        self.temperature = temperature
        self.balance_factor = balance_factor

    def construct(self, pixels: Tensor, wanted: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        logits, routing = self.network.with_routing(pixels, noise)
        classification = cross_entropy(logits, wanted)
        divergence = balance = classification * 0
        if self.teacher is not None:
            divergence = distillation(
                logits, ops.stop_gradient(self.teacher(pixels)), self.temperature
            )
        loads: tuple[Tensor, ...] = ()
        if routing:
            by_group = ops.stack(routing).reshape(-1, noise.shape[0], 1 + noise.shape[1]).mean(0)
            balance, loads = by_group[:, 0].sum(), (by_group[:, 1:].reshape(-1),)
        loss = (
            classification * (1 - self.kl_ratio)
            + divergence * self.kl_ratio
            + balance * self.balance_factor
        )
        return loss, ops.concat((ops.stack((loss, classification, divergence, balance)), *loads))
