"""A visit may take several searches, called looks. Together they keep the error rate of one search.

Each look gets a share of the rate, and all the shares add up to just under 1. So the server need not
remember a visit, and a door's key need not know its rate.
"""

from msdgr_service.domain.who_may_pass import Reason
from msdgr_service.schemas.requests import IdentifyRequest


def share_of_rate(look: int | None) -> float:
    """Return the share of a visit's rate for a look, which is numbered from 1. A plain search has all of it.

    There are only a few different shares, so that a key cannot find its score by trying many rates.
    """
    if look is None:
        return 1
    if look <= 9:
        return {1: 1 / 2, 2: 1 / 6, 3: 1 / 6}.get(look, 1 / 100)
    # Looks 10 to 99 have 0.09 together, looks 100 to 999 have 0.009, and so on.
    return 10.0 ** (1 - 2 * len(str(look)))


def audited_action(request: IdentifyRequest, reason: Reason) -> str:
    """Return a search's action in the audit trail. Only `identify` is an event, so a visit has one."""
    is_provisional = request.look is not None and not request.give_up and reason != Reason.MATCHED
    return "look" if is_provisional else "identify"
