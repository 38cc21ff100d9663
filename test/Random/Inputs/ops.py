"""Each function adds one random op, which reads `x`, and gives its result."""

import math

from expressions import Scope
from graphs import MAX_ELEMENTS, UnfitError, merge, require

from cases import LETTERS, Axis, count

DERIVED_SIZES = ["ceildiv({0}, 2)", "floordiv({0}, 3)", "min({0}, {1})", "max({0}, {1})"]
DERIVED_SIZES += ["ceillog2({0})", "2*{0} + 1"]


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
        result = map_to(graph, axes, template.format(own, other, condition), scale=x.scale + 1)
        if graph.chance(0.05):
            graph.hint("stored")
        return result
    if x.kind == "bool":
        return map_to(graph, axes, f"{own} {graph.pick(['and', 'or'])} {scope.boolean(2)}", "bool")
    if graph.chance(0.3):
        return map_to(graph, axes, f"{own} < {scope.integer(2)}", "bool")
    return map_to(graph, axes, f"({own} + {scope.integer(2)}) mod 11 - 3", "int", 4)


def gather(graph, x):
    """Reads along one axis at loaded positions, of which some may be out of range."""
    place = pick_place(graph, x)
    old = x.axes[place]
    derived = graph.derived_axis(graph.pick(DERIVED_SIZES), old, graph.pick(graph.axes))
    axes = with_axis(x, place, graph.pick([*graph.axes, old, old, derived]))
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
        fill = "0.0" if x.kind == "float" and graph.chance(0.3) else fill
        return graph.op(f"{text} fill ({fill})", x.axes, x.kind, x.scale + 1)
    return graph.moved(x, text, x.axes)


def choose(graph, x):
    """Only the side that is chosen may exclude the result."""
    scope = Scope(graph, x.axes)
    masked = graph.moved(x, f'mask "{x.pattern}" {x} where ({scope.boolean(0)})', x.axes)
    first, second = graph.shuffled([masked, x])
    body = f"if {scope.boolean(0)} then {first} else {second}"
    return map_to(graph, x.axes, body, x.kind, x.scale)


def combine(graph, x):
    """Meets another tensor of the same shape, which may be under other masks."""
    require(x.kind == "float")
    y = graph.pick([y for y in [*graph.tensors, x] if (y.kind, y.axes) == (x.kind, x.axes)])
    body = graph.pick(
        ["{0} + {1}", "0.5 * {0} - 0.25 * {1}", "{0} * tanh({1})", "({0} + {1}) * {0} + 0.5",
         "-{0} / (2 + abs({1})) + {1}", "exp(0.25 * ({0} - {1}))", "if {2} then {0} else {1} + {0}"]
    )  # fmt: skip
    condition = Scope(graph, x.axes).boolean(1) if "{2}" in body else ""
    return map_to(graph, x.axes, body.format(x, y, condition), scale=x.scale + y.scale + 1)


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
    product = graph.op(
        f'einsum "{",".join(pattern for pattern, _ in patterns)}->{result}" '
        + ", ".join(str(operand) for _, operand in patterns)
        + sizes_clause(labels, labels.values()),
        axes,
        scale=math.prod(operand.scale for operand in operands) * max(summed, 1) ** 0.75,
    )
    if len(operands) == 2 and graph.chance(0.1):
        graph.hint(graph.pick(["virtual", "stored"]))
    return product


def softmax(graph, x):
    over = some_letters(graph, x)
    kept = without(x, over)
    parts, shapes = [f'"{x.pattern}" {x} over "{over}"'], [x.axes]
    if graph.chance(0.25):
        other = graph.input(kept + [graph.pick(graph.axes)] * graph.chance(0.6))
        extra = other.pattern[len(kept) :]
        parts.append(f'"{other.pattern}" {other}' + f' over "{extra}"' * bool(extra))
        shapes.append(other.axes)
    weights = normalise(graph, parts, shapes, kept)
    graph.tensors += weights[1:]
    return weights[0]


def normalise(graph, parts, shapes, rows):
    """Gives a softmax's weights, and offers its statistics."""
    statistics = graph.pick([0] * 7 + [1, 1, 3])
    results = graph.ops(f"softmax {', '.join(parts)}", shapes + [rows] * statistics)
    if statistics == 1:
        graph.offer(finite(graph, results[-1]))
    elif statistics == 3:
        # Apart, the maximum and the total have derivatives that differences would not show.
        top, total = results[-2:]
        graph.offer(graph.apply(top, f"max({{}} + log(max({total}, 0.5)), -3)", 3))
    return results[: len(shapes)]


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


def meet_own_maximum(graph, x):
    """Returns 1 where some element equals the maximum, and 2 if one is above it. Which of two
    close elements wins is a matter of rounding, so that must not show."""
    over = some_letters(graph, x)
    kept, fold_max = without(x, over), f'reduce max "{x.pattern}" {{}} over "{over}"'
    top = graph.op(fold_max.format(x), kept)
    own = f"{top}[{', '.join(letter for letter in x.pattern if letter not in over)}]"
    order = graph.apply(x, f"if {{0}} > {own} then 2.0 else f32({{0}} == {own})")
    graph.returns(graph.apply(graph.op(fold_max.format(order), kept), "max({}, 0)"))


def reduce(graph, x):
    over = some_letters(graph, x)
    return fold(graph, x, "reduce", over, without(x, over))


def scan(graph, x):
    flags = " reverse" * graph.chance(0.4) + " exclusive" * graph.chance(0.4)
    if graph.chance(0.3) and not any(axis.is_leading for axis in x.axes):
        starts = map_to(graph, x.axes, Scope(graph, x.axes).boolean(0), "bool")
        flags += f" segments {starts}"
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


def blocks(graph, x):
    """Pads an axis to a whole number of blocks, and splits it."""
    place, length = pick_place(graph, x), graph.pick([2, 4, 16])
    old, letter = x.axes[place], LETTERS[place]
    number = graph.derived_axis(f"ceildiv({{}}, {length})", old)
    whole = graph.derived_axis(f"{length}*{{}}", number)
    text = f'pad "{x.pattern}" {x} along "{letter}" after {whole.text} - ({old.text})'
    padded = graph.moved(x, text + " excluded" * graph.chance(0.5), with_axis(x, place, whole))
    source, result = (x.pattern.replace(letter, new) for new in (f"({letter}z)", f"{letter}z"))
    text = f'rearrange "{source}->{result}" {padded} sizes (z = {length})'
    return graph.moved(x, text, with_axis(x, place, number, Axis(str(length), length)))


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
    cache = first = graph.input(with_axis(x, place, slots), x.kind)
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
        graph.updated[cache] = first
        if graph.chance(0.6):
            graph.returns(cache)
        if graph.chance(0.5):
            graph.tensors.append(cache)
    return cache


def scatter(graph, x):
    """Sums along one axis by positions, of which some may be out of range."""
    require(not any(axis.is_leading for axis in x.axes))
    place, scope = pick_place(graph, x), Scope(graph, x.axes)
    new = graph.pick(graph.axes)
    position = scope.lookup(-1, new.size + 1, True) if graph.chance(0.6) else scope.integer(1)
    subscripts = [position if letter == LETTERS[place] else letter for letter in x.pattern]
    axes = with_axis(x, place, new)
    sizes = ",".join(axis.text for axis in axes)
    text = f'scatter "{x.pattern}" {x} into [{sizes}] at [{", ".join(subscripts)}]'
    return graph.op(text, axes, scale=x.scale * max(x.axes[place].size, 1) ** 0.75)


def stop_gradient(graph, x):
    return graph.moved(x, f"stop_gradient {x}", x.axes)


def call(graph, x):
    """A graph of the standard library that keeps the shape."""
    require(x.kind == "float" and len(x.axes) > 1 and not x.axes[-1].is_leading)
    last, calls = x.axes[-1:], ["rms_norm", "layer_norm"]
    if not x.axes[-2].is_leading:
        calls += ["causal", "window", "band"]
    name = graph.pick(calls)
    if name.endswith("norm"):
        arguments = [*(graph.input(last) for _ in range(1 + (name == "layer_norm"))), "(0.5)"]
    else:
        arguments = [graph.indices([], 0, 20) for _ in range(name != "causal")]
    text = f"call @{name}({', '.join(map(str, [x, *arguments]))})"
    return graph.op(text, x.axes, scale=x.scale + 1)


ALL = [pointwise, einsum] * 4 + [mask, softmax, rearrange, reduce] * 2
ALL += [gather, choose, scan, slice_, pad, blocks, concat, dropout, update, scatter]
ALL += [combine, stop_gradient, call]


def grow(graph, x, ops=ALL):
    """Applies one of `ops`, or none if they do not suit."""
    for _ in range(5):
        try:
            return graph.offer(graph.pick(ops)(graph, x))
        except UnfitError:
            continue
    return x
