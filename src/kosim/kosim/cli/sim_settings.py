"""`kosim sim settings`."""

from pathlib import Path
from typing import Annotated

import typer

from kosim.cli.console import console
from kosim.errors import InputError


def settings(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file to write. By default they are printed.")
    ] = None,
    rig: Annotated[Path | None, typer.Option(help="A rig file. By default, KoSim-GL's five cameras.")] = None,
    map_folder: Annotated[Path | None, typer.Option("--map", help="Launch from this map's origin.")] = None,
    lat: Annotated[float | None, typer.Option(help="The launch point's latitude, in degrees.")] = None,
    lon: Annotated[float | None, typer.Option(help="The launch point's longitude, in degrees.")] = None,
    altitude: Annotated[float, typer.Option(help="The launch point's altitude, in metres.")] = 0.0,
) -> None:
    """Write AirSim's settings.json for a rig. With no --map, or --lat and --lon, it launches at Daejeon."""
    import math

    from kosim.geometry.geodesy import LocalGrid
    from kosim.geometry.rig import load_rig
    from kosim.maps.folder import Map
    from kosim.simulation.airsim_settings import settings_json
    from kosim.simulation.town import DAEJEON

    if lat is None and lon is None:
        origin = Map.open(map_folder).grid if map_folder else DAEJEON
    elif lat is None or lon is None or map_folder:
        raise InputError("give either --map, or both --lat and --lon")
    elif abs(lat) <= 90 and abs(lon) <= 180:
        origin = LocalGrid(lat, lon)
    else:
        raise InputError(f"--lat {lat} --lon {lon} is not on the Earth; are they exchanged?")
    if not math.isfinite(altitude):
        raise InputError(f"--altitude must be a number of metres, not {altitude}")
    text = settings_json(load_rig(rig), origin, altitude)
    if output is None:
        typer.echo(text, nl=False)
        return
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}; nothing was written") from error
    console.print(f"Wrote {output}")
