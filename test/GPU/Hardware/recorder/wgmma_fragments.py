"""The register layouts of wgmma: its accumulator, and A when that comes from registers."""

from collections.abc import Iterator
from dataclasses import replace

from .device import Gpu
from .discovery import discover, locate_a
from .encoding import ELEMENT_BYTES, Case
from .wgmma import THREADS, Wgmma

FORMS = [Wgmma("bf16", n) for n in (8, 24, 64, 128, 256)] + [Wgmma("f16", 64), Wgmma("tf32", 64)]


def source() -> str:
    return "".join(form.kernel() + replace(form, a_in_registers=True).kernel() for form in FORMS)


def record(gpu: Gpu) -> Iterator[Case]:
    for form in FORMS:
        found = discover(form.multiplier(gpu))
        a = locate_a(replace(form, a_in_registers=True).multiplier(gpu), found["b"], found["d"])
        label: Case = {"type": form.element, "n": form.n}
        yield label | {"operand": "a"} | a.tables(THREADS, 4 // ELEMENT_BYTES[form.element])
        yield label | {"operand": "d"} | found["d"].tables(THREADS, 1)
