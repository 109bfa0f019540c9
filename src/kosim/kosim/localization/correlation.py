"""Sliding a stack of queries over a map, by FFT and a tile at a time, so that memory does not grow with the map.

A query's place is the corner between map cells on which its middle lies. Place (0, 0) is the map's north-west corner.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product

import numpy as np
from scipy import fft

from kosim.arrays import Array

Window = Callable[[int, int, int, int], Array]
"""The map's float32 cells from a first column and row, for so many columns and rows."""

_TILES_AT_ONCE = 16
_BAND_CYCLES_PER_CELL = 0.3  # Whitening would otherwise give most say to detail that a rigid query cannot line up.


class Correlator:
    def __init__(self, queries: Array, places: Array) -> None:
        """`queries` is K x rows x columns x channels, with even sides. A tile holds at least (columns, rows) places."""
        self._size = np.array(queries.shape[2:0:-1])
        self._shape = [fft.next_fast_len(int(side), real=True) for side in (places + self._size - 1)[::-1]]
        self._step = np.array(self._shape[::-1]) - self._size + 1
        self._spectra = np.ascontiguousarray(fft.rfft2(queries.transpose(1, 2, 3, 0), self._shape, axes=(0, 1)).conj())

    def best(self, window: Window, first: Array, places: Array) -> tuple[Array, Array]:
        """The best score of any query at each of (columns, rows) places from the first, and which query had it."""
        scores, winners = np.empty(places[::-1], np.float32), np.empty(places[::-1], np.int16)
        for blocks, tiles in self._tiles(window, first[None], places):
            surfaces = self._surfaces(fft.rfft2(tiles, axes=(0, 1)) @ self._spectra)
            for index, (_, *block) in enumerate(blocks):
                rows, columns = scores[tuple(block)].shape
                surface = surfaces[:rows, :columns, index]
                winners[tuple(block)] = winner = surface.argmax(axis=-1)
                scores[tuple(block)] = np.take_along_axis(surface, winner[..., None], -1)[..., 0]
        return scores, winners

    def volumes(self, window: Window, firsts: Array, places: int, whiten: bool) -> Array:
        """Every score on a square of places from each of N firsts: layers x N x rows x columns x K.

        The first layer is the plain correlation. A second is whitened, so that a road or furrows, whose power lies in
        few frequencies, have little say; and it is in standard deviations over the mapped part of its tile.
        """
        volumes = np.empty((1 + whiten, len(firsts), places, places, self._spectra.shape[-1]), np.float32)
        for blocks, tiles in self._tiles(window, firsts, np.array([places, places])):
            spectra = fft.rfft2(tiles, axes=(0, 1))
            products = [spectra @ self._spectra]
            if whiten:
                whitened = products[0] * (self._whitening / _length(spectra))
                squares = np.square(whitened.view(np.float32)).sum(axis=(0, 1))
                power = squares[:, ::2] + squares[:, 1::2] + np.float32(1e-12)
                mapped = np.count_nonzero(tiles[..., :1], axis=(0, 1))
                whitened *= np.sqrt(mapped * np.prod(self._shape) / 2 / power, dtype=np.float32)  # Parseval's theorem.
                products.append(whitened)
            for layer, surfaces in zip(volumes, map(self._surfaces, products), strict=True):
                for index, block in enumerate(blocks):
                    rows, columns = layer[block].shape[:2]
                    layer[block] = surfaces[:rows, :columns, index]
        return volumes

    @cached_property
    def _whitening(self) -> Array:
        frequency2 = np.add.outer(fft.fftfreq(self._shape[0]) ** 2, fft.rfftfreq(self._shape[1]) ** 2)
        band = np.exp(-0.5 * frequency2 / _BAND_CYCLES_PER_CELL**2).astype(np.float32)
        return band[..., None, None] / _length(self._spectra.swapaxes(2, 3)).swapaxes(2, 3)

    def _tiles(self, window: Window, firsts: Array, places: Array) -> Iterator[tuple[list[tuple], Array]]:
        """Batches of tiles: where each one's scores belong, and their cells as rows x columns x tiles x channels."""
        (across, down), (rows, columns) = self._step.tolist(), self._shape
        starts = list(product(range(len(firsts)), range(0, places[0], across), range(0, places[1], down)))
        corners = firsts - self._size // 2
        for batch in (starts[index : index + _TILES_AT_ONCE] for index in range(0, len(starts), _TILES_AT_ONCE)):
            tiles = [window(corners[which, 0] + x, corners[which, 1] + y, columns, rows) for which, x, y in batch]
            blocks = [np.s_[which, y : y + down, x : x + across] for which, x, y in batch]
            yield blocks, np.stack(tiles, axis=2)

    def _surfaces(self, products: Array) -> Array:
        """Only the rows that do not wrap around are taken through the second transform."""
        return fft.irfft(fft.ifft(products, axis=0, overwrite_x=True)[: self._step[1]], self._shape[1], axis=1)


def _length(vectors: Array) -> Array:
    """Of complex vectors along the last axis, which is kept. Never zero."""
    parts = vectors.real, vectors.imag
    return np.sqrt(sum(np.einsum("...i,...i->...", part, part) for part in parts) + np.float32(1e-12))[..., None]
