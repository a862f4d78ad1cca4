"""The colours of some photos, added up, and what went wrong with the others."""

from dataclasses import dataclass, field

from ...errors import Failure, may_be_damaged
from ...images.opening import EncodedImage
from ...images.sample import moments_of_file
from ...pca.moments import Moments


@dataclass(slots=True)
class Sums:
    moments: Moments = field(default_factory=Moments)
    images: int = 0
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, image: EncodedImage, size: int, white: int | None) -> Sums:
        sums = cls(moments_of_file(image, size, white), images=1)
        if image.suspicion:
            sums.warnings.append(may_be_damaged(name, image.suspicion))
        return sums

    def add(self, other: Sums) -> None:
        self.moments += other.moments
        self.images += other.images
        self.failures += other.failures
        self.warnings += other.warnings
