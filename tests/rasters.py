"""Writing GeoTIFFs for tests, with none of the code under test."""

import numpy as np
import pyproj
import rasterio
from rasterio.transform import Affine


def write_raster(path, values, crs, lat, lon, pixel, **options):
    """Centred on a latitude and longitude. `pixel` is in the units of `crs`."""
    bands = np.moveaxis(np.atleast_3d(values), -1, 0)
    count, height, width = bands.shape
    x, y = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(lon, lat)
    transform = Affine(pixel, 0, x - width / 2 * pixel, 0, -pixel, y + height / 2 * pixel)
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **options) as file:
        file.write(bands)
    return path
