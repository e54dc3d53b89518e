"""Which pack serves a call: the one that filled the gallery, else the modality's default."""

import threading
from dataclasses import dataclass

from msdgr.errors import Code, MsdgrError, SetupError
from msdgr.packs.extractor import Extractor
from msdgr.packs.pack import Pack, Scoring, embedded_ids
from msdgr_service.settings import Settings
from msdgr_service.store.store import Store


@dataclass(frozen=True)
class Method:
    """A pack's networks, with the scoring that the database holds for it."""

    extractor: Extractor
    scoring: Scoring


class Packs:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._device, self._store = settings.device, store
        self._loaded: dict[str, Pack] = {}
        self._lock = threading.Lock()
        self.defaults: dict[str, Pack] = {}
        for modality, source in (("face", settings.face_pack), ("iris", settings.iris_pack)):
            pack = self.defaults[modality] = self._load(source)
            if pack.manifest.modality != modality:
                raise SetupError(f"The {modality} pack {source} is for another modality.")
        for (gallery, modality), pack_id in store.packs_in_use().items():
            if not self._by_id(pack_id):
                raise SetupError(
                    f"The gallery {gallery} was filled with the pack {pack_id}. "
                    f"Give its folder as the {modality} pack."
                )

    def _load(self, source: str) -> Pack:
        pack = Pack(source, device=self._device)
        self._store.publish_scoring(pack.id, pack.scoring)
        return self._loaded.setdefault(pack.id, pack)

    def _by_id(self, pack_id: str) -> Pack | None:
        with self._lock:
            return self._loaded.get(pack_id) or (self._load(pack_id) if pack_id in embedded_ids() else None)

    def method(self, gallery: str, modality: str) -> Method:
        pack_id = self._store.packs_in_use(gallery).get((gallery, modality), self.defaults[modality].id)
        if (pack := self._by_id(pack_id)) is None:
            raise MsdgrError(
                Code.UNAVAILABLE, f"This server lacks the gallery's pack, {pack_id}. Start it with that pack."
            )
        return Method(pack.extractor, self._store.scoring(pack_id))
