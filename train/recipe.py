"""The keys that every recipe has, and reading a recipe with its command-line changes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Optional

import yaml
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from edge_app.bundles.spec import DefaultAlert
from edge_app.core.errors import WatchError, suggest
from edge_app.core.schema import Fraction, Message, Names, Settings, as_list, read_yaml

BUILT_IN = Path(__file__).parent / "recipes"


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else as_list(value)


Commas = BeforeValidator(_split_commas)


class Recipe(Settings):
    """What the training loop needs. Each system adds the keys of its network, data and loss."""

    ARCHITECTURE: ClassVar[tuple[str, ...]] = ()
    """Keys that a run takes from the weights that it starts from."""
    ADDITIONS: ClassVar[tuple[str, ...]] = ()
    """Keys that shape the network too, but that a run may change to grow it."""
    SIZE_KEYS: ClassVar[tuple[str, ...]] = ()
    """The key that names a size, and then those that a recipe may set in place of that size's."""
    PLACE: ClassVar[tuple[str, ...]] = (
        *("data_dir", "output_dir", "device_target", "device_id", "resume", "credits"),
        *("cache_gb", "loader_threads", "checkpoint_minutes", "eval_interval", "alert_message"),
    )
    """Keys that may change when a run resumes, since the weights do not depend on them."""

    system: str = Field(description="Which network, loss and data to use.")
    data_dir: Path = Field(description="The folder of labelled pictures.")
    output_dir: Path = Field(description="Where checkpoints, plots and the data report go.")
    device_target: Literal["CPU", "GPU", "Ascend"] = Field("CPU", description="CPU, GPU or Ascend.")
    device_id: int = Field(0, ge=0, description="Which GPU or NPU, when there is one worker.")
    is_distributed: bool = Field(False, description="Average gradients over msrun's workers.")
    seed: int = Field(0, ge=0, description="Fixes the weights, the batches and the split.")
    pretrained_checkpoint: Optional[str] = Field(
        None, description="A checkpoint or bundle to start from."
    )
    resume: Optional[Path] = Field(None, description="A checkpoint whose run to continue.")

    max_epoch: PositiveFloat = Field(
        300, description="An epoch has as many samples as there are pictures."
    )
    per_batch_size: PositiveInt = Field(32, description="Samples a step, on each worker.")
    optimizer: Literal["sgd", "adamw", "muon"] = Field("sgd", description="sgd, adamw or muon.")
    lr: PositiveFloat = Field(0.01, description="The highest learning rate.")
    lr_scheduler: Literal["cosine_annealing", "exponential", "linear"] = Field(
        "cosine_annealing", description="cosine_annealing, linear, or exponential (in steps)."
    )
    warmup_epochs: NonNegativeFloat = Field(4, description="The rate rises from 0 for this long.")
    T_max: Optional[PositiveFloat] = Field(
        None, description="When the rate reaches eta_min; max_epoch if unset."
    )
    eta_min: NonNegativeFloat = Field(0, description="The last learning rate.")
    lr_epochs: Annotated[list[PositiveFloat], Commas] = Field(
        [220, 250], description="When exponential steps down."
    )
    lr_gamma: PositiveFloat = Field(0.1, description="The factor of each step down.")
    momentum: float = Field(
        0.9, ge=0, lt=1, description="The share of the last update that is kept."
    )
    weight_decay: NonNegativeFloat = Field(0.0005, description="Not applied to biases and norms.")
    loss_scale: PositiveFloat = Field(1, description="Gradients are computed at this multiple.")
    max_gradient_norm: PositiveFloat = Field(10, description="Gradient clipping: the largest norm.")
    average_share: Fraction = Field(
        0.05, description="The EMA of the weights spans about this share of the steps so far."
    )
    freeze: Annotated[Names, Commas] = Field(
        [], description="Weights whose names start with one of these are not trained."
    )
    retain: Fraction = Field(
        0,
        description="Against forgetting, where the data has no new class: the share of the "
        "starting weights that is blended back in at the end.",
    )
    label_smooth: bool = Field(False, description="Soften the class targets.")
    label_smooth_factor: Fraction = Field(0.1, description="By how much.")

    val_share: float = Field(
        0.15, gt=0, lt=1, description="The share held out where the data has no validation split."
    )
    eval_interval: PositiveFloat = Field(10, description="Epochs between validations.")
    checkpoint_minutes: NonNegativeFloat = Field(2, description="Time between saves of last.ckpt.")
    cache_gb: NonNegativeFloat = Field(4, description="Memory for decoded pictures.")
    loader_threads: PositiveInt = Field(
        1, description="Threads that prepare batches; raise it on a GPU or NPU."
    )

    min_score: Fraction = Field(0.4, description="The bundle's default threshold.")
    alert_on: Annotated[Names, Commas] = Field(
        [], description="Labels that the bundle's default rule alerts on."
    )
    alert_name: Optional[str] = Field(
        None, description="That rule's name; its first label if unset."
    )
    alert_message: Optional[Message] = Field(None, description="What the door sign says for it.")
    credits: Names = Field([], description="The data's authors and terms, copied to the bundle.")

    @property
    def smoothing(self) -> float:
        return self.label_smooth_factor if self.label_smooth else 0.0

    def bundle_keys(self) -> dict[str, Any]:
        """The part of model.yaml that comes straight from the recipe."""
        alert = None
        if self.alert_on:
            name = self.alert_name or self.alert_on[0]
            alert = DefaultAlert(name=name, labels=self.alert_on, message=self.alert_message)
        return {
            "min_score": self.min_score,
            "alert": alert,
            "credits": self.credits,
            "architecture": self.model_dump(
                mode="json", include={"system", *self.ARCHITECTURE, *self.ADDITIONS}
            ),
        }


def read_recipe(name_or_file: str, *, depth: int = 0) -> dict[str, Any]:
    """The keys of a YAML file or a built-in recipe, on top of those of the one its `base` names."""
    path = Path(name_or_file)
    if not path.is_file():
        path = BUILT_IN / f"{name_or_file}.yaml"
    if not path.is_file():
        raise WatchError(
            f"'{name_or_file}' is neither a file nor a built-in recipe. "
            + suggest(name_or_file, built_in_recipes())
        )
    keys = read_yaml(path)
    if "base" in keys:
        if depth > 10:
            raise WatchError(f"{path}: its 'base' leads round in a circle.")
        base = str(keys.pop("base"))
        beside = path.parent / base
        keys = {**read_recipe(str(beside) if beside.is_file() else base, depth=depth + 1), **keys}
    return keys


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def parse_changes(arguments: Sequence[str]) -> dict[str, Any]:
    """Read `--key=value`, `--key value` and a bare `--switch`. Lists and maps are YAML."""
    changes: dict[str, Any] = {}
    words = list(arguments)
    while words:
        word = words.pop(0)
        if not word.startswith("--"):
            raise WatchError(f"'{word}' is not of the form --key=value.")
        key, has_value, text = word[2:].partition("=")
        if not has_value:
            text = words.pop(0) if words and not words[0].startswith("--") else "true"
        key = {"resume_yolov5": "resume"}.get(key, key.replace("-", "_"))
        try:
            is_yaml = text.startswith(("[", "{")) or text in ("", "null")
            changes[key] = yaml.safe_load(text) if is_yaml else text
        except yaml.YAMLError:
            raise WatchError(f"--{key}: '{text}' is not a valid YAML list or map.") from None
    return changes
