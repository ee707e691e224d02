"""Makes Pillow open and save JPEG 2000 with wavelane."""

import os
from typing import IO, Any

import numpy as np

# Importing Pillow's own plug-in now keeps it from registering over this one later.
from PIL import Image, ImageFile, ImagePalette, Jpeg2KImagePlugin

from .. import Error, Info, Metadata, _native, decode, encode, info
from ..typing import Array

FORMAT = "JPEG2000"
METRES_PER_INCH = 0.0254
# Pillow has no mode for these, so they become sRGB.
CONVERTED_COLORS = {"inverted-gray", "cmy", "ycck", "lab"}
SAVED_COLORS = {"CMYK": "cmyk", "YCbCr": "sycc"}


def register(*, threads: int | None = None) -> None:
    """Take over JPEG 2000 in `PIL.Image.open` and `save`, using at most so many threads."""
    Jpeg2000File.threads = threads
    Image.register_open(FORMAT, Jpeg2000File, Jpeg2KImagePlugin._accept)
    Image.register_decoder("wavelane", _Decoder)
    Image.register_save(FORMAT, _save)
    Image.register_extensions(FORMAT, [".jph", ".jhc"])


class Jpeg2000File(Jpeg2KImagePlugin.Jpeg2KImageFile):
    """Pillow's class, with its `reduce` and `layers`, and also `draft`."""

    threads: int | None = None
    _reduce = 0
    _drafted = 0

    def _open(self) -> None:
        assert self.fp is not None
        try:
            file = _native.Image(self.fp)
            header = info(file)
            self._mode, self.palette, options = _choose_mode(file, header)
            layout = file.layout(**options)
        except Error as error:
            raise SyntaxError(str(error)) from error
        self._size = header.width, header.height
        self.codec = "j2k" if header.container == "codestream" else "jp2"
        self.custom_mimetype = {"jpx": "image/jpx", "jph": "image/jph"}.get(header.container)
        self.layers = 0
        self.info.update(_describe(header.metadata, layout["icc"]))
        self.tile = [ImageFile._Tile("wavelane", (0, 0, *self.size), 0, (file, options))]

    def draft(
        self, mode: str | None, size: tuple[int, int] | None
    ) -> tuple[str, tuple[int, int, float, float]] | None:
        """Choose the smallest wavelet level that covers `size`. The mode stays."""
        if not (self.tile and size) or self.palette or self._reduce or self._drafted:
            return None
        width, height = self.size
        scale = self._resize(fit=size)
        self._drafted = scale.bit_length() - 1
        return self.mode, (0, 0, min(width / scale, self.width), min(height / scale, self.height))

    def load(self) -> Any:
        if self.tile:
            self._resize(reduce=self._reduce or self._drafted)
            file, options = self._request()
            options = options | {
                "reduce": self._reduce or self._drafted,
                "layers": self.layers or None,
                "partial": ImageFile.LOAD_TRUNCATED_IMAGES,
            }
            self.tile = [ImageFile._Tile("wavelane", (0, 0, *self.size), 0, (file, options))]
        return ImageFile.ImageFile.load(self)

    def _request(self) -> tuple[_native.Image, dict[str, Any]]:
        arguments: Any = self.tile[0].args
        return arguments[0], arguments[1]

    def _resize(self, **level: object) -> int:
        """Take the size of a level, and return its scale."""
        try:
            layout = self._request()[0].layout(**level)
        except Error as error:
            raise OSError(str(error)) from error
        self._size = layout["shape"][1], layout["shape"][0]
        return layout["scale"]


def _choose_mode(
    file: _native.Image, header: Info
) -> tuple[str, ImagePalette.ImagePalette | None, dict[str, Any]]:
    """Pillow's mode and palette for a file, and the options that decode it to them."""
    layout, columns, count = file.layout(), file.palette(), len(header.components)
    depths, color = layout["depths"], layout["color"]
    if header.color in CONVERTED_COLORS or (header.alpha and header.alpha[1]):
        mode = ("L" if "gray" in header.color else "RGB") + ("A" if header.alpha else "")
        format = {"L": "sgray8", "LA": "sgraya8", "RGB": "srgb8", "RGBA": "srgba8"}[mode]
        return mode, None, {"format": format}
    if len(depths) > 4:
        raise SyntaxError(f"Pillow has no mode for {len(depths)} channels")
    mode = "CMYK" if color == "cmyk" else ["L", "LA", "RGB", "RGBA"][len(depths) - 1]
    if (
        header.color in ("rgb", "cmyk")
        and len(columns) >= 3
        and len(depths) - len(columns) == count - 1
        and all(bits <= 8 and not signed for bits, signed in depths)
        and header.components[0].depth <= 8
    ):
        whites = [(1 << bits) - 1 for bits, _ in depths[: len(columns)]]
        entries = bytearray(np.rint(np.transpose(columns) * 255 / whites).astype("u1").tobytes())
        palette = ImagePalette.ImagePalette(mode[: len(columns)], entries)
        palette.dirty = 1
        return "PA"[:count], palette, {"components": range(count)}
    if header.color == "sycc":
        return mode, None, {"assume_color": "unknown"}
    return "I;16" if mode == "L" and depths[0][0] > 8 else mode, None, {}


def _describe(metadata: Metadata, icc: bytes | None) -> dict[str, Any]:
    resolution = metadata.capture_resolution
    found = {
        "dpi": resolution and tuple(value * METRES_PER_INCH for value in resolution),
        "comment": metadata.comments and metadata.comments[0].encode("iso8859-15"),
        "icc_profile": icc,
    }
    return {key: value for key, value in found.items() if value}


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: object) -> tuple[int, int]:
        file, options = self.args
        try:
            pixels = decode(file, threads=Jpeg2000File.threads, **options)
            depths = file.layout(**options)["depths"]
        except Error as error:
            raise OSError(str(error)) from error
        if self.mode.startswith("P"):
            depths[0] = (8, False)
        pixels = _fill(pixels, depths, 16 if self.mode == "I;16" else 8)
        if "assume_color" in options:
            # Pillow's own matrix truncates where wavelane's rounds, and its pixels are the aim.
            colors = np.ascontiguousarray(pixels[..., :3])
            ycbcr = Image.frombuffer("YCbCr", pixels.shape[1::-1], colors, "raw", "YCbCr", 0, 1)
            pixels[..., :3] = ycbcr.convert("RGB")
        self.set_as_raw(pixels.data.cast("B"), "I;16N" if self.mode == "I;16" else None)  # type: ignore[arg-type]
        return -1, 0


def _fill(pixels: Array, depths: list[tuple[int, bool]], bits: int) -> Array:
    """Pillow's rule: make each channel unsigned, and shift it to `bits`, rounding to nearest."""
    if set(depths) == {(bits, False)}:
        return pixels
    if len(set(depths)) > 1:
        return np.dstack([_fill(pixels[..., i], [depth], bits) for i, depth in enumerate(depths)])
    (depth, signed), result = depths[0], f"u{bits // 8}"
    pixels = pixels.view(f"u{pixels.itemsize}")
    if signed:
        pixels += 1 << (depth - 1)
    if depth <= bits:
        pixels = pixels.astype(result, copy=False)
        pixels <<= bits - depth
        return pixels
    half = 1 << (depth - bits - 1)
    np.minimum(pixels, (1 << depth) - 1 - half, out=pixels)
    pixels += half
    pixels >>= depth - bits
    return pixels.astype(result)


def _save(image: Image.Image, file: IO[bytes], filename: str | bytes) -> None:
    keys, suffix = image.encoderinfo, os.path.splitext(os.fsdecode(filename))[1].lower()
    ht = keys.get("ht", suffix in (".jph", ".jhc"))
    if lacking := _lacking(keys):
        if ht:
            raise ValueError(f"HTJ2K cannot be saved with {lacking}")
        Jpeg2KImagePlugin._save(image, file, filename)
        return
    if image.mode not in ("L", "LA", "RGB", "RGBA", "I;16", "I;16L", "I;16B", *SAVED_COLORS):
        raise OSError(f"cannot write mode {image.mode} as JPEG 2000")

    is_bare = keys.get("no_jp2") or suffix in (".j2k", ".j2c", ".jpc", ".jhc")
    comment, dpi = keys.get("comment"), keys.get("dpi")
    # Pillow writes a string as UTF-8, and these characters make the same bytes.
    comment = comment.encode() if isinstance(comment, str) else comment
    metadata = Metadata(
        icc=keys.get("icc_profile", None if is_bare else image.info.get("icc_profile")),
        capture_resolution=dpi and (dpi[0] / METRES_PER_INCH, dpi[1] / METRES_PER_INCH),
        comments=[comment.decode("iso8859-15")] if comment else [],
    )
    resolutions, precinct = keys.get("num_resolutions"), keys.get("precinct_size")
    options: dict[str, Any] = {
        "levels": resolutions - 1 if resolutions else None,
        "precinct_sizes": precinct and [precinct],
        "block_size": keys.get("codeblock_size"),
        "component_transform": keys.get("mct"),
        **{key: keys.get(key) for key in ("tile_size", "progression", "plt")},
    }
    (quality,) = keys.get("quality_layers") or [0]
    if quality > 0 and keys.get("quality_mode") == "dB":
        options["psnr"] = quality
    elif quality > 1 or keys.get("irreversible"):
        options["ratio"] = max(quality, 1)
    data = encode(
        np.asarray(image),
        ht=ht,
        container="codestream" if is_bare else "jp2",
        color=SAVED_COLORS.get(image.mode),
        metadata=metadata,
        threads=Jpeg2000File.threads,
        **options,
    )
    file.write(data)


def _lacking(keys: dict[str, Any]) -> str | None:
    """The key, if any, that only Pillow's own encoder can honour."""
    asked = {
        "offset": any(keys.get("offset") or ()),
        "tile_offset": any(keys.get("tile_offset") or ()),
        "signed": keys.get("signed"),
        "cinema_mode": keys.get("cinema_mode", "no") != "no",
        "several quality_layers": len(keys.get("quality_layers") or ()) > 1,
    }
    return next((key for key, is_asked in asked.items() if is_asked), None)
