"""The format of an export file: a header, then records that are encrypted with AES-GCM.

The header is `msdgr-export`, a version byte, and a 16-byte salt for deriving the key from the passphrase.
Each record is its length (4 bytes, big-endian) and its encrypted bytes. A record's nonce is its number,
and an empty record ends the file. So a record that is moved or missing is always noticed.
"""

import itertools
import secrets
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from msdgr.errors import SetupError

MAGIC, SALT_BYTES = b"msdgr-export", 16
# An older msdgr ignores the fields that it does not know, but refuses a higher version. So raise this when
# a new field keeps somebody out. Version 2 added groups, valid_from, liveness, blocks and keys that expire.
# Version 3 added the export's time and time zone, and each subject's access in an erasures file.
VERSION = 3
MAX_RECORD_BYTES = 32 * 2**20  # one image in base64, and its template
SCRYPT_COST = 2**17


@lru_cache(4)  # Deriving a key is slow on purpose, and a restore reads each file several times.
def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, 32, SCRYPT_COST, 8, 1).derive(passphrase.encode(errors="surrogateescape")))


def write_records(file: IO[bytes], passphrase: str, records: Iterable[bytes]) -> None:
    header = MAGIC + bytes([VERSION]) + secrets.token_bytes(SALT_BYTES)
    cipher = _cipher(passphrase, header[-SALT_BYTES:])
    file.write(header)
    for number, record in enumerate(itertools.chain(records, [b""])):
        sealed = cipher.encrypt(number.to_bytes(12), record, header)
        file.write(len(sealed).to_bytes(4) + sealed)


def read_records(file: IO[bytes], passphrase: str) -> Iterator[bytes]:
    header = file.read(len(MAGIC) + 1 + SALT_BYTES)
    if not header.startswith(MAGIC) or len(header) <= len(MAGIC) + SALT_BYTES:
        raise SetupError("The file is not an export of msdgr.")
    if header[len(MAGIC)] > VERSION:
        raise SetupError("A newer msdgr wrote this export. Upgrade msdgr.")
    cipher = _cipher(passphrase, header[-SALT_BYTES:])
    for number in itertools.count():
        size = min(int.from_bytes(file.read(4)), MAX_RECORD_BYTES)
        try:
            record = cipher.decrypt(number.to_bytes(12), file.read(size), header)
        except InvalidTag:
            cause = (
                "The export is incomplete or damaged"
                if number
                else "The passphrase is wrong, or the export is damaged"
            )
            raise SetupError(f"{cause}. Nothing was restored.") from None
        if not record:
            return
        yield record
