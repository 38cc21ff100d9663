"""The two families of random graphs: arbitrary ones, and decorated attention."""

import math

import numpy as np
import ops
from expressions import Scope
from graphs import Graph, UnfitError, merge
from machines import choose_machine

from cases import LETTERS, Axis

GRADIENT_SHARE = 0.25


def arbitrary(graph):
    for name in "ABCD"[: graph.pick([2, 3, 4])]:
        graph.axis(name, [1, 2, 3, 4, 5, 7, 9, 17, 33])
    for _ in range(graph.pick([1, 2, 3])):
        axes = [graph.pick(graph.axes) for _ in range(graph.pick([1, 2, 2, 3, 3]))]
        axes += [merge(graph.pick(graph.axes), graph.pick(graph.axes))] * graph.chance(0.15)
        axes[:0] = [Axis("...", math.prod(graph.leading))] * graph.chance(0.1)
        graph.offer(graph.input(axes, graph.pick(["float"] * 6 + ["int", "bool"])))
    for _ in range(graph.pick([1, 2, 2, 3, 3, 4, 4, 5, 8])):
        x = ops.grow(graph, graph.pick(graph.tensors[-graph.pick([1, 1, 2, 6]) :]))
    graph.returns(x)


class Attention:
    """Tensors are paired with a list of groups of letters, one group for each axis."""

    def __init__(self, graph):
        self.graph = graph
        sizes = {"b": [1, 2], "g": [1, 2], "r": [1, 2, 3], "q": [1, 2, 5, 9, 19, 50]}
        sizes |= {
            "t": [1, 3, 17, 37, 70, 131],
            "u": [1, 6, 29],
            "d": [1, 4, 7, 16],
            "e": [1, 5, 16],
        }
        self.axes = {letter: graph.axis(letter.upper(), sizes[letter]) for letter in sizes}
        if graph.chance(0.15):
            self.axes["b"] = Axis("...", math.prod(graph.leading))
        if graph.chance(0.25):
            self.axes["t"] = self.axes["q"]
        self.batch = ["b"] * graph.chance(0.6)
        self.key_heads, self.heads = graph.pick(
            [([], []), (["g"], ["g"]), (["g"], ["gr"]), (["g"], ["g", "r"]), ([], ["r"])]
        )
        self.rows = self.batch + self.heads + ["q"]

    def shape(self, groups):
        parts = [[self.axes[letter] for letter in group] for group in groups]
        return [merge(*axes) if len(axes) > 1 else axes[0] for axes in parts]

    def layout(self, groups):
        return self.batch + (self.graph.shuffled(groups) if self.graph.chance(0.3) else groups)

    def contract(self, operands, result, scale=1):
        def spell(groups):
            return "".join(group if len(group) == 1 else f"({group})" for group in groups)

        operands = self.graph.shuffled(operands)
        letters = sorted({letter for _, groups in operands for letter in "".join(groups)})
        return self.graph.op(
            f'einsum "{",".join(spell(groups) for _, groups in operands)}->{spell(result)}" '
            + ", ".join(str(tensor) for tensor, _ in operands)
            + ops.sizes_clause(letters, map(self.axes.get, letters)),
            self.shape(result),
            scale=scale,
        )

    def decorate(self, x, choices, probability):
        """Applies ops, and keeps those that leave the shape alone."""
        while self.graph.chance(probability):
            y = ops.grow(self.graph, x, choices)
            x = y if (y.axes, y.kind) == (x.axes, x.kind) else x
        return x

    def operand(self, heads, length, feature, hidden=None):
        """Queries, keys or values, with NaN at the positions in `hidden`."""
        graph, groups = self.graph, self.layout([*heads, length, feature])
        if hidden is not None:

            def spoil(shape):
                data = graph.make_up(shape, np.float32)
                np.moveaxis(data, groups.index(length) - len(groups), 0)[hidden] = np.nan
                return data

            return graph.input(self.shape(groups), values=spoil), groups
        if graph.chance(0.15):
            factors = [[*self.batch, length, "d"], ["d", *heads, "e"]]
            if feature == "d":
                factors = [[*self.batch, length, "e"], ["e", *heads, "d"]]
            x = self.contract([(graph.input(self.shape(f)), f) for f in factors], groups, 4)
            x = graph.apply(x, "{} * 0.25")
        else:
            x = graph.input(self.shape(groups))
        choices = [ops.pointwise, ops.pointwise, ops.mask, ops.gather, ops.scan, ops.update]
        return self.decorate(x, choices, 0.3), groups

    def scores(self, queries, length, hidden):
        graph, groups = self.graph, [*self.rows, length]
        keys = self.operand(self.key_heads, length, "d", hidden)
        s = graph.apply(self.contract([queries, keys], groups), "{} * 0.25", 2)
        q, t = LETTERS[len(groups) - 2 : len(groups)]
        if hidden is not None:
            keep = graph.input([self.axes[length]], "bool", lambda _: ~hidden)
            s = graph.moved(s, f'mask "{s.pattern}" {s} where ({keep}[{t}])', s.axes)
        s = self.decorate(s, [ops.pointwise, ops.mask] * 4 + ops.ALL, 0.4)
        if graph.chance(0.15):
            ops.meet_own_maximum(graph, s)
        if graph.chance(0.5):
            band = graph.pick([f"{t} <= {q}", f"abs({q} - {t}) < 6", f"{t} > {q} + 30"])
            s = graph.moved(s, f'mask "{s.pattern}" {s} where ({band})', s.axes)
        if hidden is None and graph.chance(0.25):
            moved = ops.grow(graph, s, [ops.slice_, ops.pad, ops.concat, ops.gather])
            if moved.axes[:-1] == s.axes[:-1]:
                s, self.axes[length] = moved, moved.axes[-1]
        return s

    def normalise(self, scores):
        graph = self.graph
        if graph.chance(0.15):
            return [graph.apply(s, graph.pick(["sigmoid({})", "relu({})", "{}"])) for s in scores]
        if graph.chance(0.1):
            return [self.spell_out_softmax(s) for s in scores]
        parts, shapes = [], [s.axes for s in scores]
        for s in scores:
            if graph.chance(0.15):
                s = self.fill_low(s)
                if graph.chance(0.3):
                    graph.returns(s)
            parts.append(f'"{s.pattern}" {s} over "{s.pattern[-1]}"')
        rows = self.shape(self.rows)
        if graph.chance(0.15):
            sink = self.decorate(graph.input(rows), [ops.pointwise, ops.mask, ops.gather], 0.3)
            parts, shapes = [*parts, f'"{sink.pattern}" {sink}'], [*shapes, rows]
        results = ops.normalise(graph, parts, shapes, rows)
        graph.tensors += results
        return [
            self.mix(weights, s) if graph.chance(0.15) else weights
            for weights, s in zip(results, scores, strict=False)
        ]

    def mix(self, weights, scores):
        """Meets the weights of the same scores under one more mask."""
        graph, s = self.graph, ops.grow(self.graph, scores, [ops.mask])
        other = graph.op(f'softmax "{s.pattern}" {s} over "{s.pattern[-1]}"', s.axes)
        graph.tensors.append(self.decorate(other, [ops.pointwise, ops.mask, ops.dropout], 0.3))
        return ops.grow(graph, weights, [ops.combine])

    def fill_low(self, s):
        """The ways in which frameworks mask."""
        graph, (q, t) = self.graph, s.pattern[-2:]
        kept = graph.pick([Scope(graph, s.axes).boolean(1), f"{t} <= {q}", f"{t} > {q}"])
        fill = graph.pick(["-1e30", "-1e30", "-1e4", "-inf", "-inf"])
        if fill == "-inf" and graph.chance(0.5):
            return graph.apply(s, f"{{}} + (if {kept} then 0.0 else -inf)")
        return graph.op(f'mask "{s.pattern}" {s} where ({kept}) fill {fill}', s.axes)

    def spell_out_softmax(self, s):
        graph, over = self.graph, f'over "{s.pattern[-1]}"'
        row = f"[{', '.join(s.pattern[:-1])}]"
        top = graph.op(f'reduce max "{s.pattern}" {s} {over}', s.axes[:-1])
        raised = graph.apply(s, f"exp({{}} - {top}{row})")
        total = graph.op(f'reduce sum "{s.pattern}" {raised} {over}', s.axes[:-1])
        return graph.apply(raised, f"{{}} / {total}{row}")

    def reorder(self, weights, length):
        groups = [*self.rows, length]
        if self.graph.chance(0.8):
            return weights, groups
        order = self.graph.shuffled(range(len(groups)))
        return self.graph.transpose(weights, order), [groups[place] for place in order]

    def build(self):
        graph = self.graph
        lengths = ["t"] + ["u"] * graph.chance(0.2)
        hidden = [
            graph.numbers.random(self.axes[length].size) < 0.3 if graph.chance(0.15) else None
            for length in lengths
        ]
        queries = self.operand(self.heads, "q", "d")
        scores = [self.scores(queries, *pair) for pair in zip(lengths, hidden, strict=True)]
        groups, outputs = self.layout([*self.heads, "q", "e"]), []
        for weights, length, its in zip(self.normalise(scores), lengths, hidden, strict=True):
            weights = self.decorate(weights, [ops.pointwise, ops.mask, ops.dropout], 0.3)
            if its is not None:
                keep = graph.input([self.axes[length]], "bool", lambda _, its=its: ~its)
                text = f'mask "{weights.pattern}" {weights} where ({keep}[{weights.pattern[-1]}])'
                weights = graph.moved(weights, text, weights.axes)
            values = self.operand(self.key_heads, length, "e", its)
            outputs.append(self.contract([self.reorder(weights, length), values], groups, 3))
            while graph.chance(0.25):
                weights = ops.grow(graph, weights)
                graph.returns(weights)
        x = outputs[0]
        x = graph.offer(graph.apply(x, f"{{}} + {outputs[1]}", 4) if outputs[1:] else x)
        while graph.chance(0.35):
            x = ops.grow(graph, x)
        graph.returns(x)


def choose_settings(graph, target, gpu):
    """A gradient costs a kernel or more for each input, so most are for just one or two."""
    case = graph.finish()
    needed = case.needed_names()
    floats = [x.name for x in graph.inputs if x.kind == "float" and x.name in needed]
    is_derived = graph.chance(GRADIENT_SHARE) and any(
        x.tensor.kind == "float" for x in case.results
    )
    features = tuple(name for name in graph.sizes if graph.chance(0.5))
    return {
        "wrt": tuple(graph.shuffled(floats)[: graph.pick([1, 1, 2, 3, 6]) * is_derived]),
        "features": features if graph.chance(0.1) else None,
        "layout": graph.random.getrandbits(32) if graph.chance(0.6) else None,
        "machine": choose_machine(graph, target, gpu),
    }


def generate(seed, target, gpu):
    for attempt in range(100):
        graph = Graph(100 * seed + attempt)
        try:
            Attention(graph).build() if graph.chance(0.4) else arbitrary(graph)
            while graph.chance(0.25):
                graph.returns(graph.pick(graph.tensors + [x.tensor for x in graph.results]))
            floats = [x for x in graph.tensors if x.kind == "float" and x.axes]
            if floats and graph.chance(0.2):
                ops.meet_own_maximum(graph, graph.pick(floats))
        except UnfitError:
            continue
        if graph.results:
            return [graph.finish(**choose_settings(graph, target, gpu))]
    raise UnfitError
