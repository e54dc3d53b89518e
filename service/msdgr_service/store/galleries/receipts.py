"""The result of each enrolment that came with an idempotency key, so that a retry changes nothing."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from msdgr.errors import Code, MsdgrError
from msdgr_service.store.database.connections import delete_some
from msdgr_service.store.database.tables import ReceiptRow

KEPT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Receipt:
    lookup: bytes  # a keyed hash of the API key, the gallery and the idempotency key
    request: bytes  # a keyed hash of the images and the other fields


@dataclass(frozen=True)
class Receipts:
    _session: Session

    def read(self, receipt: Receipt) -> tuple[list[int], int] | None:
        """Return the earlier enrolment's template ids and how many were new, or None if there was none."""
        if (row := self._session.get(ReceiptRow, receipt.lookup)) is None:
            return None
        if row.request != receipt.request:
            raise MsdgrError(
                Code.INVALID_REQUEST, "idempotency_key: It was used for a different enrolment. Use a new one."
            )
        templates, added = json.loads(row.answer)
        return templates, added

    def write(self, receipt: Receipt, templates: Sequence[int], added: int) -> None:
        answer = json.dumps([templates, added])
        self._session.add(
            ReceiptRow(lookup=receipt.lookup, request=receipt.request, answer=answer, time=int(time.time()))
        )

    def delete_expired(self, now: datetime, limit: int) -> int:
        expired = ReceiptRow.time < int(now.timestamp()) - KEPT_SECONDS
        return delete_some(self._session, ReceiptRow, limit, expired)
