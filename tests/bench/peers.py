"""The programs that fancypca is timed against. Each runs as a whole process, with a pool.

python peers.py NAME SOURCE OUT COPIES WORKERS [FORMAT [QUALITY]]
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".tar", ".parquet")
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


def opencv_copies(data, copies):
    import cv2
    import numpy as np

    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    for _ in range(copies):
        shift = 255 * np.dot(EIGENVECTORS, np.random.normal(0, 0.1, 3) * EIGENVALUES)
        shifted = cv2.add(image, (*shift[::-1].round(), 0))
        yield cv2.imencode(f".{FORMAT or 'jpg'}", shifted)[1].tobytes()


def tar_samples(path):
    from webdataset import tariterators

    with open(path, "rb") as file:
        members = tariterators.tar_file_expander([{"url": path, "stream": file}])
        yield from tariterators.group_by_keys(members)


def opencv_tar(source, out, copies, name):
    import webdataset

    paths = [f"{out}/{name[:-4]}_pca{copy}.tar" for copy in range(1, copies + 1)]
    writers = [webdataset.TarWriter(path, encoder=False) for path in paths]
    for sample in tar_samples(f"{source}/{name}"):
        for copy, data in enumerate(opencv_copies(sample["jpg"], copies)):
            key = f"{sample['__key__']}_pca{copy + 1}"
            writers[copy].write({"__key__": key, FORMAT or "jpg": data, "cls": sample["cls"]})
    for writer in writers:
        writer.close()


def opencv_parquet(source, out, copies, name):
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(f"{source}/{name}")
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    paths = [f"{out}/{name[:-8]}_pca{copy}.parquet" for copy in range(1, copies + 1)]
    writers = [pq.ParquetWriter(path, file.schema_arrow, **options) for path in paths]
    field = file.schema_arrow.field(0)
    for batch in file.iter_batches(100, use_threads=False):
        images = batch.column(0).to_pylist()
        made = [[row | {"bytes": d} for d in opencv_copies(row["bytes"], copies)] for row in images]
        for writer, values in zip(writers, zip(*made, strict=True), strict=True):
            writer.write_batch(batch.set_column(0, field, pa.array(values, field.type)))
    for writer in writers:
        writer.close()


def opencv_fit_shard(source, out, copies, name):
    import cv2
    import numpy as np

    if name.endswith(".tar"):
        files = (sample["jpg"] for sample in tar_samples(f"{source}/{name}"))
    else:
        import pyarrow.parquet as pq

        batches = pq.ParquetFile(f"{source}/{name}").iter_batches(100, use_threads=False)
        files = (row["bytes"] for batch in batches for row in batch.column(0).to_pylist())
    images = (cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) for data in files)
    return sum(map(opencv_sums, images))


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

    return opencv_sums(cv2.imread(f"{source}/{name}"))


def opencv_sums(image):
    import cv2
    import numpy as np

    image = cv2.resize(image, (256, 256))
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
    sys.modules["torch"] = None  # webdataset would take seconds to import it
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
    # Workers need the globals above, and only a fork hands them on.
    with ProcessPoolExecutor(int(workers), mp_context=get_context("fork")) as pool:
        results = pool.map(task, names, chunksize=min(len(names) // 64 + 1, 64))
        sum(result for result in results if result is not None)


if __name__ == "__main__":
    main(*sys.argv[1:])
