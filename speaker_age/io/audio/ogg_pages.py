"""Splitting a chained Ogg file into the files that were joined, and checking that their pages are whole.

FFmpeg passes over a cut, damaged or missing page without an error, and stops where the rate or codec changes.
"""

import os
import struct
import zlib

from speaker_age.errors import DataError

PAGE = struct.Struct("<4sxBqIIIB")  # RFC 3533, section 6
FIRST_PAGE, LAST_PAGE = 2, 4
MAX_TAG_BYTES = 16 << 20
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _checksum(page: bytes) -> bytes:
    """Ogg's CRC is zlib's with the bits mirrored, and with no inversion at either end."""
    mirrored = zlib.crc32((page[:22] + bytes(4) + page[26:]).translate(MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4).translate(MIRRORED)


def chain_links(descriptor: int, size: int) -> list[range]:
    """The byte range of each file in an Ogg chain.

    Two faults are allowed: a recorder that was stopped marks no page as the last, and taggers add bytes between files.
    """
    links: list[range] = []
    offset, flags = 0, 0
    due: dict[int, int] = {}
    while offset < size:
        head = os.pread(descriptor, PAGE.size + 255, offset)
        if not b"OggS".startswith(head[:4]):
            if not (flags & LAST_PAGE or head.startswith((b"TAG", b"ID3", b"APETAGEX"))):
                raise DataError(f"damaged or truncated: no Ogg page at byte {offset}")
            if (skipped := os.pread(descriptor, min(MAX_TAG_BYTES, size - offset), offset).find(b"OggS\0")) < 0:
                break
            offset += skipped
            continue
        among_first = flags & FIRST_PAGE
        _, flags, time, stream, number, _, segments = PAGE.unpack_from(head.ljust(PAGE.size))
        end = offset + PAGE.size + segments + sum(head[PAGE.size : PAGE.size + segments])
        if end > size:
            raise DataError(f"truncated: it ends inside the Ogg page at byte {offset}")
        if _checksum(page := os.pread(descriptor, end - offset, offset)) != page[22:26]:
            raise DataError(f"damaged: the Ogg page at byte {offset} fails its checksum")
        if flags & FIRST_PAGE:
            due[stream] = -1
        if due.get(stream) not in (-1, number):
            raise DataError(f"damaged: Ogg pages are missing before byte {offset}")
        if time > 0 or due[stream] > 0:  # a capture of a broadcast jumps from the headers to wherever it joined
            due[stream] = number + 1
        links.append(range(offset if flags & FIRST_PAGE and not among_first else links.pop().start, end))
        offset = end
    return links
