"""Writes the tables and the chart of docs/performance.md, and the README's table, from one run."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from arena import Arena, Measurement
from cases import SUITES
from chart import draw_chart
from peers import PEERS
from process import EXAMPLES, RunError, last_line
from suite import NOT_FUSED, Table, mean, name_best_peer, run_suite, show

README, PAGE = EXAMPLES.parent / "README.md", EXAMPLES.parent / "docs" / "performance.md"
START, END = "<!-- bench/run report writes from here -->", "<!-- to here -->"
CHARTED = {
    "standard": "Standard attention, against the best peer",
    "other_cores": "Variants and training, against the best peer",
    "layers": "Whole layers, against JAX",
    "layer_gradients": "Layers with their gradients, against JAX",
}
LIBRARY_NAMES = {"pytorch": "PyTorch", "xla": "JAX"}
CORES = ("standard", "other_cores")
LEGEND = f"{NOT_FUSED} No peer has a fused kernel: each stores the scores, a mask or a bias."


def fill(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False)


def name_processor() -> str:
    facts = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    processor = facts.get("model name", "an unnamed processor")
    if "cpu family" in facts:
        processor += f" (family {facts['cpu family']}, model {facts['model']})"
    return str(processor)


def describe_run(arena: Arena) -> str:
    versions = {
        LIBRARY_NAMES.get(peer.module, peer.title): version
        for peer, version in arena.roster.versions.items()
    }
    peers = ", ".join(map(" ".join, versions.items()))
    version = last_line([arena.tools.folder / "attn-run", "--version"])
    return fill(
        f"{name_processor()}, {arena.describe_peaks()}. Each time is the best of {arena.rounds}"
        f" rounds of {arena.tools.seconds:g} s. {version}; {peers}."
    )


def format_table(headings: Sequence[str], alignment: str, rows: Sequence[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |" for cells in [headings, *rows])
    return "\n".join([first, alignment, *rest])


def list_best_ways(rows: Mapping[str, Measurement]) -> str:
    lines = []
    for name, row in rows.items():
        assert row.best_peer
        best = min(row.peers[row.best_peer], key=lambda way: way.best_ms)
        fused = (
            "yes" if best.is_fused else "no, but another is" if row.has_fused_peer else "none is"
        )
        lines.append([name, PEERS[row.best_peer].title, best.way, fused])
    return format_table(["case", "best peer", "its best way", "fused"], "|---|---|---|---|", lines)


def list_omissions(arena: Arena, tables: Mapping[str, Table]) -> str:
    rows = {name: row for table in tables.values() for name, row in table.rows.items()}
    faults = [f"`{name}`, {fault}" for name, row in rows.items() for fault in row.faults]
    omissions = [f"- {text}" for text in (*arena.roster.absences.values(), *faults)]
    if not omissions:
        return "Every peer ran, and all its results agreed with attn's."
    return "\n".join(["These were left out:\n", *omissions])


def write_page(arena: Arena, tables: Mapping[str, Table]) -> Iterator[str]:
    """Writes the chart, and yields the page's paragraphs."""
    speedups = {
        title: {case: row.speedup for case, row in tables[name].rows.items() if row.speedup}
        for name, title in CHARTED.items()
    }
    chart = PAGE.with_suffix(".svg")
    chart.write_text(draw_chart(speedups))
    yield describe_run(arena)
    yield f"![Each case's speedup over its best peer]({chart.name})"
    yield from (table.markdown for table in tables.values())
    yield LEGEND
    yield list_best_ways({case: row for name in CORES for case, row in tables[name].rows.items()})
    yield list_omissions(arena, tables)


def summarise(arena: Arena, tables: Mapping[str, Table]) -> Iterator[str]:
    """The README's paragraphs."""
    gain = {
        name: show(mean(row.speedup for row in table.rows.values()), "{:.2f}x")
        for name, table in tables.items()
    }
    cores = [row for name in CORES for row in tables[name].rows.values()]
    lines = []
    for name, title in zip(CORES, ("standard cases", "the rest"), strict=True):
        for case, row in tables[name].rows.items():
            ratios = show(row.speedup, "{:.2f}x"), show(row.share, "{:.0%}")
            lines.append([f"`{case}`", name_best_peer(row), *ratios])
        share = show(mean(row.share for row in tables[name].rows.values()), "{:.0%}")
        lines.append([f"**{title}, geometric mean**", "", f"**{gain[name]}**", share])
    absent = ", ".join(peer.title for peer in arena.roster.absences)
    yield fill(
        f"On {arena.threads} cores of {name_processor()}, attn runs the standard cases that"
        f" hand-written kernels cover at {gain['standard']} the speed of the best peer for each."
        + (f" These peers could not run there: {absent}." if absent else "")
    )
    headings = ["case", "best peer", "speedup", "share of the machine's limit"]
    yield format_table(headings, "|---|---|---:|---:|", lines)
    yield LEGEND
    yield fill(
        f"Whole layers run at {gain['layers']} their speed under `jax.jit`, and"
        f" {gain['layer_gradients']} with their gradients. A case in the table compiles in"
        f" {show(mean(row.attn.compile_ms for row in cores), '{:.0f}')} ms in geometric mean."
    )


def split_page(page: Path) -> tuple[str, str]:
    """What comes before and after the written part."""
    text = page.read_text()
    if not 0 <= text.find(START) < text.find(END):
        raise RunError(f"{page} lacks the lines {START} and {END}")
    return text.partition(START)[0] + START, text[text.find(END) :]


def write_report(arena: Arena) -> None:
    """Raises RunError, and writes nothing, unless every case ran and agreed with a peer."""
    writers = {PAGE: write_page, README: summarise}
    for page in writers:
        split_page(page)  # Better to fail now than after the run.
    tables = {name: run_suite(name, suite, arena) for name, suite in SUITES.items()}
    if any(len(table.rows) < len(SUITES[name]) for name, table in tables.items()):
        raise RunError("a case failed, so the report is not written")
    for page, write in writers.items():
        before, after = split_page(page)
        page.write_text("\n\n".join([before, *write(arena, tables), after]))
        print(f"Wrote {page}")
