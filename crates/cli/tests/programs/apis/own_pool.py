"""Methods of each kind, and a forked worker that is terminated inside its parent's region."""

import functools
import multiprocessing
import time

import weft


class Mesh:
    @weft.region
    @staticmethod
    def double(number):
        return 2 * number

    @weft.region("made")
    @classmethod
    def make(cls):
        return cls()

    @weft.region
    @property
    def size(self):
        return self.cells

    @weft.region("resized")
    @size.setter
    def size(self, cells):
        self.cells = cells

    @weft.region
    @functools.cached_property
    def area(self):
        return self.size**2


def work(done):
    mesh = Mesh.make()
    mesh.size = 3
    assert mesh.double(mesh.area) == 2 * mesh.area == 18
    done.set()
    time.sleep(60)


with weft.region("all"):
    context = multiprocessing.get_context("fork")
    done = context.Event()
    worker = context.Process(target=work, args=[done])
    worker.start()
    assert done.wait(30)
    worker.terminate()
    worker.join()
