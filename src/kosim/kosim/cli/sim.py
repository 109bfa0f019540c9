"""`kosim sim`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kosim.cli.console import console, progress_bars
from kosim.cli.options import Seed
from kosim.cli.sim_settings import settings

app = typer.Typer(help="Use the simulator.", no_args_is_help=True)
app.command()(settings)


@app.command()
def record(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BAG", help="The bag to write: a new folder.")],
    ground: Annotated[
        Path | None, typer.Option(metavar="ORTHO", help="An orthophoto to fly over. By default, the town.")
    ] = None,
    dem: Annotated[Path | None, typer.Option(metavar="DEM", help="A terrain model to drape --ground over.")] = None,
    rig: Annotated[Path | None, typer.Option(metavar="YAML", help="The rig. By default KoSim-GL's.")] = None,
    route: Annotated[Path | None, typer.Option(metavar="YAML", help="Waypoints. By default, the demo's.")] = None,
    seed: Seed = 0,
) -> None:
    """Record a simulated flight, with its truth, as a ROS 2 bag."""
    from kosim.flightlog.bag_writer import BagWriter
    from kosim.geometry.rig import load_rig
    from kosim.simulation.demo import write_map_sources
    from kosim.simulation.flight import fly
    from kosim.simulation.record import record as record_flight
    from kosim.simulation.route import default_route, load_route
    from kosim.simulation.town import Town
    from kosim.simulation.world import open_world

    cameras, waypoints = load_rig(rig), load_route(route) if route else None
    bag = BagWriter(output, cameras)
    world = open_world(ground, dem, seed)
    flight = fly(world, cameras, waypoints or default_route(world), seed=seed)
    with bag, progress_bars() as progress:
        sources = write_map_sources(world, output / "map_sources", progress) if isinstance(world, Town) else None
        record_flight(flight, bag, progress)
    console.print(f"Wrote {len(flight)} groups to {output}")
    if sources:
        ortho, terrain = (shlex.quote(str(path)) for path in sources)
        console.print(f"Build the town's map with: kosim map build {ortho} --dem {terrain} -o MAP")
    else:
        console.print(f"Build its map from imagery of another date than {ground}, or the score will flatter.")
