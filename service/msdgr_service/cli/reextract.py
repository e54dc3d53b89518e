"""`msdgr reextract`. It opens the database itself."""

from pathlib import Path
from typing import Annotated

from msdgr.errors import SetupError
from msdgr.packs.pack import Pack, embedded_ids
from msdgr_service.cli.common.options import Columns, DataDir, Encoding, flag
from msdgr_service.common.settings import DATA_DIR


def reextract(
    gallery: str,
    pack: Annotated[
        str | None, flag("pack", "The pack to move to: an embedded pack's id, or a pack's folder.")
    ] = None,
    data_dir: DataDir = DATA_DIR,
    source: Annotated[
        Path | None,
        flag("from", "The photos that were enrolled, as for import.", exists=True, metavar="FOLDER_OR_CSV"),
    ] = None,
    column: Columns = None,
    encoding: Encoding = "utf-8-sig",
    skip_missing: Annotated[
        bool, flag("skip-missing", "Move even if that leaves some subjects without a template.")
    ] = False,
) -> None:
    """Give a gallery's face templates the patches that they lack, or move it to another pack with --pack.

    It uses the images that the gallery keeps, or the original photos. Each subject keeps their status,
    groups and metadata. If you stop the command, run it again to continue.
    """
    from msdgr_service.cli.common.local import OPERATOR, opened
    from msdgr_service.server.packs.reextract import Patched, reextract
    from msdgr_service.tools.staff_import.photos import files_by_hash
    from msdgr_service.tools.staff_import.sheets import read_source

    loaded = Pack(pack or "face")
    originals = files_by_hash(read_source(source, encoding, column or ())) if source else None
    with opened(data_dir) as installation:
        with installation.store.reading(gallery) as stored:
            faces = stored.collections.get("face")
        if pack is None and faces and faces.pack_id != loaded.id:
            raise SetupError(
                f"The gallery {gallery} uses {faces.pack_id}. To move it to {loaded.id}, add --pack face."
            )
        done = reextract(installation, OPERATOR, gallery, loaded, originals, skip_missing)
    if not isinstance(done, Patched):
        print(
            f"{gallery} now uses {loaded.id}: {done.templates} templates, and {done.dropped} dropped "
            "because their image was not found or the new pack cannot use it."
        )
        if loaded.id not in embedded_ids():
            print("Start every server with that pack's folder in --extra-pack.")
    elif not loaded.manifest.layout.patches:
        print(f"{gallery} uses {loaded.id} already, and {pack} has no patches. Its templates are unchanged.")
    else:
        print(
            f"{gallery} still uses {loaded.id}: {done.templates} templates got their patches, and "
            f"{done.without_image} have no usable image and were kept as they are."
        )
        if not done.calibration_uses_patches:
            print(
                "The calibration in use ignores patches. To use them, run msdgr calibrate and publish again."
            )
