"""Choose a few photos and shift them as `augment` would; `preview_sheet` draws the result."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from ..dataset import selection
from ..dataset.overview import check_has_photos
from ..dataset.paths import suffix_of
from ..dataset.roles import find_dataset
from ..errors import BadFile, Failure, FancyPCAError, NoUsableImage
from ..files import MEGABYTE, StrPath, check_replaceable, save
from ..images.formats import SUFFIXES, open_image
from ..images.opening import EncodedImage
from ..images.picture import on_white, to_image, to_pixels
from ..images.sample import rough_pixels
from ..options import Options, check_strength
from ..own_files import PREVIEW_TAG, is_preview
from ..pca.draws import Triple, digest, draw_alpha
from ..pca.moments import Moments
from ..pca.shift import Basis, Pixels, add_shift
from ..pca.stats import Stats
from .preview_sheet import TILE, Column, draw_sheet
from .statistics import StatsSource, resolve_stats

ROWS = 4
MOST_SCALES = 12
_PHOTOS_TRIED = 16  # these supply the rows, and the pixels of the panel
_BYTES_FOR_THE_PANEL = 5 * MEGABYTE  # beyond this, only the rows are worth the wait
_PIXEL_STRIDE = 23


def preview(
    source: StrPath, output: StrPath, given_stats: StatsSource, scales: Sequence[float], seed: int
) -> None:
    scales = sorted(set(scales))
    for scale in scales:
        check_strength("pca", scale)
    if len(scales) > MOST_SCALES:
        raise FancyPCAError(f"a preview has room for {MOST_SCALES} values of --alpha-scale")
    if output == "-" or suffix_of(str(output)) in SUFFIXES - {".png"}:
        raise FancyPCAError(f"-o {output}: a preview is a PNG file; give it a name such as a.png")
    check_replaceable(output, "preview that fancypca wrote", is_preview)
    stats = resolve_stats(given_stats).stats
    tiles = dict(_tiles(source, Options(seed=seed)))

    colours = np.concatenate([_visible(tile)[::_PIXEL_STRIDE] for tile in tiles.values()])
    of_the_sample = Stats.of(Moments.of(colours.T))
    shown = stats or of_the_sample
    if shown.mean is None:
        shown = Stats(shown.eigenvalues, shown.eigenvectors, of_the_sample.mean)

    settings = [*(("pca", scale) for scale in scales), ("channel", scales[-1])]
    rows: list[list[Pixels]] = []
    for photo, tile in list(tiles.items())[:ROWS]:
        own = stats or Stats.of(Moments.of(_visible(tile).T))
        copy = _typical_copy(photo, seed, sign=(-1) ** len(rows))
        shifts = [Basis(own, method).shift(_draw(photo, seed, copy, s)) for method, s in settings]
        rows.append([on_white(add_shift(tile, shift)) for shift in [(0, 0, 0), *shifts]])
    columns = [Column(m, scale, Basis(shown, m).typical_shift(scale)) for m, scale in settings]

    tag, buffer = PngImagePlugin.PngInfo(), BytesIO()
    tag.add_text(*PREVIEW_TAG)
    draw_sheet(columns, rows, shown, colours).save(buffer, "PNG", pnginfo=tag, compress_level=3)
    save(output, buffer.getvalue())


def _draw(photo: str, seed: int, copy: int, scale: float) -> Triple:
    return draw_alpha(digest(seed, photo, copy), scale)


def _typical_copy(photo: str, seed: int, sign: int) -> int:
    """The photo's first copy whose draw is typical in size and in spread, as the headings say.

    Rows go lighter and darker in turn.
    """

    def is_typical(copy: int) -> bool:
        alpha = _draw(photo, seed, copy, 1)
        return 0.9 < sign * alpha[0] < 1.2 and 1.5 < max(alpha) - min(alpha) < 2

    return next(filter(is_typical, range(1, 10_000)))


def _tiles(source: StrPath, options: Options) -> Iterator[tuple[str, Pixels]]:
    """Indexes can take a minute to read, and held-out photos do no harm in a preview."""
    dataset = find_dataset(source, options, with_indexes=False)
    check_has_photos(dataset, source)
    failures, shown, spent = [], 0, 0
    for photo in selection.sample(dataset.photos, _PHOTOS_TRIED, options.seed):
        try:
            encoded = dataset.source.read_photo(photo)
            yield photo, _tile(encoded)
            shown, spent = shown + 1, spent + len(encoded.data)
        except BadFile as error:
            failures.append(Failure(photo, str(error)))
        if shown >= ROWS and spent > _BYTES_FOR_THE_PANEL:
            break
    if not shown:
        raise NoUsableImage(f"no usable image in {source}: none that was tried", failures)


def _tile(encoded: EncodedImage) -> Pixels:
    """RGBA, upright and cropped to fit."""
    with encoded.decoding():
        file = open_image(encoded)
        frame = rough_pixels(file, max(TILE)).in_8_bits()
        image = to_image(frame.pixels)
        image = image.reduce(min(image.size) // (2 * max(TILE)) + 1).convert("RGBA")
        if exif := file.metadata().exif:
            image.info["exif"] = exif
            image = ImageOps.exif_transpose(image)
        tile = to_pixels(ImageOps.fit(image, TILE, Image.Resampling.BICUBIC, centering=(0.5, 0.25)))
    if not tile[..., 3].any():
        raise BadFile("its middle is fully transparent")
    return tile


def _visible(tile: Pixels) -> Pixels:
    colours: Pixels = tile[tile[..., 3] > 0, :3]
    return colours
