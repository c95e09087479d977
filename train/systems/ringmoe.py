"""The RingMoE scene classifier, dense or with experts, on a folder for each class."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
from mindspore import nn

from edge_app.bundles.spec import ModelSpec
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size, centre_crop, size_of
from edge_app.core.images import Picture, read_image
from edge_app.core.schema import parse
from edge_app.datasets.folders import read_class_folders
from edge_app.preprocess.cpu import resize_and_pad
from edge_app.runtime.base import Runtime
from edge_app.tasks.classify import Classifier
from train.checkpoint import Checkpoint, Weights, load_trained
from train.data.colour import vary_colour
from train.data.pictures import PictureStore, split_for_training
from train.data.scenes import mixed, turned_and_scaled
from train.losses.classify import SceneLoss
from train.networks.adapters import is_adapter, merge_lora
from train.networks.experts import grow_experts
from train.networks.swin import Swin
from train.networks.swin_hub import load_hub_weights
from train.systems.base import Batch, System, carry_classes_over
from train.systems.ringmoe_recipe import RingMoeRecipe

GROUP_NAMES = ("specialised", "cross")
ROUTER_NOISE = 0.1
"""Without it the cross group, which starts as a copy of the other, would stay one for ever."""


class RingMoeSystem(System[RingMoeRecipe]):
    recipe_type = RingMoeRecipe
    convolutional = False

    def __init__(self, recipe: RingMoeRecipe, start: Checkpoint | None) -> None:
        super().__init__(recipe, start)
        data = read_class_folders(recipe.data_dir)
        if len(data.labels) < 2:
            raise WatchError(
                f"{recipe.data_dir} must hold a folder for each of two or more classes."
            )
        self.report = data.report
        self._store = PictureStore(4 * recipe.image_size, recipe.cache_gb)
        training, self.held_out = split_for_training(data, self._store, recipe)
        self.training_pictures = len(training)
        self._by_class = [[i for i in training if i.class_id == n] for n in range(len(data.labels))]
        for label, images in zip(data.labels, self._by_class):
            if not images:
                raise WatchError(f"The class '{label}' has no pictures to train on.")

        keys = {
            "task": "classify",
            "labels": data.labels,
            "input": {
                "shapes": [(recipe.image_size, recipe.image_size)],
                "fit": "crop",
                "crop_share": recipe.crop_share,
            },
            "output": {"form": "logits"},
            "per_second": 1,
        }
        self.spec = parse(ModelSpec, {**keys, **recipe.bundle_keys()}, "recipe")
        loads = [
            f"load_{group}_{n}"
            for group in GROUP_NAMES[: recipe.expert_groups]
            for n in range(recipe.expert_num)
        ]
        self.metric_names = ("loss", "classification", "distillation", "balance", *loads)

    @staticmethod
    def build_network(recipe: RingMoeRecipe, spec: ModelSpec) -> nn.Cell:
        return Swin(len(spec.labels), recipe.shape)

    @staticmethod
    def for_export(checkpoint: Checkpoint) -> Checkpoint:
        if checkpoint.recipe.get("expert_groups"):
            raise WatchError(
                "This checkpoint has experts, and only the dense form runs on the board. Distil it "
                "into one: python -m train scene-student --teacher=THIS.ckpt --data_dir=FOLDER"
            )
        return replace(
            checkpoint,
            weights=merge_lora(checkpoint.weights),
            recipe={**checkpoint.recipe, "peft": False},
        )

    def first_weights(self, fresh: Weights) -> Weights:
        recipe = self.recipe
        if self.start:
            weights = merge_lora(carry_classes_over(self.start, fresh, self.spec.labels))
            if any(name not in fresh for name in weights if is_adapter(name)):
                raise WatchError(f"{recipe.pretrained_checkpoint} has Convpass. Add --convpass.")
        elif recipe.pretrained_backbone:
            weights = load_hub_weights(recipe.pretrained_backbone, fresh, list(recipe.shape.depths))
            weights = {name: array for name, array in weights.items() if ".groups." not in name}
        elif recipe.convpass or recipe.peft:
            raise WatchError(
                "convpass and peft adapt a trained model. Give --pretrained_checkpoint."
            )
        else:
            weights = {name: array for name, array in fresh.items() if ".groups." not in name}
        return {**fresh, **grow_experts(weights, fresh)}

    def rate_scale(self, weight_name: str) -> float:
        recipe, depths = self.recipe, self.recipe.shape.depths
        if weight_name.startswith("head"):
            return recipe.head_rate_scale
        block = 0
        if place := re.match(r"(blocks|merges)\.(\d+)", weight_name):
            block = int(place[2]) if place[1] == "blocks" else sum(depths[: int(place[2]) + 1])
        if block < recipe.frozen_blocks:
            return 0.0
        if recipe.convpass or recipe.peft:
            return float(is_adapter(weight_name))
        return recipe.layer_decay ** (sum(depths) - 1 - block)

    def objective(self, network: nn.Cell) -> nn.Cell:
        recipe, teacher = self.recipe, None
        if recipe.kl_loss_ratio:
            source = str(recipe.teacher or recipe.pretrained_checkpoint)
            taught = load_trained(source)
            if (taught.spec.labels, taught.spec.input.shapes) != (
                self.spec.labels,
                self.spec.input.shapes,
            ):
                raise WatchError(f"The teacher {source} has other classes, or another image_size.")
            teacher = self.restore(taught)
            teacher.update_parameters_name("teacher.")
            for weight in teacher.get_parameters():
                weight.requires_grad = False
        return SceneLoss(
            network,
            teacher,
            kl_ratio=recipe.kl_loss_ratio,
            temperature=recipe.temperature,
            balance_factor=recipe.aux_loss_factor,
        )

    def batch(self, random: np.random.Generator, number: int) -> Batch:
        """Classes take turns, and so do the pictures within each, so all count the same."""
        recipe, count = self.recipe, len(self._by_class)
        pictures, classes = [], []
        for sample in range(number * recipe.per_batch_size, (number + 1) * recipe.per_batch_size):
            class_id = self._in_turn(sample, count, count)
            images = self._by_class[class_id]
            image = images[self._in_turn(sample // count, len(images), class_id)]
            pictures.append(self._vary(self._store[image.path], random))
            classes.append(class_id)
        wanted = (
            np.eye(count, dtype=np.float32)[classes] * (1 - recipe.smoothing)
            + recipe.smoothing / count
        )
        pictures, wanted = mixed(pictures, wanted, random, recipe.mixup)
        noise = random.normal(0, ROUTER_NOISE, (max(recipe.expert_groups, 1), recipe.expert_num))
        return np.stack(pictures), wanted, noise.astype(np.float32)

    def _in_turn(self, turn: int, count: int, deck: int) -> int:
        """The card at this turn, from a deck of `count` that is shuffled for each round."""
        order = np.random.default_rng((self.recipe.seed, deck, turn // count)).permutation(count)
        return int(order[turn % count])

    def _vary(self, picture: Picture, random: np.random.Generator) -> Picture:
        recipe, source = self.recipe, size_of(picture)
        if recipe.any_turn and random.random() < recipe.any_turn:
            picture = turned_and_scaled(picture, random)
        share = min(recipe.crop_share * random.uniform(0.8, 1.12), 1)
        centred = centre_crop(source, Size(recipe.image_size, recipe.image_size), share)
        left, top = (
            int(random.integers(room + 1)) for room in np.subtract(source, centred.crop[2:])
        )
        picture = resize_and_pad(
            picture, replace(centred, crop=centred.crop._replace(left=left, top=top)), smooth=True
        )
        picture = picture[:, ::-1] if random.random() < 0.5 else picture
        picture = np.rot90(picture, int(random.integers(4))) if recipe.quarter_turns else picture
        return vary_colour(np.ascontiguousarray(picture), random, recipe.colour_jitter)

    def validate(self, runtime: Runtime) -> dict[str, float]:
        classify = Classifier(self.spec, runtime)
        true_positives = [
            classify(read_image(image.path)).class_id == image.class_id for image in self.held_out
        ]
        return {"accuracy": round(float(np.mean(true_positives)), 4)}
