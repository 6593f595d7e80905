"""A column of whole numbers, one for each record, held as bytes."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from app.core.bits import bit_planes
from app.core.knn.planes import Planes


@dataclass(frozen=True)
class Codes:
    # The lowest byte of every code, then the next byte of every code if any needs one, and so on.
    layers: Sequence[bytes]

    @classmethod
    def pack(cls, codes: Sequence[int]) -> "Codes":
        bits = max(codes, default=0).bit_length()
        if bits <= 8:
            return cls([bytes(codes)])
        return cls([bytes([code >> shift & 255 for code in codes]) for shift in range(0, bits, 8)])

    @classmethod
    def load(cls, data: Sequence[str]) -> "Codes":
        return cls([b64decode(layer) for layer in data])

    def to_data(self) -> list[str]:
        return [b64encode(layer).decode() for layer in self.layers]

    def unpack(self) -> Sequence[int]:
        codes: Sequence[int] = self.layers[-1]
        for layer in reversed(self.layers[:-1]):
            codes = [code << 8 | byte for code, byte in zip(codes, layer, strict=True)]
        return codes

    def take(self, positions: Sequence[int]) -> "Codes":
        if isinstance(positions, range):
            return Codes([layer[positions.start : positions.stop] for layer in self.layers])
        return Codes([bytes(map(layer.__getitem__, positions)) for layer in self.layers])

    def keep(self, kept: Sequence[bool]) -> "Codes":
        return Codes([bytes(compress(layer, kept)) for layer in self.layers])

    def planes(self) -> Planes:
        planes = [plane for layer in self.layers for plane in bit_planes(layer)]
        while planes and not planes[-1]:
            planes.pop()
        return planes
