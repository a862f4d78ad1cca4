"""Inputs, the real command, and references that share no code with the product."""

import ctypes
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib.util import find_spec
from pathlib import Path
from statistics import NormalDist

import av
import numpy as np
import psutil
import pytest
from PIL import Image

from fancypca_cli import augment
from fancypca_cli.cli.main import exit_code_of

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "fancypca_cli"]
MANIFEST, JOURNAL = "fancypca-manifest.jsonl", "fancypca-unfinished.jsonl"

EIGENVALUES = np.array([0.2175, 0.0188, 0.0045])
EIGENVECTORS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
)
RAMP = np.tile(np.arange(256, dtype=np.uint8), (256, 1))

# Real files that may not be redistributed.
CORPUS = Path(os.environ.get("FANCYPCA_CORPUS", ROOT.parent / "shared" / "data")).resolve()
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's own interfaces")
IS_WINDOWS = sys.platform == "win32"
needs_posix = pytest.mark.skipif(IS_WINDOWS, reason="needs POSIX names, links, modes or signals")


def needs_corpus(test):
    absent = pytest.mark.skipif(not CORPUS.is_dir(), reason="FANCYPCA_CORPUS names no folder")
    return pytest.mark.slow(absent(test))


def skip_without(package):
    """Without importing it, which can take seconds and write settings."""
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")


def run(*arguments, code=0, cwd=".", **options):
    """Run the command, and check its exit code. Options for `subprocess` give a real process."""
    arguments = list(map(str, arguments))
    if options:
        options = {"encoding": "utf-8", "errors": "replace", "timeout": 300} | options
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, cwd=cwd, **options)
    else:
        stdout, stderr = io.StringIO(), io.StringIO()
        with chdir(cwd), redirect_stdout(stdout), redirect_stderr(stderr):
            returned = exit_code_of(arguments)
        done = subprocess.CompletedProcess(
            arguments, returned, stdout.getvalue(), stderr.getvalue()
        )
    assert "Traceback" not in done.stderr, done.stderr
    assert code in (done.returncode, None), done.stderr
    return done


def augmenting(source, out, *more):
    return ["augment", str(source), "-o", str(out), "-s", "imagenet", *map(str, more)]


def run_augment(source, out, *more, **options):
    return run(*augmenting(source, out, *more), **options)


def start(*arguments):
    command = [*COMMAND, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def family_of(process):
    """A run's own process, and then its workers."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def are_gone(family):
    for member in family:
        with suppress(psutil.NoSuchProcess):
            if member.is_running() and member.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def kill(process, workers_too=False):
    """Workers whose parent is killed must end by themselves."""
    family = family_of(process)
    for member in family if workers_too else family[:1]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    wait_until(lambda: are_gone(family))


@contextmanager
def paused(process):
    family = family_of(process)
    for member in family:
        member.suspend()
    try:
        yield
    finally:
        for member in family:
            member.resume()


def on_a_terminal(command):
    """Run it to its end, and return what it showed on stderr."""
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    shown = b""
    with subprocess.Popen(command, stderr=theirs) as process, suppress(OSError):
        os.close(theirs)
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def obey_permissions():
    """A `preexec_fn` that takes away root's right to ignore them."""
    drop_from_bounding_set, dac_override, dac_read_search = 24, 1, 2
    for capability in (dac_override, dac_read_search) if os.geteuid() == 0 else ():
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0) == 0


def photo(seed=0, size=(48, 32), channels=3):
    """Smooth and colourful with a little grain, like a photo."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 160, (channels, 4, 4)) + rng.integers(0, 96, (4, 4))
    planes = [Image.fromarray(p.astype(np.uint8)).resize(size, Image.BICUBIC) for p in coarse]
    pixels = np.dstack(planes) + rng.normal(0, 2, (*size[::-1], 1))
    return pixels.clip(0, 255).astype(np.uint8)


def as_image(pixels):
    if isinstance(pixels, Image.Image):
        return pixels
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def encoded(pixels, format, **options):
    buffer = io.BytesIO()
    as_image(pixels).save(buffer, format, **options)
    return buffer.getvalue()


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    as_image(pixels).save(path, **options)
    return path


def build(root, *pictures):
    """Make a tree. A name gives a picture, and a dictionary gives files with those contents."""
    for seed, item in enumerate(pictures):
        if isinstance(item, str):
            save(root / item, photo(seed), quality=95)
            continue
        for name, content in item.items():
            content = json.dumps(content) if isinstance(content, dict) else content
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def yolo_set(root, pixels):
    for split in "train", "val":
        for number in range(4):
            save(root / "images" / split / f"{number}.png", pixels)
            build(root, {f"labels/{split}/{number}.txt": "0 0.5 0.5 0.4 0.4\n"})
    build(root, {"data.yaml": "train: images/train\nval: images/val\nnames: [thing]\n"})


def mask(seed=0):
    return encoded(np.random.default_rng(seed).integers(0, 3, (32, 48), np.uint8), "PNG")


def regions(seed=0, size=(48, 32), format="PNG", levels=(0, 255)):
    """Flat patches, as a real mask has. Only a name can tell that `mask` is one."""
    patches = np.random.default_rng(seed).permutation(np.resize(np.uint8(levels), 6))
    return encoded(Image.fromarray(patches.reshape(2, 3)).resize(size, Image.NEAREST), format)


def depth(seed=0):
    return encoded(photo(100 + seed, channels=1).astype(np.uint16) * 20, "PNG")


def tar_of(members, mode="w", **options):
    """From names and contents. A content that is a `TarInfo` is added as it is."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, **options) as archive:
        for name, content in members.items():
            if isinstance(content, tarfile.TarInfo):
                content.name = name
                archive.addfile(content)
                continue
            data = content.encode() if isinstance(content, str) else content
            header = tarfile.TarInfo(name)
            header.size, header.mtime, header.uname = len(data), 1e9, "owner"
            archive.addfile(header, io.BytesIO(data))
    return buffer.getvalue()


def members_of(path):
    with tarfile.open(path) as archive:
        return {header.name: archive.extractfile(header).read() for header in archive}


def samples(numbers, **more):
    """A photo and a class for each number, and further fields from functions of the number."""
    fields = {"png": lambda n: encoded(photo(n), "PNG"), "cls": str} | more
    return {
        f"{n:04}.{field.replace('_', '.')}": make(n)
        for n in numbers
        for field, make in fields.items()
        if make
    }


def parquet_of(columns, **options):
    import pyarrow as pa
    import pyarrow.parquet as pq

    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, **options)
    return buffer.getvalue()


def documented_alpha(*key, scale=0.1):
    """By the recipe in the manual."""
    entropy = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=24).digest()
    tops = [int.from_bytes(entropy[start : start + 8]) >> 12 for start in (0, 8, 16)]
    return [NormalDist(0, scale).inv_cdf((top + 0.5) / 2**52) for top in tops]


def go(source, out, **options):
    return augment(source, out, stats="imagenet", **options)


def shifted_sources(source, out, **options):
    go(source, out, **options)
    return {row["source"] for row in rows(out) if "shift" in row}


def tree(folder):
    """Everything under a folder: a file's bytes, a link's target, or None for a folder."""

    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None

    walk = os.walk(folder)
    paths = [Path(inside, name) for inside, folders, files in walk for name in folders + files]
    return {path.relative_to(folder).as_posix(): content(path) for path in sorted(paths)}


def names(out):
    return {n for n, content in tree(out).items() if content is not None and n[:9] != "fancypca-"}


def stamps(out):
    """These change when a file is written again, even with the same bytes."""
    return {name: ((s := os.lstat(out / name)).st_ino, s.st_mtime_ns) for name in names(out)}


def rows(out):
    record = out / MANIFEST if (out / MANIFEST).exists() else out / JOURNAL
    return [json.loads(line) for line in record.read_text().splitlines()[1:]]


def logged(out):
    """How many bytes of rows the writers of a run in progress have logged."""
    with suppress(FileNotFoundError):
        return sum(log.stat().st_size for log in out.glob("fancypca-unfinished.log-*"))
    return 0


def paper_shift(alpha, eigenvalues=EIGENVALUES, eigenvectors=EIGENVECTORS):
    return 255 * eigenvectors @ (np.array(alpha) * eigenvalues)


def in_grey(shift):
    return np.full(3, np.dot(shift, [0.299, 0.587, 0.114]))


def shifted(pixels, shift):
    """The formula in plain NumPy, for integer RGB or RGBA, with `shift` in 8-bit levels."""
    white = np.iinfo(pixels.dtype).max
    result = pixels.astype(np.int64)
    result[..., :3] += np.rint(np.array(shift) * white / 255).astype(np.int64)
    return result.clip(0, white).astype(pixels.dtype)


def read(path, mode="RGB"):
    with Image.open(io.BytesIO(path) if isinstance(path, bytes) else path) as image:
        return np.asarray(image.convert(mode))


def ffmpeg_frames(data, codec):
    context = av.CodecContext.create(codec, "r")
    if codec != "tiff":  # there it would refuse every tag that it has no use for
        context.options = {"err_detect": "crccheck+bitstream+explode"}
    return [*context.decode(av.Packet(data)), *context.decode(None)]


def read_by_ffmpeg(data, codec="png"):
    """RGBA at the file's depth. FFmpeg's 16-bit conversions round, so none is asked for."""
    [frame] = ffmpeg_frames(data, codec)
    name = frame.format.name
    if name[-2:] not in ("be", "le") or name[:-2] not in _DEEP_CHANNELS:
        return frame.to_ndarray(format="rgba")
    channels, plane = _DEEP_CHANNELS[name[:-2]], frame.planes[0]
    values = np.frombuffer(plane, ">u2" if name[-2:] == "be" else "<u2").astype(np.uint16)
    lines = values[: frame.height * plane.line_size // 2].reshape(frame.height, -1)
    return to_rgba(lines[:, : frame.width * channels].reshape(frame.height, frame.width, channels))


_DEEP_CHANNELS = {"gray16": 1, "ya16": 2, "rgb48": 3, "rgba64": 4}


def to_rgba(pixels):
    if pixels.shape[2] in (1, 3):
        pixels = np.insert(pixels, pixels.shape[2], np.iinfo(pixels.dtype).max, axis=2)
    return pixels if pixels.shape[2] == 4 else pixels[..., [0, 0, 0, 1]]


def rms(difference):
    return np.sqrt(np.mean(np.square(difference, dtype=np.float32), dtype=np.float64))
