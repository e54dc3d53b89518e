"""The packs that a server has loaded, and which one each gallery uses.

A gallery keeps the pack that it was created or first enrolled with. A new gallery gets the server's
default pack, which is the newest embedded one unless the operator chose another.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable

from cachetools import LRUCache

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.packs.pack import NEWEST, Pack, embedded_ids
from msdgr_service.common.settings import Settings
from msdgr_service.domain.keys import local_actor
from msdgr_service.server.packs.calibrations import adopt_pack
from msdgr_service.store.galleries.gallery import Gallery
from msdgr_service.store.store import Store

REMEMBERED_GALLERIES = 10_000


class Packs:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._device, self._store = settings.device, store
        self._loaded: dict[str, Pack] = {}
        self._loading_lock, self._last_seen_lock = threading.Lock(), threading.Lock()
        # Pack ids, by gallery name and modality.
        self._last_seen: LRUCache[tuple[str, str], str] = LRUCache(REMEMBERED_GALLERIES)
        self.defaults: dict[str, Pack] = {}
        for modality, source in (("face", settings.face_pack), ("iris", settings.iris_pack)):
            pack = self.defaults[modality] = Pack(str(source), device=self._device)
            if pack.manifest.modality != modality:
                raise SetupError(f"The {modality} pack {source} is for another modality.")
        extra = [Pack(source, device=self._device) for source in settings.extra_pack]
        self._add([*self.defaults.values(), *extra])
        with store.read_transaction() as transaction:
            in_use = {
                (gallery.name, modality): collection.pack_id
                for gallery in transaction.galleries()
                for modality, collection in gallery.collections.items()
            }
        for (name, _), pack_id in in_use.items():
            if not self.by_id(pack_id):
                raise SetupError(
                    f"The gallery {name} uses the pack {pack_id}. Give that pack's folder with --extra-pack."
                )
        self._last_seen.update(in_use)

    def _add(self, packs: list[Pack]) -> None:
        """Start to use all of the packs, or none of them if one is refused."""
        with self._store.transaction() as transaction:
            for pack in packs:
                adopt_pack(transaction, local_actor("pack-loading"), pack)
        for pack in packs:
            self._loaded.setdefault(pack.id, pack)

    def by_id(self, pack_id: str) -> Pack | None:
        """Return the pack, or None if this server lacks it. An embedded pack is loaded on first use."""
        if pack := self._loaded.get(pack_id):
            return pack
        with self._loading_lock:
            if pack_id not in self._loaded and pack_id in embedded_ids():
                self._add([Pack(pack_id, device=self._device)])
            return self._loaded.get(pack_id)

    def ids(self, modality: str) -> list[str]:
        """Return the ids of the packs that a new gallery may use for the modality."""
        loaded = [pack.id for pack in list(self._loaded.values()) if pack.manifest.modality == modality]
        return sorted({*loaded, *(each for each in embedded_ids() if each.startswith(f"{modality}-"))})

    def expected(self, name: str, modality: str) -> Pack:
        """Return the pack that the gallery used when it was last read, without reading it again."""
        with self._last_seen_lock:
            pack_id = self._last_seen.get((name, modality))
        return (self.by_id(pack_id) if pack_id else None) or self.defaults[modality]

    def ids_in_use(self, name: str, gallery: Gallery | None, modalities: Iterable[str]) -> dict[str, str]:
        """Return the id of the gallery's pack for each modality, and remember them for `expected`."""
        return {modality: self._id_in_use(name, gallery, modality) for modality in modalities}

    def in_use(self, gallery: Gallery, modality: str) -> Pack:
        """Return the gallery's pack, or raise `unavailable` if this server lacks it."""
        return self.by_id(self._id_in_use(gallery.name, gallery, modality)) or self.defaults[modality]

    def _id_in_use(self, name: str, gallery: Gallery | None, modality: str) -> str:
        collection = gallery.collections.get(modality) if gallery else None
        if collection is None:
            with self._last_seen_lock:
                self._last_seen.pop((name, modality), None)
            return self.defaults[modality].id
        if collection.pack_id not in self._loaded and collection.pack_id not in embedded_ids():
            raise MsdgrError(
                Code.UNAVAILABLE,
                f"This server does not have the gallery's pack, {collection.pack_id}. "
                "Start it with that pack's folder in --extra-pack.",
            )
        with self._last_seen_lock:
            self._last_seen[name, modality] = collection.pack_id
        return collection.pack_id


def upgrade_advice(store: Store) -> list[str]:
    """Return messages that name the galleries whose embedded pack has a better successor."""
    # Only `face-N` and `iris-N` have successors. Any other pack was chosen by the operator.
    outdated = {
        pack_id
        for pack_id in embedded_ids()
        if (family := pack_id.rpartition("-")[0]) in NEWEST and pack_id != NEWEST[family]
    }
    names: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    with store.read_transaction() as transaction:
        for gallery in transaction.galleries():
            for modality, collection in gallery.collections.items():
                if collection.pack_id in outdated and collection.templates:
                    names[collection.pack_id, NEWEST[modality], gallery.options.keep_images].append(
                        gallery.name
                    )
    return [
        f"These galleries use {old}, and would match better with {new}: {', '.join(galleries)}. "
        + (
            "To move one, run"
            if keeps_images
            else "They do not have keep_images set. To move one, add --from with its original photos to this"
        )
        + f": msdgr reextract GALLERY --pack {new}"
        for (old, new, keeps_images), galleries in names.items()
    ]
