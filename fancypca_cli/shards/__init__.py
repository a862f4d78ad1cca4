"""Files that hold many samples: WebDataset tars and Parquet. They are only read as streams."""

import re

from ..errors import FancyPCAError
from .base import Limits, Shard

_SHARD_SUFFIX = re.compile(r"\.(tar|tgz|tar\.gz|parquet)\Z", re.IGNORECASE)
_ARCHIVE_SUFFIX = re.compile(r"\.(zip|7z|rar|tgz|tar|tar\.\w+)\Z", re.IGNORECASE)


def shard_suffix(path: str) -> str:
    """In lower case; empty for any other file."""
    match = _SHARD_SUFFIX.search(path, max(len(path) - len(".parquet"), 0))
    return match[0].lower() if match else ""


def is_a_tar(path: str) -> bool:
    return shard_suffix(path) not in ("", ".parquet")


def is_an_archive(path: str) -> bool:
    return _ARCHIVE_SUFFIX.search(path) is not None


def open_shard(path: str, limits: Limits) -> Shard:
    """Use the result in a `with` statement."""
    if shard_suffix(path) != ".parquet":
        from .tar import TarShard

        return TarShard(path, limits)
    check_pyarrow(path)
    from .parquet import ParquetShard

    return ParquetShard(path, limits)


def check_pyarrow(path: str) -> None:
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise FancyPCAError(
            f'{path}: Parquet needs the parquet extra: pip install ".[parquet]" in the clone'
        ) from None
