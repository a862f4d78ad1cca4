"""The programs that fancypca is timed against. Each runs as a whole process, with a pool.

python peers.py NAME SOURCE OUT COPIES WORKERS [FORMAT [QUALITY]]
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff")
EIGENVALUES = [0.2175, 0.0188, 0.0045]
EIGENVECTORS = [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]


def copy_names(out, copies, name):
    stem, suffix = os.path.splitext(name)
    suffix = f".{FORMAT}" if FORMAT else suffix
    return [f"{out}/{stem}_pca{copy}{suffix}" for copy in range(1, copies + 1)]


def opencv_augment(source, out, copies, name):
    import cv2
    import numpy as np

    image = cv2.imread(f"{source}/{name}")
    # OpenCV's default WebP is lossless; a lossy source gets the quality that fancypca gives it.
    options = [cv2.IMWRITE_WEBP_QUALITY, 95] if name.endswith(".lossy.webp") else []
    if QUALITY:
        options = [cv2.IMWRITE_JPEG_QUALITY, QUALITY]
    for path in copy_names(out, copies, name):
        shift = 255 * np.dot(EIGENVECTORS, np.random.normal(0, 0.1, 3) * EIGENVALUES)
        cv2.imwrite(path, cv2.add(image, (*shift[::-1].round(), 0)), options)


def albumentations_augment(source, out, copies, name):
    import cv2

    image = cv2.imread(f"{source}/{name}", cv2.IMREAD_COLOR_RGB)
    for path in copy_names(out, copies, name):
        cv2.imwrite(path, cv2.cvtColor(FANCY_PCA(image=image)["image"], cv2.COLOR_RGB2BGR))


def write_floor(source, out, copies, name):
    with open(f"{source}/{name}", "rb") as file:
        data = file.read()
    for path in copy_names(out, copies, name):
        with open(path, "wb") as file:
            file.write(data)


def opencv_fit(source, out, copies, name):
    import cv2
    import numpy as np

    image = cv2.resize(cv2.imread(f"{source}/{name}"), (256, 256))
    pixels = image.reshape(-1, 3).astype(np.float32)
    return np.vstack([cv2.sumElems(image)[:3], pixels.T @ pixels])


def reference_fit(source, out, copies, name):
    """Each image's covariance, since stacking all pixels would not fit in memory."""
    import numpy as np
    from skimage import color, io, transform

    image = io.imread(f"{source}/{name}")
    image = color.gray2rgb(image) if image.ndim == 2 else image[..., :3]
    pixels = transform.resize(image, (256, 256)).reshape(-1, 3)
    return np.vstack([pixels.mean(axis=0), np.cov(pixels, rowvar=False)])


def decode_floor(source, out, copies, name):
    from PIL import Image

    with Image.open(f"{source}/{name}") as image:
        image.draft(None, (256, 256))
        image.load()


def main(peer, source, out, copies, workers, format="", quality=""):
    global FANCY_PCA, FORMAT, QUALITY
    FORMAT, QUALITY = format, int(quality or 0)
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    if peer.startswith(("opencv", "albumentations")):
        import cv2

        cv2.setNumThreads(1)
    if peer.startswith("albumentations"):
        import albumentations

        FANCY_PCA = albumentations.FancyPCA(alpha=0.1, p=1)

    names = []
    for folder, _, files in os.walk(source):
        inside = os.path.relpath(folder, source)
        os.makedirs(f"{out}/{inside}", exist_ok=True)
        names += [f"{inside}/{file}" for file in files if file.lower().endswith(SUFFIXES)]
    task = partial(globals()[peer], source, out, int(copies))
    with ProcessPoolExecutor(int(workers)) as pool:
        results = pool.map(task, names, chunksize=min(len(names) // 64 + 1, 64))
        sum(result for result in results if result is not None)


if __name__ == "__main__":
    main(*sys.argv[1:])
