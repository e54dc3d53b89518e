"""The names that settings and requests choose from. Importing this loads no numeric library."""

from typing import Literal

Device = Literal["auto", "cpu", "cuda"]
Modality = Literal["face", "iris"]
PACK_ID = r"^[A-Za-z0-9._-]{1,64}$"
