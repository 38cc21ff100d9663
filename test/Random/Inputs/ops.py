"""Each function adds one random op, which reads `x`, and gives its result."""

import math

from expressions import Scope
from graphs import LETTERS, MAX_ELEMENTS, Axis, UnfitError, count, merge, require


def sizes_clause(letters, axes):
    sizes = [f"{a} = {axis.text}" for a, axis in zip(letters, axes, strict=True)]
    sizes = [size for size in sizes if "..." not in size]
    return f" sizes ({', '.join(sizes)})" if sizes else ""


def pick_place(graph, x):
    return graph.pick(place for place, axis in enumerate(x.axes) if not axis.is_leading)


def with_axis(x, place, *axes):
    return (*x.axes[:place], *axes, *x.axes[place + 1 :])


def some_letters(graph, x):
    require(x.axes)
    return "".join(graph.shuffled(x.pattern)[: graph.pick([1, 1, 1, 2, 3])])


def without(x, letters):
    return [axis for letter, axis in zip(x.pattern, x.axes, strict=True) if letter not in letters]


def finite(graph, x):
    """An empty maximum is the lowest number, which no later arithmetic could be compared on."""
    if graph.chance(0.2):
        graph.returns(x)
    return graph.op(f'map "{x.pattern}" (max({x}, -3))', x.axes, x.kind, x.scale, x.exact)


def map_to(graph, axes, body, kind="float", scale=2):
    letters = LETTERS[: len(axes)]
    return graph.op(f'map "{letters}" ({body}){sizes_clause(letters, axes)}', axes, kind, scale)


def pointwise(graph, x):
    order = list(range(len(x.axes)))
    order = graph.shuffled(order) if graph.chance(0.2) else order
    axes = [x.axes[place] for place in order] + [graph.pick(graph.axes)] * graph.chance(0.15)
    own = f"{x}[{', '.join(LETTERS[order.index(place)] for place in sorted(order))}]"
    scope = Scope(graph, axes)
    if x.kind == "float" or graph.chance(0.4):
        template = graph.pick(
            ["{0} + {1}", "{0} * tanh({1})", "{0} / (1.5 + abs({1}))", "tanh({0} * 0.5) * 2",
             "sigmoid({0} - {1})", "relu({0}) * 0.5", "max({0}, {1})", "sin({0} + 0.0)",
             "if {2} then {0} else {1}", "{0} * 0.75", "({0} * 0.5) * tanh({0} * 0.5)"]
        )  # fmt: skip
        other = scope.real(graph.pick([0, 1, 2])) if "{1}" in template else ""
        condition = scope.boolean(1) if "{2}" in template else ""
        return map_to(graph, axes, template.format(own, other, condition), scale=x.scale + 1)
    if x.kind == "bool":
        return map_to(graph, axes, f"{own} {graph.pick(['and', 'or'])} {scope.boolean(2)}", "bool")
    if graph.chance(0.3):
        return map_to(graph, axes, f"{own} < {scope.integer(2)}", "bool")
    return map_to(graph, axes, f"({own} + {scope.integer(2)}) mod 11 - 3", "int", 4)


def gather(graph, x):
    """Reads along one axis at loaded positions, of which some may be out of range."""
    place = pick_place(graph, x)
    old, axes = x.axes[place], with_axis(x, place, graph.pick([*graph.axes, x.axes[place]]))
    excuse = graph.pick(["in range", "in range", "in range", "condition", "mask", "mask", "none"])
    margin = 0 if excuse == "in range" else 1
    position = Scope(graph, axes).lookup(-margin, old.size + margin, may_exclude=True)
    subscripts = [position if letter == LETTERS[place] else letter for letter in x.pattern]
    body = f"{x}[{', '.join(subscripts)}]"
    valid = f"{position} >= 0 and {position} < size({old.text})"
    if excuse == "condition":
        body = f"if {valid} then {body} else false"
    graph.has_bad_index |= excuse == "none" or old.size == 0
    result = map_to(graph, axes, body, x.kind, x.scale)
    if excuse == "mask":
        return graph.moved(result, f'mask "{x.pattern}" {result} where ({valid})', axes)
    return result


def mask(graph, x):
    scope = Scope(graph, x.axes)
    text = f'mask "{x.pattern}" {x} where ({scope.boolean(graph.pick([0, 1, 2]))})'
    if graph.chance(0.3):
        fill = scope.of_kind(x.kind, 0) + " mod 5" * (x.kind == "int")
        return graph.op(f"{text} fill ({fill})", x.axes, x.kind, x.scale + 1)
    return graph.moved(x, text, x.axes)


def einsum(graph, x):
    known = [*graph.tensors[-6:], x]
    operands = [x]
    for _ in range(graph.pick([0, 1, 1, 1, 1, 1, 2, 3])):
        axes = [axis for axis in x.axes if not axis.is_leading and graph.chance(0.6)]
        axes += [graph.pick(graph.axes)] * graph.chance(0.7)
        operands.append(graph.pick(known) if graph.chance(0.5) else graph.input(axes))

    labels = {}

    def spell(axis, used):
        if axis.factors and graph.chance(0.5):
            return f"({''.join(spell(factor, used).strip('()') for factor in flat(axis))})"
        same = [letter for letter, its in labels.items() if its == axis]
        same = [letter for letter in same if letter not in used or graph.chance(0.2)]
        reuses = same and (axis.is_leading or graph.chance(0.85))
        require(len(labels) < len(LETTERS))
        letter = graph.pick(same) if reuses else LETTERS[len(labels)]
        labels[letter] = axis
        used.append(letter)
        return letter

    def flat(axis):
        return [Axis(factor.text, factor.size) for factor in axis.factors]

    patterns = []
    for operand in graph.shuffled(operands):
        used = []
        patterns.append(("".join(spell(axis, used) for axis in operand.axes), operand))
    require(count(labels.values()) <= 8 * MAX_ELEMENTS)
    kept = [letter for letter in graph.shuffled(labels) if graph.chance(0.65)]
    summed = count(axis for letter, axis in labels.items() if letter not in kept)
    result, axes = "".join(kept), [labels[letter] for letter in kept]
    if len(kept) > 1 and graph.chance(0.2):
        result, axes = f"({result[:2]}){result[2:]}", [merge(*axes[:2]), *axes[2:]]
    return graph.op(
        f'einsum "{",".join(pattern for pattern, _ in patterns)}->{result}" '
        + ", ".join(str(operand) for _, operand in patterns)
        + sizes_clause(labels, labels.values()),
        axes,
        scale=math.prod(operand.scale for operand in operands) * max(summed, 1) ** 0.75,
    )


def softmax(graph, x):
    over = some_letters(graph, x)
    kept = without(x, over)
    parts, shapes = [f'"{x.pattern}" {x} over "{over}"'], [x.axes]
    if graph.chance(0.25):
        other = graph.input(kept + [graph.pick(graph.axes)] * graph.chance(0.6))
        extra = other.pattern[len(kept) :]
        parts.append(f'"{other.pattern}" {other}' + f' over "{extra}"' * bool(extra))
        shapes.append(other.axes)
    has_lse = graph.chance(0.3)
    results = graph.ops(f"softmax {', '.join(parts)}", shapes + [kept] * has_lse)
    if has_lse:
        graph.offer(finite(graph, results.pop()))
    graph.tensors += results[1:]
    return results[0]


def fold(graph, x, op, over, axes, flags=""):
    combiner = graph.pick(["sum", "sum", "max"])
    terms = count(x.axes[LETTERS.index(letter)] for letter in over) if combiner == "sum" else 1
    result = graph.op(
        f'{op} {combiner} "{x.pattern}" {x} over "{over}"{flags}',
        axes,
        "float" if x.kind == "float" else "int",
        x.scale * max(terms, 1),
    )
    return finite(graph, result) if combiner == "max" else result


def reduce(graph, x):
    over = some_letters(graph, x)
    return fold(graph, x, "reduce", over, without(x, over))


def scan(graph, x):
    flags = " reverse" * graph.chance(0.4) + " exclusive" * graph.chance(0.4)
    return fold(graph, x, "scan", graph.pick(x.pattern), x.axes, flags)


def rearrange(graph, x):
    source, labels = "", {}
    for axis in x.axes:
        parts = axis.factors if axis.factors and graph.chance(0.7) else [axis]
        parts = graph.shuffled(parts) if graph.chance(0.2) else parts
        letters = LETTERS[len(labels) : len(labels) + len(parts)]
        labels.update(zip(letters, parts, strict=True))
        source += f"({letters})" if len(parts) > 1 else letters
    order = graph.shuffled(labels) if graph.chance(0.7) else list(labels)
    result, axes = "", []
    while order:
        group, order = (order[:2], order[2:]) if graph.chance(0.3) else (order[:1], order[1:])
        result += f"({''.join(group)})" if len(group) > 1 else group[0]
        axes.append(merge(*map(labels.get, group)) if len(group) > 1 else labels[group[0]])
    if graph.chance(0.1):
        result, axes = result + "()", [*axes, Axis("1", 1)]
    sizes = sizes_clause(labels, labels.values())
    return graph.moved(x, f'rearrange "{source}->{result}" {x}{sizes}', axes)


def slice_(graph, x):
    place = pick_place(graph, x)
    old, start, cut = x.axes[place], graph.pick([0, 1, 2]), graph.pick([0, 1])
    require(old.size >= start + cut)
    new = Axis(f"{old.text} - {start + cut}", old.size - start - cut)
    text = f'slice "{x.pattern}" {x} along "{LETTERS[place]}" from {start} to {old.text} - {cut}'
    return graph.moved(x, text, with_axis(x, place, new))


def pad(graph, x):
    place = pick_place(graph, x)
    old, before, after = x.axes[place], graph.pick([0, 1, 3]), graph.pick([0, 1, 2])
    new = Axis(f"{old.text} + {before + after}", old.size + before + after)
    fill = graph.pick(["", " excluded", " fill true" if x.kind == "bool" else " fill 1"])
    text = f'pad "{x.pattern}" {x} along "{LETTERS[place]}" before {before} after {after}{fill}'
    return graph.moved(x, text, with_axis(x, place, new))


def concat(graph, x):
    place = pick_place(graph, x)
    parts = [x]
    for _ in range(graph.pick([1, 1, 2])):
        alike = [y for y in [*graph.tensors, x] if (y.kind, y.axes) == (x.kind, x.axes)]
        axes = with_axis(x, place, graph.pick(graph.axes))
        parts.append(graph.pick(alike) if graph.chance(0.5) else graph.input(axes, x.kind))
    parts = graph.shuffled(parts)
    along = [part.axes[place] for part in parts]
    new = Axis(" + ".join(axis.text for axis in along), sum(axis.size for axis in along))
    text = f'concat "{x.pattern}" {", ".join(map(str, parts))} along "{LETTERS[place]}"'
    return graph.op(text, with_axis(x, place, new), x.kind, max(part.scale for part in parts))


def dropout(graph, x):
    rate = graph.pick([0.0, 0.25, 0.5, 0.5, 1.0]) if graph.chance(0.97) else 1.5
    shared = f' shared "{some_letters(graph, x)}"' if graph.chance(0.3) else ""
    text = f'dropout "{x.pattern}" {x} rate ({rate}) seed ({graph.input([], "int")}){shared}'
    return graph.op(text, x.axes, scale=x.scale * 1.5)


def update(graph, x):
    place = pick_place(graph, x)
    old = x.axes[place]
    slots = Axis(f"{old.text} + 3", old.size + 3)
    cache = graph.input(with_axis(x, place, slots), x.kind)
    if graph.chance(0.4):
        graph.tensors.append(cache)
    for _ in range(graph.pick([1, 1, 2])):
        scope, overflow = Scope(graph, x.axes), graph.chance(0.05)
        if graph.chance(0.5):
            position = f"{LETTERS[place]} + {graph.indices([], 0, 4 + 3 * overflow)}"
        else:
            position = scope.lookup(-overflow, slots.size, may_exclude=True)
        subscripts = [position if letter == LETTERS[place] else letter for letter in x.pattern]
        text = f'update "{x.pattern}" {cache}[{", ".join(subscripts)}] = {x}'
        text += f" where ({scope.boolean(1)})" if graph.chance(0.4) else ""
        cache = graph.op(text, cache.axes, x.kind, max(x.scale, cache.scale))
        if graph.chance(0.6):
            graph.returns(cache)
        if graph.chance(0.5):
            graph.tensors.append(cache)
    return cache


ALL = [pointwise, einsum] * 4 + [mask, softmax, rearrange, reduce] * 2
ALL += [gather, scan, slice_, pad, concat, dropout, update]


def grow(graph, x, ops=ALL):
    """Applies one of `ops`, or none if they do not suit."""
    for _ in range(5):
        try:
            return graph.offer(graph.pick(ops)(graph, x))
        except UnfitError:
            continue
    return x
