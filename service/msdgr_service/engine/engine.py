"""The parts of one running service, put together."""

from sqlalchemy import URL, select

from msdgr.errors import SetupError
from msdgr_service.engine.enrolment import Enroller
from msdgr_service.engine.packs import Packs
from msdgr_service.engine.recognition import Recognition
from msdgr_service.engine.subjects import Subjects
from msdgr_service.index.follower import Indexes
from msdgr_service.security.keys import Keys
from msdgr_service.settings import Settings
from msdgr_service.store.database import Database
from msdgr_service.store.encryption import Keyring
from msdgr_service.store.store import Store


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.indexes = Indexes(settings.device)
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            url = settings.database_url or URL.create("sqlite", database=str(settings.data_dir / "msdgr.db"))
            self.database = Database(url, connections=settings.workers + 4)
            keyring = Keyring(self.database, settings.master_key, settings.data_dir / "master.key")
        except OSError as error:
            raise SetupError(f"The data folder cannot be used: {error}") from None
        self.store = Store(self.database, keyring)
        self.keys = Keys(self.database, settings.api_key)
        self.packs = Packs(settings, self.store)
        self.enroller = Enroller(self.store, self.packs, self.indexes)
        self.recognition = Recognition(self.store, self.packs, self.indexes)
        self.subjects = Subjects(self.store, self.indexes)
        for name, modality in self.store.packs_in_use():
            with self.store.reading(name) as gallery:
                self.indexes.catch_up(gallery, modality)

    def status(self) -> dict[str, object]:
        """What is in use. Raises if the database does not answer."""
        with self.database.reading() as session:
            session.execute(select(1))
        return {
            "status": "ready",
            "database": self.database.kind,
            "devices": {
                "onnxruntime": self.packs.defaults["face"].extractor.network.device,
                "faiss": self.indexes.device,
            },
            "packs": {modality: pack.id for modality, pack in self.packs.defaults.items()},
        }
