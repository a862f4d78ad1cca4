"""What Pillow does not say or keep of AVIF and HEIC, which share one container."""

from typing import Any

OPTIONS: dict[str, dict[str, Any]] = {
    # More threads would compete with the other workers, and change the bytes.
    "AVIF": {"subsampling": "4:4:4", "speed": 8, "max_threads": 1},
    "HEIF": {"chroma": 444},
}
_COLOUR_SPACE = b"colrnclx"  # then two bytes each for the primaries and the transfer curve


def avif_depth(data: bytes) -> int:
    flags = data.partition(b"av1C")[2][2]
    return 8 + 2 * bool(flags & 0x40) + 2 * bool(flags & 0x20)


def with_colour_space(copy: bytes, source: bytes) -> list[bytes]:
    """The encoders call everything sRGB, though the pixels are still in the source's space."""
    space = source.partition(_COLOUR_SPACE)[2][:4]
    start, box, rest = copy.partition(_COLOUR_SPACE)
    return [start, box, space, rest[4:]] if space and box else [copy]
