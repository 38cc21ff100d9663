"""Writes the tables and the chart of docs/performance.md."""

import re
import textwrap
from importlib.metadata import version
from pathlib import Path

from arena import Arena
from cases import SUITES
from chart import draw_chart
from process import EXAMPLES, RunError, last_line
from suite import run_suite

PAGE = EXAMPLES.parent / "docs" / "performance.md"
START, END = "<!-- bench/run report writes from here -->", "<!-- to here -->"
TITLES = {
    "cores": "Attention alone, against the best peer",
    "layers": "Whole layers, against JAX",
    "layer_gradients": "Layers with their gradients, against JAX",
}
PACKAGES = {"PyTorch": "torch", "ONNX Runtime": "onnxruntime", "JAX": "jax"}


def describe_machine(arena: Arena) -> str:
    facts = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    processor = facts.get("model name", "an unnamed processor")
    if "cpu family" in facts:
        processor += f" (family {facts['cpu family']}, model {facts['model']})"
    peers = ", ".join(f"{name} {version(package)}" for name, package in PACKAGES.items())
    return (
        f"{processor}, {arena.threads} threads, with a peak of {arena.peak_flops / 1e9:.0f} GFLOP/s"
        f" in f32. {last_line([arena.tools.folder / 'attn-run', '--version'])}; {peers}."
    )


def write_report(arena: Arena) -> None:
    """Raises RunError, and writes nothing, unless every case ran and agreed with its peers."""
    if not 0 <= PAGE.read_text().find(START) < PAGE.read_text().find(END):
        raise RunError(f"{PAGE} lacks the lines {START} and {END}")
    tables = {name: run_suite(name, SUITES[name], arena) for name in TITLES}
    if any(len(table.rows) < len(SUITES[name]) for name, table in tables.items()):
        raise RunError("a case failed, so the report is not written")

    speedups = {
        TITLES[name]: {case: row.speedup for case, row in table.rows.items() if row.speedup}
        for name, table in tables.items()
    }
    chart = PAGE.with_suffix(".svg")
    chart.write_text(draw_chart(speedups))
    parts = [
        textwrap.fill(describe_machine(arena), 120),
        f"![Each case's speedup over its best peer]({chart.name})",
        *(table.markdown for table in tables.values()),
    ]
    page = PAGE.read_text()
    PAGE.write_text("\n\n".join([page.partition(START)[0] + START, *parts, page[page.find(END) :]]))
    print(f"\nWrote {PAGE} and {chart}")
