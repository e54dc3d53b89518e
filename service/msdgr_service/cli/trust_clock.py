"""`msdgr trust-clock`. It opens the database itself."""

from msdgr_service.cli.common.options import DataDir
from msdgr_service.common.settings import DATA_DIR


def trust_clock(data_dir: DataDir = DATA_DIR) -> None:
    """Confirm that this machine's clock is right, after it has jumped or all servers were off.

    Servers whose clocks agree with it then go back to erasing, and to deleting what has expired.
    """
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.audit.record import Recorder

    with opened(data_dir) as installation:
        installation.clock.tick(confirmed=True)
        with installation.store.transaction() as transaction:
            Recorder(transaction, OPERATOR).clock_trusted()
        now = installation.now()
    print(f"The trusted time is now {now:%Y-%m-%d %H:%M} in {now.tzinfo}. Servers follow within a minute.")
