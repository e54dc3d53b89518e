"""`msdgr reextract`. It opens the database itself."""

from pathlib import Path
from typing import Annotated

from msdgr.packs.pack import Pack, embedded_ids
from msdgr_service.cli.common.options import Columns, DataDir, Encoding, flag
from msdgr_service.common.settings import DATA_DIR


def reextract(
    gallery: str,
    pack: Annotated[str, flag("pack", "An embedded pack's id, or a pack's folder.")],
    data_dir: DataDir = DATA_DIR,
    source: Annotated[
        Path | None,
        flag("from", "The photos that were enrolled, as for import.", exists=True, metavar="FOLDER_OR_CSV"),
    ] = None,
    column: Columns = None,
    encoding: Encoding = "utf-8-sig",
    skip_missing: Annotated[
        bool, flag("skip-missing", "Go on even if that leaves some subjects without a template.")
    ] = False,
) -> None:
    """Move a gallery to another pack, from the images that it keeps or from the original photos.

    Each subject keeps their status, groups and metadata. If you stop the command, run it again to continue.
    """
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.packs.reextract import reextract
    from msdgr_service.tools.staff_import.photos import files_by_hash
    from msdgr_service.tools.staff_import.sheets import read_source

    loaded = Pack(pack)
    originals = files_by_hash(read_source(source, encoding, column or ())) if source else None
    with opened(data_dir) as installation:
        made, dropped = reextract(installation, OPERATOR, gallery, loaded, originals, skip_missing)
    print(
        f"{gallery} now uses {loaded.id}: {made} templates, and {dropped} dropped "
        "because their image was not found or the new pack cannot use it."
    )
    if loaded.id not in embedded_ids():
        print("Start every server with that pack's folder in --extra-pack.")
