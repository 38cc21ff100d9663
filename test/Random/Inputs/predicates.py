"""Random predicates, for the classifier that calls tiles dead, full or mixed.

The interpreter evaluates a predicate at every element, which is the brute force. Compiled code
skips the tiles that it takes for dead, and keeps all of those that it takes for full, so one wrong
verdict changes a sum. Each spec is compiled once, and called with many sizes and data.
"""

import numpy as np
from graphs import Graph
from machines import choose_machine

CALLS = {"cpu": 16, "cuda": 4, "cuda-sim": 4}
# A narrow tile is more often dead or full, so it puts more verdicts to the test.
TILES = ["", "columns:24,chunk:48,trim:2", "columns:16,trim:1,block_bytes:4096", "cpu:znver4"]
TILES += ["cpu:x86-64,columns:12,trim:3,chunk:24"] * 2
EXTREMES = [2**31 - 1, -(2**31), 2**32, 2**62, -(2**62), 2**63 - 1, -(2**63), 2**63 - 40]
EXTREMES += [-(2**63) + 40, 2**63 // 50, -(2**63) // 90, 2**57]

# Each {} is another integer, and {n} a scalar or a literal.
INTEGER = [
    "{} + {}", "{} - {}", "{} - {}", "{} + {n}", "{n} - {}", "{} * {n}", "{} * {}", "-({})",
    "abs({})", "abs({} - {})", "min({}, {})", "max({}, {})", "min({}, {n})", "relu({})",
    "{} div {n}", "{} div {n}", "{} mod {n}", "{} mod {n}", "{} div {}", "{} mod {}",
    "shr({}, {n})", "shl({}, {n})", "bitand({}, {n})", "bitor({}, {n})", "bitxor({}, {})",
    "i8({})", "u8({})", "i32({})", "i64({} * 0.25)", "i64(floor({} / 8))",
]  # fmt: skip
# These are exact in f32, as in the interpreter's f64.
REAL = ["{} * 0.5", "{} / 4", "floor({} / 16)", "bf16({})"]
COMPARISONS = ["<", "<=", ">", ">=", "<", "<=", ">", ">=", "==", "<>"]


class Predicate:
    """Over a head h, a query q and a key t."""

    def __init__(self, graph, heads, queries, keys):
        self.graph, self.axes = graph, {"h": heads, "q": queries, "t": keys}
        self.overflows = graph.chance(0.3)

    def fill(self, templates, depth):
        template = self.graph.pick(templates)
        parts = [self.integer(depth - 1) for _ in range(template.count("{}"))]
        return f"({template.format(*parts, n=self.scalar())})"

    def scalar(self):
        graph = self.graph
        if graph.chance(0.4):
            return graph.pick(["1", "2", "3", "8", "16", "37", "64", "Q", "T", "(-5)"])
        return f"{self.table([], 'int')}[]"

    def draw_integers(self, shape, is_wide):
        """Runs of like values, as lengths and document ids have, and a rare exception."""
        numbers = self.graph.numbers
        values = np.full(shape, numbers.choice([-20, -1, 0, 1, 2, 3, 5, 16, 31, 40, 70, 100]))
        for axis, size in enumerate(shape):
            steps = numbers.integers(-9, 30, size) * (numbers.random(size) < 0.04)
            values += steps.cumsum().reshape(size, *[1] * (len(shape) - axis - 1))
        if self.overflows and numbers.random() < 0.5:
            extreme = numbers.choice(EXTREMES if is_wide else EXTREMES[:2])
            return np.where(numbers.random(shape) < (0.02 if shape else 1), extreme, values)
        return values + 50 * (numbers.random(shape) < 0.003)

    def table(self, axes, kind):
        graph, numbers = self.graph, self.graph.numbers

        def draw(shape):
            if kind == "int":
                return self.draw_integers(shape, is_wide)
            values = self.draw_integers(shape, is_wide=False)
            if kind == "bool":
                return values < np.median(values) + numbers.integers(2)
            return np.where(numbers.random(shape) < 0.005, np.nan, values.clip(-200, 200))

        is_wide = graph.chance(0.6)
        declared = {"int": "i64" if is_wide else "i32", "float": "f32"}.get(kind)
        return graph.input(axes, kind, draw, declared=declared)

    def load(self, kind):
        """From a table for each row, column, element, block or distance."""
        graph, (heads, queries, keys) = self.graph, self.axes.values()
        block, period = graph.pick([4, 16, 50]), graph.pick([7, 32])
        places = {
            "h": heads,
            "q": queries,
            "t": keys,
            "T - 1 - t": keys,
            f"q div {block}": graph.derived_axis(f"ceildiv({{}}, {block})", queries),
            f"t div {block}": graph.derived_axis(f"ceildiv({{}}, {block})", keys),
            "t - q + Q - 1": graph.derived_axis("{} + {} - 1", queries, keys),
            f"(t - q) mod {period}": graph.derived_axis(str(period)),
            f"min(abs(t - q), {period - 1})": graph.derived_axis(str(period)),
        }
        subscripts = graph.pick(
            [[place] for place in places]
            + [["q"], ["t"], ["t"], ["h", "t"], ["q", "t"], ["t", "q"], ["h", "q", "t"]]
            + [[f"q div {block}", f"t div {block}"], ["q", f"t div {block}"]] * 2
        )
        table = self.table([places[subscript] for subscript in subscripts], kind)
        return f"{table}[{', '.join(subscripts)}]"

    def guarded_load(self, depth):
        """From a position that may be out of range, where it is not read."""
        position, table = self.integer(depth), self.table([self.axes["t"]], "bool")
        return f"({position} >= 0 and {position} < T and {table}[{position} + 0])"

    def integer(self, depth):
        graph = self.graph
        if depth > 0 and graph.chance(0.1):
            arms = self.integer(depth - 1), self.integer(depth - 1)
            return f"(if {self.boolean(0)} then {arms[0]} else {arms[1]})"
        if depth > 0 and graph.chance(0.85):
            return self.fill(INTEGER, depth)
        return self.load("int") if graph.chance(0.2) else graph.pick("qqqqtttth")

    def periodic(self):
        """Few other predicates keep part of each period, with tiles that lie across its end."""
        graph, period = self.graph, self.graph.pick([8, 20, 37, 64])
        position = graph.pick(["t", "t", "q", "(t + q)", "(t - q)", "(t div 2)", self.integer(1)])
        return f"({position} mod {period} {graph.pick(COMPARISONS)} {graph.pick(range(period))})"

    def boolean(self, depth):
        graph = self.graph
        if depth > 0 and graph.chance(0.7):
            template = graph.pick(["{} and {}", "{} or {}", "not {}", "if {} then {} else {}"])
            parts = [self.boolean(depth - 1) for _ in range(template.count("{}"))]
            return f"({template.format(*parts)})"
        if graph.chance(0.15):
            return self.load("bool") if graph.chance(0.7) else self.guarded_load(1)
        if graph.chance(0.2):
            return self.periodic()
        left = self.integer(graph.pick([0, 1, 1, 2]))
        if graph.chance(0.1):
            left = self.load("float") if graph.chance(0.5) else graph.pick(REAL).format(left)
        right = self.integer(graph.pick([0, 0, 1])) if graph.chance(0.5) else self.scalar()
        return f"({left} {graph.pick(COMPARISONS)} {right})"


def build(graph, target, gpu):
    """Sizes come from `numbers`, and stay in one class of row counts, so the code is reused."""
    is_decoding, shares_keys = graph.chance(0.2), graph.chance(0.4)
    draw = graph.numbers.integers
    heads = graph.named_axis("H", int(draw(1 + is_decoding, 3)))
    queries = graph.named_axis("Q", int(draw(2, 5) if is_decoding else draw(9, 70)))
    keys, features = graph.named_axis("T", int(draw(2, 200))), graph.derived_axis("2")
    keep = Predicate(graph, heads, queries, keys).boolean(graph.pick([0, 0, 1, 1, 2]))

    def operand(*axes):
        """From 1 to 2, so that no term is too small to be missed."""
        return graph.input(
            axes, "float", lambda shape: 1 + graph.numbers.random(shape), declared="f32"
        )

    matrix, h = [heads, queries, keys], "" if shares_keys else "h"
    q = operand(heads, queries, features)
    k, v = (operand(*[heads] * len(h), keys, features) for _ in "kv")
    s = graph.op(f'einsum "hqd,{h}td->hqt" {q}, {k} {{virtual}}', matrix)
    fill = graph.pick(["", "", "", "", " fill 0.0", " fill -1e30"])
    s = graph.op(f'mask "hqt" {s} where ({keep}){fill}', matrix)
    if "e30" in fill:
        s = graph.op(f'softmax "hqt" {s} over "t"', matrix)
    graph.returns(graph.op(f'einsum "hqt,{h}te->hqe" {s}, {v}', q.axes), is_plain=True)

    # A gradient walks the matrix the other way round.
    wrt = (v.name,) * graph.chance(0.15)
    machine = choose_machine(graph, target, gpu, TILES)
    return graph.finish(machine=machine, wrt=wrt)


def generate(seed, target, gpu):
    first = build(Graph(seed), target, gpu)
    yield first
    for variation in range(1, CALLS[first.machine.target]):
        yield build(Graph(seed, variation), target, gpu)
