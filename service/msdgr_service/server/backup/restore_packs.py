"""Restores into a gallery that has another pack than the export's copy of it.

Re-extraction keeps each template's id. So a later export can move the gallery to its pack, and an
earlier export has nothing to add to it.
"""

from msdgr.errors import SetupError
from msdgr_service.server.backup import what_an_export_holds as records
from msdgr_service.server.backup.export_reader import SubjectCopy
from msdgr_service.server.backup.restore_merge import Merge
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.transaction import Transaction


def plan_moves(merge: Merge, transaction: Transaction) -> dict[str, list[str]]:
    """Return the modalities that must move to the export's pack, by gallery name.

    Raise an error if the restore would mix the templates of two packs, or of two networks with one id.
    """
    contents, moves = merge.contents, {}
    for pack_id, network in contents.networks.items():
        transaction.networks.check(pack_id, network)
    for record in contents.galleries:
        gallery = transaction.find_gallery(record.name)
        if gallery and gallery.id not in contents.erased and record.id not in transaction.erasures:
            moves[record.name] = [
                modality
                for modality, collection in gallery.collections.items()
                if record.packs.get(modality, collection.pack_id) != collection.pack_id
                and _must_move(merge, transaction, record, gallery, modality)
            ]
    return {name: modalities for name, modalities in moves.items() if modalities}


def _must_move(
    merge: Merge, transaction: Transaction, record: records.GalleryStart, gallery: Gallery, modality: str
) -> bool:
    own = set(gallery.template_ids(-1, None, modality)) - merge.contents.erased
    exported, adds_some = set(), False
    for copy in merge.contents.subjects():
        if copy.gallery.id == record.id:
            ids = {each.id for each in copy.templates if each.notes.modality == modality}
            exported |= ids
            if not adds_some and any(number not in transaction.erasures for number in ids - own):
                adds_some = merge.fate(copy, gallery, transaction) in ("later", "not_later")
    # A gallery that has no templates of this modality can switch to the pack of any export, even an old one.
    if (merge.is_later(record, gallery) and own <= exported) or (adds_some and not own):
        return True
    if adds_some:
        raise SetupError(
            f"The gallery {gallery.name} does not use the export's pack, {record.packs[modality]}. "
            "Restore into a new database, and re-extract there. Nothing was restored."
        )
    return False


def stage(copy: SubjectCopy, modalities: list[str], transaction: Transaction) -> None:
    """Store the export's templates of a subject beside those that they will replace."""
    gallery = transaction.lock(copy.gallery.name)
    wanted = {each.id: each for each in copy.templates if each.notes.modality in modalities}
    for number, enrolled in gallery.templates_by_id(list(wanted)).items():
        gallery.stage(enrolled, wanted[number].notes, wanted[number].template)
