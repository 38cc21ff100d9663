#!/usr/bin/env python3
"""Checks the hardware recordings against the closed forms in README.md. Needs no GPU."""

import argparse
import itertools
import json
import math
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Case = dict[str, Any]

ELEMENT_BYTES = {"f16": 2, "bf16": 2, "tf32": 4, "f32": 4}
QUIET_NAN = 0x7FFFFFFF
SMALLEST_NORMAL = 2.0**-126


class MismatchError(Exception):
    pass


def expect(what: str, recorded: object, rule: object) -> None:
    if isinstance(recorded, list) and isinstance(rule, list):
        expect(f"the length of {what}", len(recorded), len(rule))
        for i, pair in enumerate(zip(recorded, rule, strict=True)):
            expect(f"{what}[{i}]", *pair)
    elif recorded != rule:
        raise MismatchError(f"{what} is {recorded}, but the rule gives {rule}")


def unpack(table: Case) -> list[list[int]]:
    rows = zip(table["first"], table["use"], strict=True)
    return [[first + step for step in table["steps"][use]] for first, use in rows]


def expect_tables(case: Case, names: tuple[str, str], rule: list[list[tuple[int, int]]]) -> None:
    for i, name in enumerate(names):
        expect(name, unpack(case[name]), [[pair[i] for pair in row] for row in rule])


def to_float(bits: int, element: str = "f32") -> float:
    if element == "f16":
        return float(struct.unpack("<e", struct.pack("<H", bits))[0])
    return float(
        struct.unpack("<f", struct.pack("<I", bits << 16 if element == "bf16" else bits))[0]
    )


def swizzled(address: int, swizzle: int, base_offset: int = 0) -> int:
    return address ^ (address // 128 - base_offset) % max(swizzle // 16, 1) * 16


def fragment_position(operand: str, thread: int, slot: int, per_register: int) -> tuple[int, int]:
    warp, group, member = thread // 32, thread % 32 // 4, thread % 4
    register, element = divmod(slot, per_register)
    if operand == "a":
        k = per_register * (4 * (register // 2) + member) + element
        return 16 * warp + 8 * (register % 2) + group, k
    if operand == "b":
        return per_register * (4 * register + member) + element, group
    column = 8 * (register // 4) + 2 * member + register % 2
    return 16 * warp + 8 * (register // 2 % 2) + group, column


def check_fragment(case: Case, threads: int, n: int) -> None:
    operand = case["operand"]
    per_register = 4 // ELEMENT_BYTES[case["type"]] if operand in "ab" else 1
    slots = range(per_register * {"a": 4, "b": 2}.get(operand, n // 2))
    rule = [[fragment_position(operand, t, s, per_register) for s in slots] for t in range(threads)]
    expect_tables(case, ("row", "column"), rule)


def check_matrix_move(case: Case) -> None:
    def place(lane: int, slot: int) -> tuple[int, int]:
        row, column = lane // 4, 2 * (lane % 4) + slot % 2
        if case["transposed"]:
            row, column = column, row
        return 8 * (slot // 2) + row, column

    rule = [[place(lane, slot) for slot in range(2 * case["matrices"])] for lane in range(32)]
    expect_tables(case, ("address_lane", "element"), rule)


def check_descriptor(case: Case) -> None:
    bits, size = int(case["descriptor"], 16), ELEMENT_BYTES[case["type"]]
    start, lbo, sbo = (16 * (bits >> shift & 0x3FFF) for shift in (0, 16, 32))
    base_offset, swizzle = bits >> 49 & 7, (0, 128, 64, 32)[bits >> 62]
    fields = [case[name] for name in ("start", "lbo", "sbo", "base_offset", "swizzle")]
    expect("the descriptor's fields", fields, [start, lbo, sbo, base_offset, swizzle])

    def offset(row: int, k: int) -> int:
        if case["major"] == "k":
            if swizzle:
                return row // 8 * sbo + row % 8 * swizzle + k * size
            return row // 8 * sbo + row % 8 * 16 + k * size // 16 * lbo + k * size % 16
        if swizzle:
            atom, within = divmod(row * size, swizzle)
            return atom * lbo + within + k // 8 * sbo + k % 8 * swizzle
        return row // 8 * sbo + row % 8 * size + k // 8 * lbo + k % 8 * 16

    rule = [
        [swizzled(start + offset(row, k), swizzle, base_offset) for k in range(32 // size)]
        for row in range(64 if case["operand"] == "a" else case["n"])
    ]
    expect("byte", unpack(case["byte"]), rule)


def narrow_to_tf32(bits: int, by: str) -> int:
    if by == "cvt.rna":
        return (bits + 0x1000 if math.isfinite(to_float(bits)) else bits) & ~0x1FFF
    return QUIET_NAN if math.isnan(to_float(bits & ~0x1FFF)) else bits & ~0x1FFF


def exponent(value: float) -> int:
    return math.frexp(value)[1] - 1


def truncate(value: float, last_bit: int) -> float:
    return math.ldexp(math.trunc(math.ldexp(value, -last_bit)), last_bit)


def tensor_core_sum(a: list[float], b: list[float], c: float) -> float:
    pairs = list(zip(a, b, strict=True))
    largest = max(exponent(c), *(exponent(x) + exponent(y) for x, y in pairs))
    total = sum(truncate(term, largest - 25) for term in (c, *(x * y for x, y in pairs)))
    return truncate(total, exponent(total) - 23)


def check_rounding(case: Case) -> None:
    if case["kind"] == "tf32":
        expect("output", case["output"], [narrow_to_tf32(x, case["by"]) for x in case["input"]])
        return
    a, b = ([[to_float(x, case["type"]) for x in row] for row in case[name]] for name in "ab")
    rule = list(map(tensor_core_sum, a, b, map(to_float, case["c"])))
    for instruction in ("mma_sync", "wgmma"):
        expect(instruction, list(map(to_float, case[instruction])), rule)


def check_tma(case: Case) -> None:
    size, box, swizzle = ELEMENT_BYTES[case["type"]], case["box"], case["swizzle"]
    load, sizes = case["direction"] == "load", list(case["sizes"])
    if load:
        expect("transaction_bytes", case["transaction_bytes"], math.prod(box) * size)
    else:
        sizes[0] += -sizes[0] % (16 // size)
    fill = 0x7FF77FF7 % 256**size if case["nan_fill"] else 0
    pitch = swizzle or box[0] * size

    rule: dict[int, int] = {}
    for row, outer in enumerate(itertools.product(*map(range, box[:0:-1]))):
        for column in range(box[0]):
            at = [sum(pair) for pair in zip(case["origin"], (column, *outer[::-1]), strict=True)]
            inside = all(0 <= x < limit for x, limit in zip(at, sizes, strict=True))
            in_tensor = sum(x * stride for x, stride in zip(at, case["strides"], strict=True))
            address = swizzled(case["shared_offset"] + row * pitch + column * size, swizzle)
            if load:
                rule[address // size] = in_tensor + 1 if inside else fill
            elif inside:
                rule[in_tensor] = address // size + 1

    recorded = list(itertools.chain(*unpack(case["destination"])))
    length = max(len(recorded), max(rule) + 1)
    expect("destination", recorded, [rule.get(i, -1) for i in range(length)])


def check_mbarrier(case: Case) -> None:
    count = pending = outstanding = phase = 0
    rule = []
    for operation, value in case["steps"]:
        match operation:
            case "init":
                count = pending = value
            case "arrive":
                pending -= value
            case "arrive_drop":
                count, pending = count - value, pending - value
            case "arrive_expect_tx":
                outstanding, pending = outstanding + value, pending - 1
            case "expect_tx":
                outstanding += value
            case "complete_tx":
                outstanding -= value
            case "cp_async_arrive_noinc":
                pending -= 1
            case _:  # Without noinc, the copy's arrival only undoes its own increment.
                expect("the operation", operation, "cp_async_arrive")
        if pending == outstanding == 0:
            phase, pending = phase + 1, count
        rule.append([int(parity != phase % 2) for parity in (0, 1)])
    expect("test_wait", case["test_wait"], rule)
    expect("try_wait", case["try_wait"], rule)


def check_cp_async(case: Case) -> None:
    size = case["size"]
    rule = [
        [i + 1 if i < source_size else 0 if i < size else 255 for i in range(20)]
        for source_size in range(size + 1)
    ]
    expect("destination", case["destination"], rule)


RELATIVE_BOUND = {"ex2": 1.5e-7, "lg2": 2.3e-7, "rcp": 1.0e-7, "tanh": 1.2e-5}
LG2_ABSOLUTE_BOUND_NEAR_ONE = 2.2e-7


def exact(function: str, x: float) -> float:
    match function:
        case "ex2":
            return math.inf if x >= 128 else math.pow(2, x)
        case "lg2":
            return math.log2(x) if x > 0 else -math.inf if x == 0 else math.nan
        case "rcp":
            return 1 / x if x else math.copysign(math.inf, x)
    return math.tanh(x)


def flush(x: float) -> float:
    return math.copysign(0, x) if abs(x) < SMALLEST_NORMAL else x


def check_edges(case: Case, function: str) -> None:
    narrow = flush if ".ftz" in case["instruction"] else float
    for bits, output in zip(case["input"], case["output"], strict=True):
        x, got = to_float(bits), to_float(output)
        want, what = narrow(exact(function, narrow(x))), f"the result for {x}"
        if math.isnan(want):
            expect(what, output, QUIET_NAN)
        elif want == 0 or math.isinf(want) or abs(want) == 1:
            expect(what, got.hex(), want.hex())
        elif not math.isclose(got, want, rel_tol=RELATIVE_BOUND[function], abs_tol=2.0**-149):
            expect(what, got, want)


def check_sweep(case: Case, function: str) -> None:
    for measure in ("absolute", "relative"):
        worst = case[measure]
        want = exact(function, to_float(worst["input"]))
        error = abs(to_float(worst["output"]) - want) / (abs(want) if measure == "relative" else 1)
        if not math.isclose(worst["error"], error, rel_tol=1e-6):
            expect(f"the {measure} error", worst["error"], error)
    measure, bound = "relative", RELATIVE_BOUND[function]
    if function == "lg2" and case["from"] < 1 < case["to"]:
        measure, bound = "absolute", LG2_ABSOLUTE_BOUND_NEAR_ONE
    if not case[measure]["error"] <= bound:
        expect(f"the {measure} error", case[measure]["error"], f"at most {bound}")


def check_approx(case: Case) -> None:
    check = check_edges if case["kind"] == "edges" else check_sweep
    check(case, case["instruction"].split(".")[0])


CHECKS: dict[str, Callable[[Case], None]] = {
    "mma_sync": lambda case: check_fragment(case, threads=32, n=8),
    "matrix_moves": check_matrix_move,
    "wgmma_fragments": lambda case: check_fragment(case, threads=128, n=case["n"]),
    "wgmma_descriptors": check_descriptor,
    "rounding": check_rounding,
    "tma": check_tma,
    "mbarrier": check_mbarrier,
    "cp_async": check_cp_async,
    "approx": check_approx,
}


def check_file(path: Path, check: Callable[[Case], None]) -> bool:
    try:
        cases = json.loads(path.read_text())["cases"]
    except (OSError, ValueError, KeyError) as error:
        print(f"{path}: not a recording: {error}", file=sys.stderr)
        return False
    matches = 0
    for line, case in enumerate(cases, start=2):
        try:
            check(case)
            matches += 1
        except MismatchError as mismatch:
            print(f"{path}:{line}: {mismatch}", file=sys.stderr)
    print(f"{path.name}: {matches} of {len(cases)} cases follow the rule")
    return 0 < matches == len(cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path, default=Path(__file__).parent / "data")
    directory = parser.parse_args().directory
    passed = [check_file(directory / f"{name}.json", check) for name, check in CHECKS.items()]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
