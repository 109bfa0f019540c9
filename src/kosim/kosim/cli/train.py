"""`kosim train`."""

from pathlib import Path
from typing import Annotated

import typer

from kosim.cli.console import console, progress_bars
from kosim.errors import InputError, KosimError

app = typer.Typer(help="Train the networks. Needs the `train` extra.", no_args_is_help=True)


@app.command()
def encoder(
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder. A run found there is resumed.")],
    imagery: Annotated[
        list[Path] | None, typer.Argument(help="Folders of places: one folder a place, one raster a date.")
    ] = None,
    hold_out: Annotated[list[str] | None, typer.Option(help="Validate on places named like this, as 'city_*'.")] = None,
    hold_out_strip: Annotated[
        list[str] | None, typer.Option(help="Validate on the eastern quarter of places named like this.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="By default, as many as the shipped encoder had.")] = None,
    batch: Annotated[int | None, typer.Option(help="Squares of map a step, in each process.")] = None,
    towns: Annotated[int | None, typer.Option(help="Procedural towns to add.")] = None,
    farms: Annotated[int | None, typer.Option(help="Stretches of procedural farmland to add.")] = None,
    bfloat16: Annotated[bool, typer.Option("--bfloat16", help="Faster on a GPU or CPU that has it.")] = False,
    seed: Annotated[int | None, typer.Option(help="For the first weights and every sample.")] = None,
) -> None:
    """Train the encoder on co-registered imagery and procedural ground, and export it as ONNX."""
    try:
        from kosim.training.trainer import WEIGHTS, Trainer
    except ModuleNotFoundError as error:
        raise KosimError(f"training needs {error.name}: in KoSim's checkout, run pip install '.[train]'") from error
    from kosim.settings import validate
    from kosim.training.places import farm_place, read_places, town_place
    from kosim.training.settings import FIRST_TOWN_SEED, TrainingSettings

    given = {"hold_out": hold_out, "hold_out_strip": hold_out_strip, "bfloat16": bfloat16}
    counts = {"steps": steps, "batch": batch, "towns": towns, "farms": farms, "seed": seed}
    chosen = {key: value for key, value in (given | counts).items() if value is not None}
    settings = validate(TrainingSettings, chosen, "options")
    trainer = Trainer(settings, output)
    with progress_bars() as progress:
        places, held_out = read_places(imagery or [], settings.hold_out, settings.hold_out_strip, progress)
        for index in range(settings.towns):
            places.append(town_place(FIRST_TOWN_SEED + index))
            progress("Building towns", index + 1, settings.towns)
        for index in range(settings.farms):
            places.append(farm_place(index))
            progress("Sowing farmland", index + 1, settings.farms)
        if not places:
            raise InputError("there is nothing to train on: give imagery that is not held out, or --towns")
        trainer.train(places, held_out, progress)
    console.print(f"Wrote {output / WEIGHTS}. Use it with the setting encoder.weights.")
