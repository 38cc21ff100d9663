"""What waiting on each parity of an mbarrier answers after every step of a script."""

from collections.abc import Iterator

import numpy as np

from .device import Gpu
from .encoding import Case

COPY = "cp.async.ca.shared.global [%0 + 16], [%2], 4;"
OPERATIONS = {
    "init": "mbarrier.init.shared::cta.b64 [%0], %1;",
    "arrive": "mbarrier.arrive.shared::cta.b64 _, [%0], %1;",
    "arrive_drop": "mbarrier.arrive_drop.shared::cta.b64 _, [%0], %1;",
    "arrive_expect_tx": "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;",
    "expect_tx": "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;",
    "complete_tx": "mbarrier.complete_tx.relaxed.cta.shared::cta.b64 [%0], %1;",
    "cp_async_arrive": COPY + "cp.async.mbarrier.arrive.shared::cta.b64 [%0];",
    "cp_async_arrive_noinc": COPY + "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];",
}

SCRIPTS = {
    "phases alternate": "init 1, arrive 1, arrive 1, arrive 1, arrive 1",
    "the count reloads": "init 3, arrive 1, arrive 1, arrive 1, arrive 2, arrive 1, arrive 3",
    "bytes come last": "init 1, arrive_expect_tx 64, complete_tx 48, complete_tx 16, arrive 1",
    "an arrival comes last": "init 2, arrive_expect_tx 64, complete_tx 64, arrive 1",
    "bytes come before they are expected": "init 1, complete_tx 32, arrive_expect_tx 32, arrive 1",
    "unexpected bytes hold the phase": "init 1, complete_tx 32, arrive 1, expect_tx 32",
    "expectations add up": (
        "init 2, arrive_expect_tx 16, arrive_expect_tx 32, complete_tx 32, complete_tx 16"
    ),
    "expecting is not arriving": "init 1, expect_tx 16, complete_tx 16, arrive 1",
    "no bytes are expected": "init 1, arrive_expect_tx 0, arrive_expect_tx 0",
    "a drop lasts": "init 3, arrive_drop 1, arrive 2, arrive 1, arrive 1, arrive 2",
    "cp.async adds its own arrival": "init 1, cp_async_arrive 0, arrive 1",
    "cp.async with noinc arrives": "init 2, cp_async_arrive_noinc 0, cp_async_arrive_noinc 0",
}


def source() -> str:
    cases = "\n".join(
        f'case {code}: asm volatile("{text}" :: "r"(barrier), "r"(value), "l"(script) : "memory");'
        " break;"
        for code, text in enumerate(OPERATIONS.values())
    )
    return f"""
KERNEL play(const u32 *script, u32 steps, u32 *tested, u32 *tried) {{
  u32 barrier = address_of(shared_memory<u8>());
  for (u32 i = 0; i < steps; ++i) {{
    u32 value = script[2 * i + 1];
    switch (script[2 * i]) {{ {cases} }}
    pause();
    for (u32 parity = 0; parity < 2; ++parity) {{
      tested[2 * i + parity] = test_parity(barrier, parity);
      asm volatile("{{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2, 1000;"
                   "selp.u32 %0, 1, 0, p;}}"
                   : "=r"(tried[2 * i + parity]) : "r"(barrier), "r"(parity) : "memory");
    }}
  }}
}}"""


def record(gpu: Gpu) -> Iterator[Case]:
    for name, text in SCRIPTS.items():
        steps = [(operation, int(value)) for operation, value in map(str.split, text.split(","))]
        codes = [(list(OPERATIONS).index(operation), value) for operation, value in steps]
        tested, tried = np.full((2, len(steps), 2), 2, np.uint32)
        gpu.launch("play", 1, 1, np.array(codes, np.uint32), len(steps), tested, tried)
        yield {
            "name": name,
            "steps": steps,
            "test_wait": tested.tolist(),
            "try_wait": tried.tolist(),
        }
