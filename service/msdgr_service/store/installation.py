"""An opened database and its keys. The server, and the commands that run without one, start from this."""

from datetime import date, datetime

from msdgr.errors import SetupError
from msdgr_service.common.settings import Settings
from msdgr_service.store.audit.last_seen import LastSeenTimes
from msdgr_service.store.clock import Clock
from msdgr_service.store.database.connections import Database
from msdgr_service.store.keys.encryption import Keyring
from msdgr_service.store.keys.master_keys import MasterKeys
from msdgr_service.store.store import Store


class Installation:
    def __init__(self, settings: Settings, create: bool = True) -> None:
        """Open the database that the settings name. Without `create`, a missing SQLite file is an error."""
        file = settings.data_dir / "msdgr.db"
        if not (create or settings.database_url or file.exists()):
            raise SetupError(
                f"There is no database in {settings.data_dir}. Set --data-dir or MSDGR_DATABASE_URL."
            )
        self.settings = settings
        self.master_keys = MasterKeys(
            settings.data_dir / "master.key", settings.master_key, settings.next_master_key
        )
        try:
            if not (settings.database_url and settings.master_key):
                settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.database = Database(
                settings.database_url or file, 4 * settings.workers + 4, settings.lock_seconds
            )
            self.keyring = Keyring(self.database, self.master_keys)
        except OSError as error:
            raise SetupError(f"The data folder cannot be used: {error}") from None
        self.clock = Clock(self.database, settings.time_zone)
        self.store = Store(self.database, self.keyring, self.clock)
        self.last_seen = LastSeenTimes(self.database)

    def now(self) -> datetime:
        """Return the time in the site's time zone."""
        return self.clock.now()

    def today(self) -> date:
        """Return the date in the site's time zone."""
        return self.now().date()
