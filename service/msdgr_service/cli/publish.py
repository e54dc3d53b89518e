"""`msdgr publish`. It opens the database itself."""

from pathlib import Path
from typing import Annotated

import typer

from msdgr.errors import SetupError
from msdgr.packs.manifest import FILE_NAME
from msdgr.packs.pack import Pack, pack_folder
from msdgr_service.cli.common.options import DataDir
from msdgr_service.common.settings import DATA_DIR


def publish(
    pack: Annotated[
        str, typer.Argument(help="The --out of calibrate, an embedded pack's id, or face or iris.")
    ],
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Make every server use a pack's calibration, at once, in all galleries that use that pack."""
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.packs.publish import publish as publish_pack

    if (Path(pack) / FILE_NAME).exists() and pack_folder(pack) != Path(pack):
        raise SetupError(
            f"{pack} is the name of both an embedded pack and a folder here. For the folder, write ./{pack}. "
            "For the embedded pack, run this in another folder."
        )
    loaded = Pack(pack)
    with opened(data_dir) as installation:
        print(f"{loaded.id} now decides by calibration {publish_pack(installation, OPERATOR, loaded)}.")
        with installation.store.read_transaction() as transaction:
            used = {
                one.pack_id for gallery in transaction.galleries() for one in gallery.collections.values()
            }
    if used and loaded.id not in used:
        print(f"No gallery uses that pack yet. The galleries use: {', '.join(sorted(used))}.")
