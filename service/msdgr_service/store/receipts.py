"""What an enrolment with an idempotency key answered, so that a retry changes nothing."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete
from sqlalchemy.orm import Session

from msdgr.errors import Code, MsdgrError
from msdgr_service.store.tables import ReceiptRow

KEPT_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Receipt:
    lookup: bytes
    request: bytes

    def read(self, session: Session) -> tuple[list[int], int] | None:
        """The templates, and how many were new. None unless this enrolment has been made."""
        if (row := session.get(ReceiptRow, self.lookup)) is None:
            return None
        if row.request != self.request:
            raise MsdgrError(
                Code.INVALID_REQUEST, "idempotency_key: It was used for another enrolment. Use a new one."
            )
        templates, added = json.loads(row.answer)
        return templates, added

    def write(self, session: Session, templates: Sequence[int], added: int) -> None:
        session.add(
            ReceiptRow(
                lookup=self.lookup,
                request=self.request,
                answer=json.dumps([templates, added]),
                time=int(time.time()),
            )
        )


def forget_old_receipts(session: Session) -> None:
    session.execute(delete(ReceiptRow).where(ReceiptRow.time < time.time() - KEPT_SECONDS))
