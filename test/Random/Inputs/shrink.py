"""Makes a failing case smaller for as long as it fails in the same way."""

import re
from dataclasses import replace

import numpy as np

from cases import Input, Machine, Result, evaluate

MAX_TRIALS = 300


def prune(case):
    needed = case.needed_names()
    inputs = [given for given in case.inputs if given.gives_size or given.tensor.name in needed]
    lines = [line for line in case.lines if any(x.name in needed for x in line.results)]
    wrt = [name for name in case.wrt if name in needed]
    return replace(case, inputs=tuple(inputs), lines=tuple(lines), wrt=tuple(wrt))


def with_line(case, old, *new):
    place = case.lines.index(old)
    return replace(case, lines=(*case.lines[:place], *new, *case.lines[place + 1 :]))


def plainer_settings(case):
    yield replace(case, wrt=())
    for name in case.wrt:
        yield replace(case, wrt=(name,))
    yield replace(case, layout=None)
    yield replace(case, features=None)
    yield replace(case, machine=Machine())
    for setting in ({"tiles": ""}, {"cpu": ""}, {"threads": 1}):
        yield replace(case, machine=replace(case.machine, **setting))
    yield replace(case, results=tuple(Result(result.tensor) for result in case.results))


def earlier_results(case):
    for result in case.results:
        yield replace(case, results=(result,))
    for line in case.lines:
        for x in line.results:
            yield replace(case, results=(Result(x),))


def fewer_ops(case):
    """Puts a new input in an op's place, or else one of its operands."""
    tensors = {given.tensor.name: given.tensor for given in case.inputs}
    tensors |= {x.name: x for line in case.lines for x in line.results}
    normal = np.random.default_rng(0).standard_normal
    for line in reversed(case.lines):
        x = line.results[0]
        if len(line.results) == 1 and x.kind == "float":
            shape = [size for axis in x.axes for size in shape_of(axis, case)]
            inputs = (*case.inputs, Input(x, "float", np.array(normal(shape), np.float32)))
            yield replace(with_line(case, line), inputs=inputs)
        for operand in map(tensors.get, dict.fromkeys(line.reads())):
            if (operand.axes, operand.kind) == (x.axes, x.kind):
                yield substitute(case, x, operand)


def substitute(case, old, new):
    lines = [replace(line, text=re.sub(rf"{old}\b", str(new), line.text)) for line in case.lines]
    results = [Result(new) if result.tensor == old else result for result in case.results]
    return replace(case, lines=tuple(lines), results=tuple(results))


def find_parentheses(text):
    starts = []
    for place, character in enumerate(text):
        if character == "(":
            starts.append(place)
        elif character == ")":
            yield starts.pop(), place + 1


def shorter_expressions(case):
    """Puts a literal, or a part of it, in the place of what is in parentheses."""
    for line in case.lines:
        text = line.text
        spans = sorted(find_parentheses(text))
        for start, end in spans:
            parts = [text[first:last] for first, last in spans if start < first < end]
            for part in ["(true)", "(1)", "(0.5)", *parts]:
                if len(part) < end - start and text.count('"', 0, start) % 2 == 0:
                    yield with_line(
                        case, line, replace(line, text=text[:start] + part + text[end:])
                    )


def shape_of(axis, case):
    return case.leading if axis.is_leading else [evaluate(axis.text, case.sizes)]


def smaller_sizes(case):
    def cut(given, case):
        ends = [np.s_[:size] for axis in given.tensor.axes for size in shape_of(axis, case)]
        return replace(given, data=given.data[(*ends, ...)])

    for name, size in case.sizes.items():
        for less in sorted({1, 2, size // 2, size - 1}):
            if 0 < less < size:
                smaller = replace(case, sizes=case.sizes | {name: less})
                yield replace(smaller, inputs=tuple(cut(given, smaller) for given in case.inputs))


def plainer_inputs(case):
    for place, given in enumerate(case.inputs):
        before, after = case.inputs[:place], case.inputs[place + 1 :]
        if given.gives_size:
            yield replace(case, inputs=(*before, *after))
        elif given.tensor.kind == "float":
            plain = replace(given, type="float", data=np.array(given.data, np.float32, order="C"))
            yield replace(case, inputs=(*before, plain, *after))


STEPS = [plainer_settings, earlier_results, fewer_ops, shorter_expressions, smaller_sizes]
STEPS += [plainer_inputs]


def fingerprint(case):
    layouts = [(x.dtype, x.shape, x.strides) for x in case.data().values()]
    return case.spec(), case.machine, case.wrt, case.layout, case.results, *layouts


def shrink(case, verdict, judge):
    """Gives the smallest case found, and its verdict."""
    seen, trials, case = {fingerprint(case)}, 0, prune(case)

    def take(step):
        nonlocal case, verdict, trials
        for candidate in map(prune, step(case)):
            if trials < MAX_TRIALS and (key := fingerprint(candidate)) not in seen:
                seen.add(key)
                found = judge(candidate)
                # A spec that does not parse costs next to nothing.
                trials += found.kind != "invalid"
                if found.kind == verdict.kind:
                    case, verdict = candidate, found
                    return True
        return False

    has_shrunk = True
    while has_shrunk:
        has_shrunk = False
        for step in STEPS:
            while take(step):
                has_shrunk = True
    return case, verdict
