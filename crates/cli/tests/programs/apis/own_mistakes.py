"""Values and names of the wrong kind. None may stop the program or be recorded as another."""

from typing import Any

import weft

wrong: list[Any] = [-1, 2**64, float("nan"), None, "many"]
for value in [2**64 - 1, *wrong]:
    weft.Counter("bytes", type="uint64").set(value)
weft.Counter("cells", type="int64").set(2**63)
for real in [1e300, float("-inf")]:
    weft.Counter("error", type="float").set(real)
number: Any = 5
with weft.region(number):
    weft.marker("step", number)
