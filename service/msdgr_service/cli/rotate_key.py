"""`msdgr rotate-key`. It opens the database itself."""

from msdgr_service.cli.common.options import DataDir
from msdgr_service.common.settings import DATA_DIR


def rotate_key(data_dir: DataDir = DATA_DIR) -> None:
    """Change the master key.

    The new key is MSDGR_NEXT_MASTER_KEY. If the old key is a file in the data folder, a new one is made.
    If you stop the command, run it again to finish.
    """
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.admin.master_key import rotate_master_key

    with opened(data_dir) as installation:
        count, old = rotate_master_key(installation, OPERATOR)
    print(f"The new master key now protects {count} subjects. Older backups still need the old one.")
    print(
        f"The old key is now in {old}. Store it with those backups."
        if old
        else "Set MSDGR_MASTER_KEY to the new key."
    )
