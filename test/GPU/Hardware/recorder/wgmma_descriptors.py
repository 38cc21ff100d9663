"""Which shared-memory byte wgmma reads for each (row, k) of an operand given by a descriptor."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from .device import Array, Gpu
from .discovery import Positions, discover, locate_a
from .encoding import ELEMENT_BYTES, Case, depth, pack, to_bits
from .wgmma import Descriptor, Wgmma

CODED_BYTES = 32 * 1024
SWIZZLES = (0, 32, 64, 128)


def dense(swizzle: int, mn_major: bool) -> Descriptor:
    """Describes an operand whose swizzle atoms follow each other without gaps."""
    if not swizzle:
        return Descriptor(0)
    return Descriptor(0, 16 * swizzle if mn_major else 16, 8 * swizzle, swizzle)


def list_trials() -> Iterator[tuple[str, Wgmma, Descriptor]]:
    for swizzle in SWIZZLES:
        for mn_major in (False, True):
            a = Wgmma("bf16", 16, a_transposed=mn_major)
            b = Wgmma("bf16", 128, b_transposed=mn_major)
            plain = dense(swizzle, mn_major)
            # Unrelated strides show which of the two moves along which axis.
            spaced = replace(plain, start=1024, lbo=3072, sbo=1024)
            for operand, form in (("a", a), ("b", b)):
                yield operand, form, plain
                yield operand, form, spaced
            yield "b", replace(b, a_in_registers=True), spaced
            yield "b", replace(b, element="f16", n=32), plain
            narrow = replace(b, n=32)
            along_k = [16 * max(swizzle, 16)] if mn_major else range(32, swizzle, 32)
            for start in (*along_k, 16, 384):
                yield "b", narrow, replace(plain, start=start)
            if swizzle:
                yield "b", narrow, replace(plain, start=swizzle - 16 + 128)
                yield "b", narrow, replace(plain, sbo=plain.sbo + 128)
                yield "b", narrow, replace(plain, start=384, base_offset=3)
                yield "b", narrow, replace(plain, base_offset=5)
        yield "b", Wgmma("tf32", 32), dense(swizzle, mn_major=False)


def anchor(form: Wgmma) -> Wgmma:
    """Gives the form whose unswizzled K-major operands define the numbering of rows and k."""
    return replace(form, a_transposed=False, b_transposed=False)


def source() -> str:
    forms = {each for _, form, _ in list_trials() for each in (form, anchor(form))}
    forms |= {replace(anchor(form), a_in_registers=False) for form in forms}
    return "".join(sorted(form.kernel() for form in forms))


def trace(
    gpu: Gpu, operand: str, form: Wgmma, descriptor: Descriptor, found: dict[str, Positions]
) -> Array:
    """Multiplies memory that holds its own addresses by an identity, one base-256 digit a trial."""
    size, k = ELEMENT_BYTES[form.element], depth(form.element)
    other = found["b" if operand == "a" else "a"]
    identity = np.tile(other.row == other.column, (2, 1))
    digits = np.stack(np.divmod(np.arange(CODED_BYTES // size), 256))
    images = to_bits(np.hstack([digits, identity]), form.element)
    registers = np.zeros((2, 64 * k))
    if form.a_in_registers:
        registers[:] = identity
    pair = (descriptor, Descriptor(CODED_BYTES))
    a, b = pair if operand == "a" else pair[::-1]
    zeros = np.zeros((2, 64 * form.n), np.float32)
    high, low = form.run(gpu, to_bits(registers, form.element), images, a, b, zeros)
    product = np.empty((64, form.n), int)
    product[found["d"].row, found["d"].column] = (high * 256 + low) * size
    return product[:, :k] if operand == "a" else product[:k].T


def locate_operands(gpu: Gpu, form: Wgmma) -> dict[str, Positions]:
    found = discover(replace(form, a_in_registers=False).multiplier(gpu))
    return found | {"a": locate_a(form.multiplier(gpu), found["b"], found["d"])}


def record(gpu: Gpu) -> Iterator[Case]:
    trials = list(list_trials())
    found = {form: locate_operands(gpu, form) for form in {anchor(form) for _, form, _ in trials}}
    for operand, form, descriptor in trials:
        yield {
            "type": form.element,
            "operand": operand,
            "major": "mn" if form.a_transposed or form.b_transposed else "k",
            "n": form.n,
            "a_in_registers": form.a_in_registers,
            **asdict(descriptor),
            "descriptor": f"{descriptor.bits():016x}",
            "byte": pack(trace(gpu, operand, form, descriptor, found[anchor(form)])),
        }
