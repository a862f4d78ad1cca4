"""AlexNet's "fancy PCA" colour augmentation, fitted to your own images."""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import FancyPCAError, FilesFailed

if TYPE_CHECKING:
    from .api import augment, check, fit, preview, tune
    from .pca.stats import Stats
    from .transforms.plain import FancyPCA

__version__ = "0.3.0"
__all__ = [
    "FancyPCA",
    "FancyPCAError",
    "FilesFailed",
    "Stats",
    "augment",
    "check",
    "fit",
    "preview",
    "tune",
]

# Loaded on first use, so that `fancypca --help` does not wait for NumPy.
_HOMES = {
    "augment": ".api",
    "check": ".api",
    "fit": ".api",
    "preview": ".api",
    "tune": ".api",
    "FancyPCA": ".transforms.plain",
    "Stats": ".pca.stats",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
