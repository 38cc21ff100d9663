"""Random expressions over the axes of an op."""

from cases import LETTERS, count

# Smooth, and no larger than their arguments.
SMOOTH = [
    "({} + {}) / 2", "({} - {}) * 0.5", "tanh({}) * {}", "{} * sigmoid({})", "{} / (2 + abs({}))",
    "min({}, {})", "max({}, {})", "-({})", "relu({})", "erf({})", "sin({})", "cos({})", "f32({})",
    "exp(-abs({}))", "log(2 + abs({}))", "log1p(abs({}))", "sqrt(1 + abs({}))",
    "rsqrt(1 + abs({}))", "pow(1 + abs({}), 0.7)", "f32(cos(f64({}) * 1.5))",
    "weight(-abs({}), 0.5)", "pow(1.5, tanh({}))", "f32(exp(-abs(f64({}))))",
]  # fmt: skip
# These would magnify a rounding error, so they take only exact values.
STEPPED = ["floor({})", "round({})", "bf16({})", "f16({})"]
CASTS = ["i64({})", "i32({})", "i8({})", "u8({})"]
INTEGER = [
    "{} + {}", "{} - {}", "({} * {}) mod 7", "{} div {}", "{} mod {}", "{} div 3", "-({})",
    "abs({})", "min({}, {})", "max({}, {})", "relu({})", "shl({}, {}) mod 5", "shr({}, {})",
    "bitand({}, {})", "bitor({}, {})", "bitxor({}, {})", "i8({} * 50) div 32", "u8({})",
]  # fmt: skip
COMPARISONS = ["==", "<>", "<", "<=", "<=", ">", ">=", ">="]


class Scope:
    """`axes` are those of the op's pattern, whose letters are a, b, c and so on."""

    def __init__(self, graph, axes):
        self.graph, self.axes = graph, tuple(axes)
        self.letters = LETTERS[: len(axes)]

    def of_kind(self, kind, depth):
        return {"float": self.real, "int": self.integer, "bool": self.boolean}[kind](depth)

    def fill(self, templates, make):
        template = self.graph.pick(templates)
        return f"({template.format(*(make() for _ in range(template.count('{}'))))})"

    def conditional(self, make, depth):
        return f"(if {self.boolean(depth - 1)} then {make(depth - 1)} else {make(depth - 1)})"

    def real(self, depth):
        graph = self.graph
        if depth > 0 and graph.chance(0.15):
            return self.conditional(self.real, depth)
        if depth > 0 and graph.chance(0.8):
            return self.fill(SMOOTH, lambda: self.real(depth - 1))
        if graph.chance(0.1):
            return self.fill(STEPPED, lambda: self.read("float", exact=True))
        if graph.chance(0.1):
            return f"({self.integer(depth - 1)} mod 9 / 4)"
        return self.read("float") if graph.chance(0.85) else graph.pick(["0.5", "1.0", "0.0"])

    def integer(self, depth):
        graph = self.graph
        if depth > 0 and graph.chance(0.1):
            return self.conditional(self.integer, depth)
        if depth > 0 and graph.chance(0.7):
            return self.fill(INTEGER, lambda: self.integer(depth - 1))
        if depth >= 0 and graph.chance(0.07):
            return self.fill(CASTS, lambda: self.read("float", exact=True))
        if depth >= 0 and graph.chance(0.25):
            return self.read("int")
        if self.letters and graph.chance(0.75):
            return graph.pick(self.letters)
        return graph.pick(["0", "1", "2", "5", f"size({graph.pick(graph.axes).text})"])

    def boolean(self, depth):
        graph = self.graph
        if depth > 0 and graph.chance(0.5):
            return self.fill(["{} and {}", "{} or {}", "not {}"], lambda: self.boolean(depth - 1))
        if graph.chance(0.25):
            return self.read("bool")
        if graph.chance(0.03):
            return f"present({self.read(graph.pick(['float', 'int', 'bool']))})"
        if graph.chance(0.15):
            return f"({self.read('float', exact=True)} {graph.pick(COMPARISONS)} 0.25)"
        return f"({self.integer(depth - 1)} {graph.pick(COMPARISONS)} {self.integer(depth)})"

    def read(self, kind, exact=False):
        """An element of an earlier tensor, or of a new input."""
        graph = self.graph
        known = [
            tensor
            for tensor in graph.tensors
            if tensor.kind == kind
            and (tensor.exact or not exact)
            and count(tensor.axes) > 0
            and (set(tensor.axes) <= set(self.axes) or graph.chance(0.15))
        ]
        if known and graph.chance(0.6):
            return self.element(graph.pick(known))
        axes = [axis for axis in self.axes if not axis.is_leading and graph.chance(0.5)]
        return self.element(graph.input(graph.shuffled(axes), kind, may_broadcast=True))

    def element(self, tensor):
        subscripts = ", ".join(self.subscript(axis) for axis in tensor.axes)
        return f"{tensor}[{subscripts}]" if subscripts else f"{tensor}[]"

    def subscript(self, axis):
        graph = self.graph
        same = [letter for letter, own in zip(self.letters, self.axes, strict=True) if own == axis]
        if axis.is_leading:
            return same[0] if same else "0"
        size = f"size({axis.text})"
        if same and (axis.size == 0 or graph.chance(0.9)):
            return graph.pick(same)
        if same and graph.chance(0.5):
            return graph.pick([f"{size} - 1 - {{}}", "{} div 2", "max({} - 1, 0)"]).format(same[0])
        if graph.chance(0.02):
            graph.has_bad_index = True
            return f"{self.integer(-1)} + 1"
        if graph.chance(0.2):
            return f"min(max({self.integer(0)}, 0), {size} - 1)"
        if graph.chance(0.3):
            return self.lookup(0, axis.size)
        return f"{self.integer(-1)} mod {size}"

    def lookup(self, low, high, may_exclude=False):
        """An element of a new table of indices."""
        places = [
            place
            for place, axis in enumerate(self.axes)
            if not axis.is_leading and self.graph.chance(0.5)
        ]
        table = self.graph.indices([self.axes[place] for place in places], low, high)
        if self.graph.chance(0.2) and high > low:
            text = f'map "{table.pattern}" (max({low}, min({table} + 1, {high - 1})))'
            table = self.graph.moved(table, text, table.axes)
        if may_exclude and self.graph.chance(0.2):
            kept = Scope(self.graph, table.axes).boolean(0)
            text = f'mask "{table.pattern}" {table} where ({kept})'
            table = self.graph.moved(table, text, table.axes)
        return f"{table}[{', '.join(LETTERS[place] for place in places)}]"
