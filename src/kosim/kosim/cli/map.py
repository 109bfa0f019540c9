"""`kosim map`."""

from pathlib import Path
from typing import Annotated

import typer

from kosim.cli.console import console, progress_bars

app = typer.Typer(help="Make maps from imagery.", no_args_is_help=True)


@app.command()
def build(
    orthos: Annotated[list[Path], typer.Argument(metavar="ORTHO...", help="Georeferenced imagery; later files win.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The map folder to write.")],
    dem: Annotated[Path | None, typer.Option(help="A terrain model: one band of elevations.")] = None,
    accuracy: Annotated[
        float | None,
        typer.Option(
            help="The georeference's error in metres, one sigma. By default 1, or 5 for Web Mercator imagery."
        ),
    ] = None,
) -> None:
    """Turn orthophotos or satellite imagery into a map folder."""
    from kosim.inference.encoder import Encoder
    from kosim.localization.map_features import MapFeatures
    from kosim.maps.build import build_map

    encoder = Encoder()
    with progress_bars() as progress:
        map_ = build_map(orthos, output, dem, progress, accuracy)
        MapFeatures.open(map_, encoder, progress)
    west, south, east, north = map_.bounds_m
    size = f"{(east - west) / 1000:.2f} x {(north - south) / 1000:.2f} km"
    console.print(f"Wrote {output}: {size} around {map_.grid.lat_deg:.5f}, {map_.grid.lon_deg:.5f}")
    if accuracy is None:
        console.print(
            f"Fixes will assume that it is placed to {map_.manifest.accuracy_m:g} m; state yours with --accuracy."
        )
