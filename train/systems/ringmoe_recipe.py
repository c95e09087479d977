"""The keys of a RingMoE recipe."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Annotated, Literal, Optional

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from edge_app.core.schema import Fraction
from train.networks.swin import PATCH, SwinShape
from train.recipe import Commas, Recipe

SIZES = {
    "tiny": (96, [2, 2, 6, 2]),
    "small": (96, [2, 2, 18, 2]),
    "base": (128, [2, 2, 18, 2]),
    "large": (192, [2, 2, 18, 2]),
    "huge": (352, [2, 2, 18, 2]),
    "giant": (448, [2, 2, 18, 2]),
}


class RingMoeRecipe(Recipe):
    ARCHITECTURE = (
        *("swin_size", "embed_dim", "depths", "head_dim", "image_size", "window"),
        *("norm", "attention", "norm_epsilon"),
    )
    SIZE_KEYS = ARCHITECTURE[:3]
    ADDITIONS = ("expert_groups", "expert_num", "expert_from_block", "convpass", "convpass_width")

    swin_size: Literal["tiny", "small", "base", "large", "huge", "giant"] = Field(
        "tiny", description="tiny, small, base, large, huge or giant."
    )
    embed_dim: Optional[PositiveInt] = Field(
        None, description="The first stage's channels, in place of the size's."
    )
    depths: Optional[Annotated[list[PositiveInt], Commas]] = Field(
        None,
        min_length=1,
        max_length=4,
        description="Blocks in each of up to four stages, in place of the size's.",
    )
    head_dim: PositiveInt = Field(32, description="Channels in each attention head.")
    image_size: int = Field(224, gt=0, multiple_of=32, description="The side of the input.")
    window: int = Field(7, ge=2, description="The side of an attention window, in tokens.")
    norm: Literal["pre", "post"] = Field(
        "post", description="pre (Swin V1), or post (V2 and RingMoE)."
    )
    attention: Literal["dot", "cosine"] = Field(
        "dot", description="dot (V1 and RingMoE), or cosine (V2)."
    )
    norm_epsilon: PositiveFloat = Field(
        1e-5, description="Added to the variance in each LayerNorm."
    )
    pretrained_backbone: Optional[str] = Field(
        None,
        description="A Swin on Hugging Face, or its folder; "
        "used if there is no pretrained_checkpoint.",
    )
    frozen_blocks: NonNegativeInt = Field(
        0, description="How many of the first blocks stay as they are."
    )
    layer_decay: Fraction = Field(
        0.9, description="Each block learns at this share of the next one's rate."
    )
    head_rate_scale: PositiveFloat = Field(
        10, description="The head learns this many times faster."
    )

    expert_groups: int = Field(
        0, ge=0, le=2, description="0 is dense; 1 adds specialised experts; 2, cross ones too."
    )
    expert_num: int = Field(4, ge=2, description="Experts in each group.")
    expert_from_block: NonNegativeInt = Field(
        0, description="The first block that has experts, counted from 0."
    )
    aux_loss_factor: NonNegativeFloat = Field(
        0.001, description="The weight of the load-balance loss."
    )
    teacher: Optional[str] = Field(
        None, description="The checkpoint to distil; pretrained_checkpoint if unset."
    )
    kl_loss_ratio: Fraction = Field(
        0, description="The teacher's share of the loss; the labels have the rest."
    )
    temperature: PositiveFloat = Field(0.6, description="Divides the logits for distillation.")
    convpass: bool = Field(False, description="Add Convpass, and train only it and the head.")
    convpass_width: PositiveInt = Field(8, description="Its channels.")
    peft: bool = Field(False, description="Add LoRA to attention, and train only it and the head.")
    lora_rank: PositiveInt = Field(8, description="Its rank.")

    crop_share: float = Field(
        0.9, ge=0.6, le=1, description="The share of the shorter side that is looked at."
    )
    quarter_turns: bool = Field(
        True, description="Turn pictures; right for aerial views, which have no up."
    )
    colour_jitter: NonNegativeFloat = Field(0.3, description="How far colour and exposure vary.")
    any_turn: Fraction = Field(
        0, description="The share of pictures that are turned by any angle, and scaled further."
    )
    mixup: Fraction = Field(
        0, description="The share of pictures that are mixed with another, by mixup or CutMix."
    )

    @property
    def shape(self) -> SwinShape:
        keys = {key.name: getattr(self, key.name) for key in fields(SwinShape)}
        embed_dim, depths = SIZES[self.swin_size]
        return replace(
            SwinShape(**keys),
            embed_dim=self.embed_dim or embed_dim,
            depths=self.depths or depths,
            lora_rank=self.lora_rank if self.peft else 0,
            convpass_width=self.convpass_width if self.convpass else 0,
        )

    @model_validator(mode="after")
    def _check_fit(self) -> RingMoeRecipe:
        shape = self.shape
        for grid in (self.image_size // PATCH >> stage for stage in range(len(shape.depths))):
            if grid > self.window and grid % self.window:
                raise ValueError(
                    f"a window of {self.window} does not tile the {grid}x{grid} grid of "
                    f"image_size {self.image_size}"
                )
        if shape.embed_dim % self.head_dim:
            raise ValueError("embed_dim must be a multiple of head_dim")
        if self.expert_groups and self.expert_from_block >= sum(shape.depths):
            raise ValueError("expert_from_block is past the last block")
        if self.kl_loss_ratio and not (self.teacher or self.pretrained_checkpoint):
            raise ValueError("distillation needs --teacher or --pretrained_checkpoint")
        if self.teacher and not self.kl_loss_ratio:
            raise ValueError("a teacher needs a kl_loss_ratio above 0")
        return self
