"""Samples for the flight checkpoint: mosaics of one date are searched for on a sheet of another, as the chain does."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from kosim.arrays import Array
from kosim.errors import InputError
from kosim.flightlog.groups import View
from kosim.geometry.attitude import Attitude, ground_from_level
from kosim.geometry.camera import Camera, Lens
from kosim.geometry.raster import Raster
from kosim.geometry.rig import load_rig
from kosim.inference.encoder import DESCRIPTOR_STRIDE, Encoder
from kosim.localization.crops import FLIGHT_CELLS, flight_crops
from kosim.localization.embedder import level_queries
from kosim.localization.gallery import Gallery
from kosim.localization.hypotheses import hypotheses
from kosim.localization.messages import Mosaic
from kosim.localization.mosaic import Footprint
from kosim.localization.north_up import FLIP, NorthUp
from kosim.localization.pyramid import RETRIEVAL_BUDGET_PX
from kosim.localization.retriever import shortlist
from kosim.localization.settings import LocalizerSettings
from kosim.localization.templates import OVERSAMPLING
from kosim.training.appearance import smooth_noise
from kosim.training.pairs import PairSampler, Site, rgba
from kosim.training.samples import Samples

_SETTINGS, _RIG = LocalizerSettings(), load_rig()
_SHEET_PX, _SEARCHES, _CANDIDATES, _MOST_SHEETS = 768, 16, 8, 10
_LARGE_SHARE = 0.15  # Of the sheets, those with crops of twice the side, so that the network serves any size.
_CHANGED_SHARE = 0.6  # Real dates of the training ground are too easy for an encoder that has learned from them.
_JITTER_CELLS = 2  # A candidate is not in the middle of its crop, or the network would learn to look only there.


def search_samples(sampler: PairSampler, encoder: Encoder, rng: Generator) -> Samples:
    """From one sheet."""
    for _ in range(_MOST_SHEETS):
        if samples := _sheet(sampler, encoder, rng):
            return Samples.joined(samples)
    raise InputError(f"none of {_MOST_SHEETS} sheets of the imagery gave a match to learn from: is it blank?")


def _sheet(sampler: PairSampler, encoder: Encoder, rng: Generator) -> list[Samples]:
    """Its pixels count as metres."""
    sheet, cells = sampler.site(rng), FLIGHT_CELLS * (2 if rng.random() < _LARGE_SHARE else 1)
    map_date = sheet.place.map_date(rng)
    imagery = Raster(rgba(sheet.seen(rng, map_date, _SHEET_PX, False)), -_SHEET_PX / 2, _SHEET_PX / 2, 1.0)
    galleries, samples = {0: Gallery.of(imagery, encoder)}, []
    ground_m = imagery.to_position(np.argwhere(imagery.values[64:-64:8, 64:-64:8, 3])[:, ::-1] * 8 + 64)
    for _ in range(_SEARCHES if len(ground_m) else 0):
        seen_m, heading_deg = rng.choice(ground_m) + rng.uniform(-4, 4, 2), rng.uniform(0, 360)
        mosaic, body_m = _photographed(rng, sheet, sheet.place.other_date(rng, map_date), seen_m, heading_deg)
        if mosaic.mask.any():
            poses = hypotheses(*_sensed(rng, heading_deg, mosaic.focal_px / OVERSAMPLING))
            queries = level_queries(encoder, NorthUp(mosaic), 0, poses)
            patches = []
            for patch in shortlist(galleries, queries, _CANDIDATES * FLIGHT_CELLS // cells)[1]:
                reach = cells // 2 - FLIGHT_CELLS // 2 + _JITTER_CELLS
                east_m, north_m = (rng.integers(-reach, reach + 1, 2) * DESCRIPTOR_STRIDE).tolist()
                patches.append(replace(patch, east_m=patch.east_m + east_m, north_m=patch.north_m + north_m))
            if patches:
                crops = flight_crops(galleries, queries, patches, cells)
                samples.append(Samples.of(crops, body_m, np.array(heading_deg), clip=False))
    return samples


def _sensed(rng: Generator, heading_deg: float, height_m: float) -> tuple[float, float, float, float]:
    """What a search is told, and how far it looks: lost, with good sensors or poor; with no compass; or tracking."""
    sensors, case = _SETTINGS.sensors, rng.random()
    turn_deg, climb = rng.uniform(-1, 1, 2) * (16, 0.22) if rng.random() < 0.3 else rng.normal(0, (3, 0.03))
    if case < 0.08:
        return rng.uniform(0, 360), 180, height_m * math.exp(climb / 4), 0
    if case < 0.2:
        return heading_deg + turn_deg / 2, 12, height_m * math.exp(climb / 4), 0
    return heading_deg + turn_deg, sensors.compass_error_deg, height_m * math.exp(climb), sensors.height_error


def _photographed(rng: Generator, sheet: Site, date: int, seen_m: Array, heading_deg: float) -> tuple[Mosaic, Array]:
    """A mosaic of some rig's shape around a point of the sheet, and where the body then is."""
    shape = _outline(rng)
    (rows, columns), turn = shape.mask.shape, ground_from_level(heading_deg) / OVERSAMPLING
    side = max(rows, columns)
    site = sheet.shifted(seen_m * FLIP).turned(np.outer(FLIP, FLIP) * turn)
    relief = smooth_noise(rng, side, int(rng.integers(2, 14)), 2) * rng.uniform(0, 1.2)
    changed = len(sheet.place.dates) == 1 or rng.random() < _CHANGED_SHARE
    image = rgba(site.seen(rng, date, side, changed, relief))[:rows, :columns]
    mask = cv2.bitwise_and(image[..., 3], shape.mask)
    body_m = seen_m + turn @ ((np.array(shape.nadir_px) - (side - 1) / 2) * FLIP)
    return replace(shape, image=image[..., :3] * (mask > 0)[..., None], mask=mask), body_m


def _outline(rng: Generator) -> Mosaic:
    """Of KoSim-GL's rig, or of one camera at any slant. Only the mask and the geometry mean anything."""
    cameras = list(_RIG.values())
    area_px = rng.uniform(0.5, 1) * RETRIEVAL_BUDGET_PX
    if rng.random() < 0.25:
        lens = Lens.from_hfov(64, 48, rng.uniform(30, 80))
        cameras = [Camera("one", lens, (0, 0, 0), 0, -90 if rng.random() < 0.5 else rng.uniform(-80, -45), 0)]
        area_px *= rng.choice([0.3, 1, 1])
    blank = np.zeros((48, 64, 3), np.uint8)
    views = tuple(View(replace(camera, lens=camera.lens.resized(64, 48)), blank) for camera in cameras)
    footprint = Footprint(views, Attitude(*rng.normal(0, 3, 2), None), 100, _SETTINGS.search.max_off_nadir_deg)  # type: ignore[call-arg]
    return footprint.mosaic(OVERSAMPLING * 100 * math.sqrt(area_px / footprint.area_m2))
