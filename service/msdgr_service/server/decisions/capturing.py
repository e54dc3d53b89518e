"""The first step of enrol, verify and identify: capture the request's images, then open its gallery.

Images must be captured with the gallery's pack, but capture is slow and must not keep a transaction
open. So they are captured with the pack that the gallery had when this server last read it. The gallery
is then read once. If its pack has changed, the images are captured again. This is the only place that
handles a change of pack: later steps can rely on the samples and the templates coming from one pack.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from msdgr.errors import Code, MsdgrError
from msdgr.packs.extractor import Extractor, FaceChoice, Sample, UnusableFace, result_or_error
from msdgr.packs.face import FaceExtractor
from msdgr_service.common.trace import stage
from msdgr_service.domain.gallery_pack import GalleryPack
from msdgr_service.server.access.limits import RetryLater
from msdgr_service.server.services import Services
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.galleries.locked_gallery import LockedGallery
from msdgr_service.store.transaction import Transaction

ATTEMPTS = 3
REASONS_SHOWN = 3

GalleryT = TypeVar("GalleryT", bound=Gallery | None)
Frames = dict[int, Sample]  # one person's samples, by their image's position in the upload


@dataclass(frozen=True)
class Upload:
    """The images in one field of a request."""

    name: str
    modality: str
    images: Sequence[bytes] = field(repr=False)
    face: FaceChoice = "largest"
    all_needed: bool = False  # If False, the images are frames, and those that cannot be used are skipped.
    max_faces: int | None = None  # If given with one image, each of its faces is captured, up to this many.
    is_probe: bool = False  # A probe gets only the patch that it needs. A reference gets them all.

    def name_of(self, position: int) -> str:
        """Return what an error message calls the image at this position."""
        return f"{self.name} {position + 1}" if len(self.images) > 1 else self.name


@dataclass(frozen=True)
class Capture:
    """One person in the usable images of an upload. An image that was sent several times is here once."""

    pack: GalleryPack
    samples: list[Sample]
    positions: list[int]  # each sample's position in the upload

    def only(self, frames: Sequence[int]) -> "Capture":
        """Return a capture with only the samples at these indexes."""
        return Capture(self.pack, [self.samples[at] for at in frames], [self.positions[at] for at in frames])


@dataclass(frozen=True)
class Opened(Generic[GalleryT]):
    transaction: Transaction
    gallery: GalleryT
    # By the upload's name. There is one person, or with `max_faces` one for each face, the largest first.
    people: dict[str, list[Capture | UnusableFace]]

    @property
    def captures(self) -> dict[str, Capture]:
        """Each upload's first person who can be matched."""
        return {
            name: next(each for each in people if isinstance(each, Capture))
            for name, people in self.people.items()
        }


@contextmanager
def capture_and_read(services: Services, name: str, *uploads: Upload) -> Iterator[Opened[Gallery | None]]:
    """Capture the uploads, and open the gallery to read it. The gallery is None if it does not exist."""
    yield from _capture_and_open(
        services,
        name,
        uploads,
        services.store.read_transaction,
        lambda transaction: transaction.find_gallery(name),
    )


@contextmanager
def capture_and_lock(services: Services, name: str, *uploads: Upload) -> Iterator[Opened[LockedGallery]]:
    """Capture the uploads, and lock the gallery. It is created if it does not exist."""

    @contextmanager
    def begin() -> Iterator[Transaction]:
        with stage("write"), services.store.transaction() as transaction:
            yield transaction

    yield from _capture_and_open(
        services, name, uploads, begin, lambda transaction: transaction.lock(name, create=True)
    )


def _capture_and_open(
    services: Services,
    name: str,
    uploads: Sequence[Upload],
    begin: Callable[[], AbstractContextManager[Transaction]],
    open_gallery: Callable[[Transaction], GalleryT],
) -> Iterator[Opened[GalleryT]]:
    packs, store = services.packs, services.store
    for _ in range(ATTEMPTS):
        expected = {upload.modality: packs.expected(name, upload.modality) for upload in uploads}
        expected_ids = {modality: pack.id for modality, pack in expected.items()}
        try:
            extracted = [
                _extract(services, expected[upload.modality].extractor, upload) for upload in uploads
            ]
        except MsdgrError:
            # The refusal counts only if it came from the right pack.
            with store.read_transaction() as reading:
                if packs.ids_in_use(name, reading.find_gallery(name), expected) == expected_ids:
                    raise
            continue
        with begin() as transaction:
            gallery = open_gallery(transaction)
            if packs.ids_in_use(name, gallery, expected) != expected_ids:
                transaction.roll_back()
                continue
            scored = {
                modality: GalleryPack(pack.extractor, *transaction.calibrations.newest(pack.id))
                for modality, pack in expected.items()
            }
            people = {
                upload.name: [_with_pack(scored[upload.modality], each) for each in found]
                for upload, found in zip(uploads, extracted, strict=True)
            }
            yield Opened(transaction, gallery, people)
            return
    raise MsdgrError(Code.UNAVAILABLE, "The gallery's pack kept changing during the call. Try again.")


def _with_pack(pack: GalleryPack, found: Frames | UnusableFace) -> Capture | UnusableFace:
    return found if isinstance(found, UnusableFace) else Capture(pack, list(found.values()), list(found))


def _extract(services: Services, extractor: Extractor, upload: Upload) -> list[Frames | UnusableFace]:
    """Return each person of the upload, of whom at least one can be matched, or raise an error."""
    if isinstance(extractor, FaceExtractor):
        # Only the gallery tells whether liveness is checked. Keeping the pixels for it costs very little.
        extractor = extractor.with_liveness(services.liveness)
        extractor = extractor.for_probes() if upload.is_probe else extractor
    if not (upload.max_faces and len(upload.images) == 1 and isinstance(extractor, FaceExtractor)):
        return [_extract_frames(extractor, upload)]
    with stage("extract"):
        faces = result_or_error(partial(extractor.extract_faces, upload.images[0], upload.max_faces))
    if isinstance(faces, MsdgrError):
        refuse_if_overloaded([faces])
        raise _named(upload, 0, faces)
    errors = [each.error for each in faces if isinstance(each, UnusableFace)]
    refuse_if_overloaded(errors)
    if len(errors) == len(faces):
        raise _named(upload, 0, errors[0])
    return [each if isinstance(each, UnusableFace) else {0: each} for each in faces]


def _extract_frames(extractor: Extractor, upload: Upload) -> Frames:
    """Return the samples of one person, or raise an error that names the bad images."""
    positions = [at for at, image in enumerate(upload.images) if upload.images.index(image) == at]
    with stage("extract"):
        results = extractor.extract_many([upload.images[at] for at in positions], upload.face)
    by_position = dict(zip(positions, results, strict=True))
    samples = {at: result for at, result in by_position.items() if isinstance(result, Sample)}
    errors = {at: result for at, result in by_position.items() if isinstance(result, MsdgrError)}
    refuse_if_overloaded(errors.values())
    if errors and (upload.all_needed or len(upload.images) == 1):
        raise _named(upload, min(errors), errors[min(errors)])
    if not samples:
        raise _no_usable_frame(upload, errors)
    return samples


def refuse_if_overloaded(errors: Iterable[MsdgrError]) -> None:
    """Fail the call if an image was refused for lack of memory. An answer must not depend on the load."""
    if any(error.code == Code.OVERLOADED for error in errors):
        raise RetryLater(Code.OVERLOADED, "The server has too little free memory to decode the images.", 1)


def _named(upload: Upload, position: int, error: MsdgrError) -> MsdgrError:
    return MsdgrError(error.code, f"{upload.name_of(position)}: {error.detail}")


def _no_usable_frame(upload: Upload, errors: dict[int, MsdgrError]) -> MsdgrError:
    """Return an error with the most common code, and with one example of each of the most common causes."""
    codes = [code for code, _ in Counter(error.code for error in errors.values()).most_common(REASONS_SHOWN)]
    examples = [next(at for at, error in errors.items() if error.code == code) for code in codes]
    causes = " ".join(f"{upload.name_of(at)}: {errors[at].detail}" for at in examples)
    return MsdgrError(codes[0], f"None of the {len(upload.images)} images can be used. {causes}")
