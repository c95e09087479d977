"""python -m train RECIPE [--KEY=VALUE ...]"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from edge_app.core.errors import WatchError, run_command
from train import require_mindspore
from train.recipe import built_in_recipes, parse_changes, read_recipe

USAGE = """\
usage: python -m train RECIPE --data_dir=FOLDER [--KEY=VALUE ...]

Trains a model. RECIPE is a YAML file, or one of: {recipes}.
The same command resumes a run that was interrupted.
`python -m train RECIPE --help` lists the recipe's keys."""


def main(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        usage = USAGE.format(recipes=", ".join(built_in_recipes()))
        if not {"-h", "--help"}.intersection(arguments):
            raise WatchError(f"Name a recipe first.\n{usage}")
        print(usage)
        return
    name = Path(arguments[0]).stem
    keys = {"output_dir": f"runs/{name}", **read_recipe(arguments[0])}
    require_mindspore()

    # MindSpore takes seconds to load, which the messages above need not wait for.
    from train.checkpoint import LAST
    from train.comparison import compare
    from train.session import prepare_run, prepare_second_stage
    from train.systems import system_named
    from train.systems.detection import DetectionSystem

    if {"-h", "--help"}.intersection(arguments):
        for key, field in system_named(keys.get("system")).recipe_type.model_fields.items():
            value = keys.get(key, "" if field.is_required() else field.default)
            print(f"--{key}={value}\n    {field.description}")
        return
    trainer = prepare_run(keys, parse_changes(arguments[1:]))
    trainer.run()
    if second_stage := prepare_second_stage(trainer):
        second_stage.run()
    folder, system = trainer.recipe.output_dir, trainer.system
    old = trainer.recipe.pretrained_checkpoint
    if old and isinstance(system, DetectionSystem) and trainer.world.rank == 0:
        print(compare(old, str(folder / LAST), system.held_out, system.spec.labels))
    print(f"Done. Next: python -m export --ckpt_file {folder / LAST} --file_name {folder / name}")


if __name__ == "__main__":
    sys.exit(run_command(lambda: main(sys.argv[1:])))
