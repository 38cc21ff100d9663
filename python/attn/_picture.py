"""Masks as pictures."""

import base64
import html
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


class MaskPicture:
    """A kernel's masks in one call. A notebook draws them, and `print` gives text.

    The last two axes are drawn, at the first position of the others. `picture[1, 3]` picks
    another, such as the fourth head of the second sequence.
    """

    def __init__(self, names: Sequence[str], masks: Sequence[Mask]) -> None:
        self.names = list(names)
        self.masks = list(masks)
        """True where a score is kept. There is one for each chain of masks."""

    def __getitem__(self, index: int | tuple[int, ...]) -> "MaskPicture":
        return MaskPicture(self.names, [mask[index] for mask in self.masks])

    def __repr__(self) -> str:
        lines = []
        for name, mask in zip(self.names, self.masks, strict=True):
            lines.append(_caption(name, mask))
            for row in _shrink(mask, 64):
                lines.append("".join("." if x == 0 else "#" if x == 1 else "+" for x in row))
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return "".join(
            '<figure style="display:inline-block">'
            '<img style="image-rendering:pixelated" width="256" height="256" alt="mask" '
            f'src="data:image/png;base64,{base64.b64encode(_draw(mask)).decode()}">'
            f"<figcaption>{html.escape(_caption(name, mask))}</figcaption></figure>"
            for name, mask in zip(self.names, self.masks, strict=True)
        )


def _caption(name: str, mask: Mask) -> str:
    return f"{name}: {list(mask.shape)}, {mask.sum() / max(mask.size, 1):.0%} kept"


def _shrink(mask: Mask, most: int) -> NDArray[np.float64]:
    """The share that is kept of each cell, in a grid of at most this many a side."""
    if mask.size == 0:
        return np.zeros((1, 1))
    plane = np.atleast_2d(mask[(0,) * (mask.ndim - 2)])
    sums, counts = plane.astype(np.float64), []
    for axis, size in enumerate(plane.shape):
        edges = np.linspace(0, size, min(size, most) + 1).astype(np.intp)
        sums = np.add.reduceat(sums, edges[:-1], axis)
        counts.append(np.diff(edges))
    return sums / np.outer(*counts)


def _draw(mask: Mask) -> bytes:
    """A PNG file, dark where scores are kept."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    grey = (235 - 195 * _shrink(mask, 512)).astype(np.uint8)
    header = grey.shape[1].to_bytes(4) + grey.shape[0].to_bytes(4) + bytes([8, 0, 0, 0, 0])
    rows = np.pad(grey, ((0, 0), (1, 0)))  # Each row starts with its filter: none.
    chunks = (b"IHDR", header), (b"IDAT", zlib.compress(rows.tobytes())), (b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)
