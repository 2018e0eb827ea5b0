"""Random C# expressions.

Exceptions are slow, so expressions throw only on the turns that a program calls `rare`. Three masks see to that:

    m   7, or 15 when rare     keeps an index in range
    z   1, or 0 when rare      keeps a divisor from zero and a reference from null
    w   7, or -1 when rare     keeps checked arithmetic from overflowing
"""

from collections.abc import Callable
from random import Random

SMALL = ["sbyte", "byte", "short", "ushort"]
INTEGERS = [*SMALL, "int", "uint", "long", "ulong"]
FLOATS = ["float", "double"]
NUMBERS = [*INTEGERS, *FLOATS]
# Weighted as in real code.
COMMON = [*NUMBERS, "int", "int", "long"]

EDGES = [0, 1, -1, 2, 3, 7, 10, 31, 32, 63, 64, 127, 128, 255, -128, 32767, 65535]
EDGES += [2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63)]
REALS = ["0.0", "-0.0", "1.0", "-1.5", "0.1", "3e9", "1e19", "-1e30", "double.NaN", "double.PositiveInfinity"]

# What can be assigned, beside the local `vTYPE`. Many of these alias each other. `#` stands for an index.
PLACES = {
    "sbyte": ["s.S"],
    "byte": ["s.M.B", "bytes[#]"],
    "short": ["p.B", "s.P.B", "grid[i & 1, #]"],
    "int": ["r", "g", "p.A", "s.P.A", "n.V", "gn.V", "s.M.N.V", "n.P.A", "arr[#]", "span[#]"],
    "long": ["gl", "s.L", "gs.L", "n.W", "jag[i & 1][#]"],
    "ulong": ["s.U"],
    "float": ["s.F"],
    "double": ["s.M.D", "gs.M.D"],
}

# Calls and casts whose targets change as the program runs. `$` stands for an `int`.
CALLS = [
    "b.Step($)",
    "b.Echo<int>($)",
    "shape.Area($)",
    "f($)",
    "MayEscape($, i)",
    "Measure(b, $)",
    "Measure(new Flat { K = i }, $)",
    "((IShape)new Flat { K = i }).Area($)",
    "Fixed + $",
    "(b is Late ? $ : 2)",
    "(shape as Base)?.K ?? $",
    "(boxed is int ? (int)boxed : $)",
    "(z == 0 ? (int)boxed : $)",
    "(z == 0 ? n.Next : n).V + $",
    "(i > 9100 ? Precise.R + Precise.S++ : $)",
    "Total(span.Slice($ & m))",
    '"claret!!"[$ & m]',
]
WIDTHS = (128, 256, 512)


class Expressions:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        # The counters of the loops around the expression.
        self.counters = ["i"]
        # The types of the fields of this program's struct `Record`, which decide how it is passed.
        self.fields = [self.pick(*COMMON) for _ in range(self.random.randint(1, 8))]

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def weighted(self, *choices: tuple[int, Callable[[], str]]) -> str:
        """Makes one of the choices. Those of weight 0 are ruled out."""
        weights, makers = zip(*choices, strict=True)
        maker: Callable[[], str] = self.random.choices(makers, weights)[0]
        return maker()

    def turn(self) -> int:
        """A turn of the main loop by which it may be hot."""
        return self.random.randrange(500, 11500)

    def constant(self, kind: str) -> str:
        """Hidden from the C# compiler, so that it is the runtime that folds."""
        if kind in FLOATS:
            return f"Id(({kind})({self.pick(*REALS)}))"
        value = self.random.choice([*EDGES, self.random.getrandbits(12), self.random.getrandbits(63)])
        return f"Id(unchecked(({kind})({value}L)))"

    def index(self) -> str:
        base = self.pick("vint", "g", "p.A", *self.counters)
        return f"({base} + {self.random.randrange(4)}) & {self.pick('7', '7', 'm')}"

    def place(self, kind: str) -> str:
        records = ["q", "q", "gq", "records[#]"]
        fields = [f"{self.pick(*records)}.F{at}" for at, field in enumerate(self.fields) if field == kind]
        places = PLACES.get(kind, []) + fields
        if not places or self.random.random() < 0.45:
            return f"v{kind}"
        return self.pick(*places).replace("#", self.index())

    def condition(self, depth: int) -> str:
        if depth and self.random.random() < 0.25:
            return f"({self.condition(depth - 1)} {self.pick('&&', '||', '^')} !{self.condition(depth - 1)})"
        kind = self.pick(*COMMON)
        return f"({self.value(kind, depth)} {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.value(kind, 0)})"

    def value(self, kind: str, depth: int) -> str:
        if depth:
            return f"({kind})({self.operation(kind, depth - 1)})"
        return self.weighted(
            (4, lambda: self.constant(kind)),
            (3, lambda: f"({kind}){self.pick(*self.counters)}"),
            (13, lambda: self.place(kind)),
        )

    def operation(self, kind: str, depth: int) -> str:
        left, right = self.value(kind, depth), self.value(kind, self.random.randint(0, depth))
        real = int(kind in FLOATS)
        whole = 1 - real
        return self.weighted(
            (2, lambda: self.converted(kind, depth)),
            (1, lambda: f"{self.condition(depth)} ? {left} : {right}"),
            (1, lambda: f"{left} + (i > {self.turn()} ? {right} : {self.value(kind, 0)})"),
            (1, lambda: self.detour(kind, left, right)),
            (2, lambda: self.pick(*CALLS).replace("$", self.value("int", depth))),
            (real, lambda: f"Math.{self.pick('Abs', 'Floor', 'Ceiling', 'Round', 'Sqrt')}({left})"),
            (8 * real, lambda: f"{left} {self.pick(*'++--**//%')} {right}"),
            (whole, lambda: self.shift(left)),
            (whole, lambda: self.division(kind, left, right)),
            (whole, lambda: self.checked(kind, left, right)),
            (whole, lambda: f"~{left}"),
            (whole * int(self.random.random() < 0.5), lambda: self.of_vector(depth)),
            (5 * whole, lambda: f"{left} {self.pick(*'++--*&|^')} {right}"),
        )

    def vector(self, bits: int, depth: int) -> str:
        """Of `int` lanes."""
        name = f"Vector{bits}"
        if not depth:
            return self.pick(f"x{bits}", f"x{bits}", f"g{bits}", f"{name}.Create({self.value('int', 0)})")
        a, b = self.vector(bits, depth - 1), self.vector(bits, self.random.randint(0, depth - 1))
        lanes = self.pick("Byte", "SByte", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64")
        x, y = f"{a}.As{lanes}()", f"{b}.As{lanes}()"
        relation = self.pick("Equals", "LessThan", "GreaterThanOrEqual")
        halves = f"{name}.Create({a}.GetUpper(), {b}.GetLower())"
        return self.pick(
            f"({x} {self.pick(*'+-*&|^')} {y}).AsInt32()",
            f"({x} {self.pick('<<', '>>', '>>>')} {self.value('int', 0)}).AsInt32()",
            f"{name}.{self.pick('Min', 'Max', 'AndNot')}({x}, {y}).AsInt32()",
            f"{name}.ConditionalSelect({name}.{relation}({x}, {y}).AsInt32(), {self.vector(bits, 0)}, {b})",
            f"{name}.ConvertToInt32({name}.ConvertToSingle({a}) * 0.75f)",
            f"{name}.Narrow({name}.WidenUpper({a}), {name}.WidenLower({b}))",
            f"({a} + {name}<int>.Indices)",
            f"{a}.WithElement({self.random.randrange(bits // 32)}, {self.value('int', 0)})",
            f"Opaque({a})" if bits == WIDTHS[0] else halves,
            f"({self.condition(0)} ? {a} : {b})",
        )

    def of_vector(self, depth: int) -> str:
        bits = self.random.choice(WIDTHS)
        a, b = self.vector(bits, depth), self.vector(bits, 0)
        return self.pick(
            f"Vector{bits}.Sum({a})",
            f"{a}.GetElement({self.random.randrange(bits // 32)})",
            f"(long){a}.As{self.pick('Byte', 'Int16', 'Single')}().ExtractMostSignificantBits()",
            f"{a} == {b} ? 1 : 2",
            f"Vector{bits}.{self.pick('EqualsAny', 'LessThanAll', 'GreaterThanAny')}({a}, {b}) ? 3 : 4",
        )

    def converted(self, kind: str, depth: int) -> str:
        source = self.pick(*COMMON)
        # A float that does not fit a small integer has no specified value.
        return ("(int)" if source in FLOATS and kind in SMALL else "") + self.value(source, depth)

    def detour(self, kind: str, left: str, right: str) -> str:
        """Ways of passing a value on that an optimizer may see through, and side effects amid an expression."""
        return self.pick(
            f"Opaque({left})",
            f"Guarded({left}, ref g, z)",
            f"({kind})(object){left}",
            f"new Cell<{kind}> {{ V = {left} }}.V",
            f"new[] {{ {left}, {right} }}[i & 1]",
            f"({left}, {right}).Item2",
            f"(({kind}?){left}).Value",
            f"Math.{self.pick('Min', 'Max')}({left}, {right})",
            f"{left} + (v{kind} = {right})",
            f"v{kind}++ - {left}",
        )

    def shift(self, left: str) -> str:
        count = self.pick(self.value("int", 0), str(self.random.randrange(70)))
        return f"{left} {self.pick('<<', '>>', '>>>')} {count}"

    def division(self, kind: str, left: str, right: str) -> str:
        variable = f"({kind})({right} & ({kind})(w | 64) | ({kind})z)"
        divisor = self.pick(variable, self.pick("1", "2", "3", "7", "8", "10", "641"))
        return f"{left} {self.pick('/', '%')} {divisor}"

    def checked(self, kind: str, left: str, right: str) -> str:
        first, second = (f"unchecked(({kind})({operand} & ({kind})w))" for operand in (left, right))
        return self.pick(
            f"checked(({kind})({first} {self.pick('+', '*')} {second}))",
            f"checked(({kind})(unchecked(({kind})({first} | ({kind})(z * 8))) - {second}))",
            f"checked(({self.pick(*INTEGERS)}){first})",
        )
