"""The module weft. Its siblings in other languages record the same."""

import contextlib

import weft


@weft.region
def refine() -> None:
    weft.Counter("cells", "cells", "mesh", "int64").set(-(2**63))
    weft.Counter("error", "m", "mesh").set(1e-300)
    weft.marker("converged", "after 3 steps")
    raise KeyError


@weft.region("hidden")
def hidden() -> None:
    pass


weft.thread_name("solver")
with weft.region("step"):
    with contextlib.suppress(KeyError):
        refine()
    weft.pause()
    hidden()
    weft.resume()
