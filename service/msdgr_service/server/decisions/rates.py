"""Which error rate a decision is made at: the request's, else the key's, the gallery's, or the default."""

import math
from typing import Literal

from msdgr_service.domain.keys import Key, Scope
from msdgr_service.store.galleries.gallery import Gallery

DEFAULTS = {"fmr": 1e-4, "fpir": 0.001}


def rate_for(
    name: Literal["fmr", "fpir"], requested: float | None, key: Key, gallery: Gallery | None
) -> float:
    """Return the rate to use.

    Only a key with the scope `scores` may ask for a looser rate than usual. For other keys, a stricter
    rate is rounded down to a power of ten. They could otherwise find their score by trying many rates.
    """
    usual: float = getattr(key, name) or (gallery and getattr(gallery.options, name)) or DEFAULTS[name]
    if requested is None or requested == usual:
        return usual
    if requested > usual:
        key.require(Scope.SCORES, f"An {name} above {usual}")
    return requested if key.may(Scope.SCORES) else _power_of_ten_below(requested)


def _power_of_ten_below(rate: float) -> float:
    # The rounding keeps a computed rate such as 9.999999999999999e-06 at 1e-05.
    return float(f"1e{math.floor(round(math.log10(rate), 9))}")
