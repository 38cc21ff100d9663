"""Runs a case, compiled and interpreted, and says what is wrong."""

import functools
import os
import random
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from differences import find_wrong_derivative
from harness.library import CallError, Kernel
from harness.tool import is_left_by_cancelling
from harness.views import View, make_workspace
from ml_dtypes import bfloat16

from cases import Machine

# The refusals that a valid spec can meet.
REFUSALS = ["out of range", "between 0 and 1"]
# The spacing of each type's numbers.
ROUNDING = {np.dtype(bfloat16): 2**-7, np.dtype(np.float16): 2**-10}
F32_TOLERANCE, F64_TOLERANCE = 1e-4, 1e-11
HOST_HAS_PAIRS = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


class Verdict(NamedTuple):
    kind: str
    detail: str = ""

    @property
    def is_failure(self):
        return self.kind not in ("agree", "both refuse", "mixed sum", "stricter", "ill-conditioned")


# Cases that differ only in their data share a compilation.
@functools.lru_cache(2)
def compile_for(spec, wrt, machine):
    options = {"cpu": machine.cpu, "gpu": machine.gpu, "threads": machine.threads}
    return Kernel(spec, machine.target, wrt=wrt or None, **options)


def with_cotangents(case):
    inputs = case.data()
    if case.wrt:
        normal = np.random.default_rng(0).standard_normal
        for name, x in Kernel(case.spec(), "reference").allocate_results(inputs).items():
            inputs["d_" + name] = np.array(normal(x.shape), x.dtype)
    return inputs


def call_on_views(kernel, case, inputs):
    """Gives the results or the refusal, and the names of tensors that were wrongly written to."""

    def lay_out(name, x):
        seed = None if case.layout is None else random.Random(f"{case.layout} {name}")
        return View(x, seed, may_misalign=not kernel.is_simulated)

    given = {name: lay_out(name, inputs[name]) for name in kernel.input_names}
    results = {name: lay_out(name, x) for name, x in kernel.allocate_results(inputs).items()}
    for number, result in enumerate(case.results):
        if result.overwrites:
            results[f"out{number}"] = given[result.overwrites]
    try:
        arrays = [{name: view.array for name, view in views.items()} for views in (given, results)]
        kernel.run(*arrays, make_workspace if case.machine.target == "cpu" else None)
        outcome = {name: view.take() for name, view in results.items()}
    except CallError as error:
        outcome = error
        # A GPU fills the results of a refused call, but for those that are updated in place.
        if case.machine.target != "cpu":
            for view in results.values():
                if view not in given.values():
                    view.take()
    return outcome, [name for name, view in (given | results).items() if not view.is_untouched()]


def choose_tolerance(case, inputs):
    """Half precision is exact in f32. But tensor cores and bf16 dot products round the weights,
    and an update its values."""
    has_update = any(line.text.startswith("update") for line in case.lines)
    types = {x.dtype for x in inputs.values()}
    if case.is_f64() and not types & {np.dtype(np.float32), *ROUNDING}:
        return F64_TOLERANCE
    if case.machine.target == "cpu" and not has_update:
        has_pairs = "znver4" in case.machine.tiles or HOST_HAS_PAIRS
        types &= {np.dtype(bfloat16)} if has_pairs else set()
    return max([F32_TOLERANCE] + [4 * ROUNDING.get(x, 0) for x in types])


def measure_errors(got, expected, tolerance):
    """For each element, as a multiple of what is allowed."""
    if got.dtype.kind in "biu":
        return np.where(got == expected, 0, np.inf)
    x, y = got.astype(np.float64), expected.astype(np.float64)
    # A fill would hide every other error if it set the scale.
    scale = np.abs(y[np.isfinite(y) & (y > -900)]).max(initial=0)
    rounding = tolerance / 100 if got.dtype == np.float64 else ROUNDING.get(got.dtype, 1e-6)
    allowed = tolerance * scale + rounding * np.abs(y)
    errors = np.nan_to_num(np.abs(x - y) / allowed, nan=np.inf)
    return np.where((x == y) | (np.isnan(x) & np.isnan(y)), 0, errors)


def is_ill_conditioned(reference, inputs, name, got, expected, tolerance):
    """Whether inputs that differ by a few roundings move the wrong elements as far."""
    moved, normal = np.zeros(got.shape), np.random.default_rng(0).standard_normal

    def shake(x):
        step = min(tolerance / 100, 1e-6)
        if x.dtype in ROUNDING:
            step = ROUNDING[x.dtype] * (tolerance > F32_TOLERANCE)
        return x if x.dtype.kind in "biu" else np.array(x * (1 + step * normal(x.shape)), x.dtype)

    for _ in range(8):
        shaken = reference({name: shake(x) for name, x in inputs.items()})[name]
        moved = np.maximum(moved, measure_errors(shaken, expected, tolerance))
    errors = measure_errors(got, expected, tolerance)
    return bool(np.all(errors <= 1 + 2 * moved))


def compare_results(case, reference, inputs, results, expected):
    tolerance, verdict = choose_tolerance(case, inputs), Verdict("agree")
    for name, wanted in expected.items():
        errors = measure_errors(results[name], wanted, tolerance)
        if errors.max(initial=0) <= 1:
            continue
        flags = ["--grad", "--wrt", ",".join(case.wrt)] * bool(case.wrt)
        if is_left_by_cancelling(case.spec(), inputs, name, results[name], tolerance, *flags):
            continue
        worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        detail = f"{name}{list(worst)} is {results[name][worst]}, not {wanted[worst]}"
        if not is_ill_conditioned(reference, inputs, name, results[name], wanted, tolerance):
            return Verdict("wrong result", detail)
        verdict = Verdict("ill-conditioned", detail)
    return verdict


def is_refusal(outcome):
    return isinstance(outcome, CallError) and any(text in str(outcome) for text in REFUSALS)


@np.errstate(all="ignore")
def judge(case):
    os.environ["ATTN_TILES"] = case.machine.tiles
    try:
        inputs = with_cotangents(case)
        reference = compile_for(case.spec(), case.wrt, Machine("reference"))
        expected = reference(inputs)
    except CallError as error:
        if "under different masks" in str(error) and not case.wrt:
            return Verdict("mixed sum")
        if "under different masks" in str(error):
            # The derivative of a graph that is accepted must be too.
            forward = judge(replace(case, wrt=()))
            return forward if forward.kind == "mixed sum" else Verdict("invalid", str(error))
        if not is_refusal(expected := error):
            return Verdict("invalid", str(error))

    try:
        compiled = compile_for(case.spec(), case.wrt, case.machine)
        results, spoilt = call_on_views(compiled, case, inputs)
    except CallError as error:
        results, spoilt = error, []
    if spoilt:
        return Verdict("stray write", ", ".join(spoilt))
    if isinstance(results, CallError):
        if is_refusal(results) and is_refusal(expected):
            return Verdict("both refuse")
        # A kernel reports a bad index in a value that it stores, though no result may read it.
        is_allowed = is_refusal(results) and case.has_bad_index
        return Verdict("stricter" if is_allowed else "wrong refusal", str(results))
    if is_refusal(expected):
        return Verdict("missed refusal", str(expected))

    # Both sides run the same derived graph, so it needs a check of its own.
    if case.wrt and (problem := find_wrong_derivative(case)):
        return Verdict("wrong derivative", problem)
    return compare_results(case, reference, inputs, results, expected)
