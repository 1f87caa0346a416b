"""HTTP/2 header codecs that remember their work, since every call of one method has the same headers.

Each end of a connection keeps a table of recent headers. A block that only points into that table leaves it as it is,
so it means the same until some other kind of block passes.
"""

from collections.abc import Iterable
from typing import Any

from hpack import Decoder, Encoder, HeaderTuple


def _only_points(block: bytes) -> bool:
    """By RFC 7541, section 6.1, each such byte is a whole header: an index into the table."""
    return all(0x80 < byte < 0xFF for byte in block)


class RememberingEncoder(Encoder):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[tuple[Any, ...], bytes] = {}

    def encode(self, headers: Iterable[Any], huffman: bool = True) -> bytes:
        headers = tuple(headers)
        if self.header_table.resized or (block := self._blocks.get(headers)) is None:
            block = super().encode(headers, huffman)
            if _only_points(block):
                self._blocks[headers] = block
            else:
                self._blocks.clear()
        return block


class RememberingDecoder(Decoder):
    def __init__(self) -> None:
        super().__init__()
        self._headers: dict[tuple[bytes, bool], tuple[HeaderTuple, ...]] = {}

    def decode(self, data: bytes, raw: bool = False) -> Iterable[HeaderTuple]:
        key = (bytes(data), raw)
        if (headers := self._headers.get(key)) is None:
            headers = tuple(super().decode(data, raw))
            if _only_points(data):
                self._headers[key] = headers
            else:
                self._headers.clear()
        return list(headers)
