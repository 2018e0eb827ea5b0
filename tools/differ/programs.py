"""Random C# programs. Every loop is counted and calls go one way, so they end.

A program is one hot loop and up to three methods that it calls. All have the same variables in scope: a local
of each type, the byref `r`, the structs `p`, `q` and `s`, the object `n`, `span`, and program.cs.in's statics.
"""

from pathlib import Path
from string import Template

from expressions import COMMON, FLOATS, NUMBERS, SMALL, WIDTHS, Expressions

HERE = Path(__file__).resolve().parent
TURNS = 12000
MASKS = "int m = rare ? 15 : 7, z = rare ? 0 : 1, w = rare ? -1 : 7;"

# What happens once, to prove a profile wrong.
CHANGES = [
    "b = new Late();",
    "b = new Later();",
    "shape = b;",
    "shape = new Later();",
    "f = b.Step;",
    "f = shape.Area;",
    "f = x => x * g;",
    "f += Id;",
    "boxed = 2L;",
    "boxed = null;",
    "objects = new Node[8];",
    "GC.Collect(0);",
]

# Copies of structs, references and byrefs. `#` stands for an index.
MOVES = [
    *["gs = s;", "s = Opaque(s);", "s = Id(gs);", "s = (Large)Opaque<object>(s);", "s.M = Opaque(gs.M);"],
    *["s.P = p;", "p = n.P;", "n.P = s.P;", "p = (Pair)(object)s.P;", "p = default;"],
    *["p = new Pair { A = p.B, B = (short)p.A };", "n = new Node { V = vint, P = p, Next = gn.Next };"],
    *["q = Opaque(q);", "q = b.Echo(gq);", "gq = q;", "records[#] = q;", "q = records[#];", "q = (Record)(object)q;"],
    *["gn = n;", "n = gn;", "s.M.N = n;", "objects[#] = z == 0 ? boxed : n;"],
    *["Swap(ref s, ref gs);", "Swap(ref p, ref s.P);", "Swap(ref n, ref gn);", "Swap(ref r, ref p.A);"],
    *["r = ref arr[#];", "r = ref n.V;", "r = ref g;", "r = ref gs.P.A;"],
    *["span.Slice(#).Fill(vint);", "span.Slice(#).CopyTo(arr);", "Array.Copy(arr, 0, arr, #, 1);"],
]

# Loops that are long enough to be vectorized or to lose their checks. On rare turns they run past an end.
SWEEP_HEADS = [
    "k = 0; k < 56 + 2 * m; k++",
    "k = i & 3; k <= 64 + m; k++",
    "k = 7 - m; k < 70; k++",
    "k = 64 + m; k >= 0; k--",
    "k = 70; k > 7 - m; k--",
    "k = 0; k < view.Length; k++",
]
SWEPT = ["many[k]", "many[k + 1]", "many[k + shift]", "more[k]", "view[k]", "halves[k]", "halves[k + 2]"]
# `$` stands for an operand, and `@` for a comparison.
SWEEP_STEPS = [
    *["total += $;", "total ^= $;", "total |= $ & 0x1111;", "wide += $;", "total += @ ? 1 : 0;"],
    *["if (@) total++;", "if (@) wide++;", "total = Math.Min(total, $);", "total = Math.Max($, total);"],
    *["many[k] = $;", "more[k + 1] += $;", "view[k] = Math.Max($, shift);", "if (@) many[k] ^= i;"],
]


def as_long(kind: str, value: str) -> str:
    return f"Bits({value})" if kind in FLOATS else f"(long)({value})"


def mix(parts: list[str]) -> str:
    return " + ".join(f"{2 * at + 1} * {part}" for at, part in enumerate(parts))


class Program(Expressions):
    """In each method, `jumps` lists the statements that may leave the place being written."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.sites = 1
        self.callees = 0

    def site(self) -> int:
        self.sites += 1
        return self.sites

    def check(self, value: str) -> str:
        return f"Check({self.site()}, {value});"

    def block(self, depth: int, jumps: list[str], most: int = 3) -> str:
        statements = [self.statement(depth, jumps) for _ in range(self.random.randint(1, most))]
        return "\n".join(["{", *statements, "}"])

    def statement(self, depth: int, jumps: list[str]) -> str:
        if not depth:
            return self.simple(jumps)
        depth -= 1
        # A call in an inner loop would multiply the running time.
        may_call = self.callees > 0 and len(self.counters) == 1
        return self.weighted(
            (1, lambda: f"if {self.condition(1)} {self.block(depth, jumps)} else {self.block(depth, jumps)}"),
            (1, lambda: f"if (i {self.pick('==', '>')} {self.turn()}) {self.block(depth, jumps)}"),
            (1, lambda: self.loop(depth, jumps)),
            (2, lambda: self.protected(depth, jumps)),
            (1, lambda: self.switch(depth, jumps)),
            (int(may_call), self.call),
            (int(len(self.counters) == 1), self.sweep),
            (5, lambda: self.simple(jumps)),
        )

    def simple(self, jumps: list[str]) -> str:
        kind = self.pick(*COMMON)
        value = self.value(kind, self.random.randint(1, 2))
        return self.weighted(
            (7, lambda: f"{self.place(kind)} {self.pick('=', '+=', '-=')} {value};"),
            (3, lambda: self.pick(*MOVES).replace("#", self.index())),
            (1, lambda: self.check(as_long(kind, value))),
            (1, self.vector_assignment),
            (int(bool(jumps)), lambda: f"if {self.condition(0)} {self.pick(*jumps)}"),
            (1, lambda: f"if (rare && {self.condition(0)}) throw new Fault();"),
        )

    def vector_assignment(self) -> str:
        bits = self.random.choice(WIDTHS)
        return f"{self.pick('x', 'x', 'g')}{bits} = {self.vector(bits, 2)};"

    def loop(self, depth: int, jumps: list[str]) -> str:
        site = self.site()
        k = f"k{site}"
        head = self.pick("K = 0; K < 3; K++", "K = i & 3; K >= 0; K--", "K = 6; K <= m; K++")
        head = self.pick(head, head, "K = i & 7; K < arr.Length; K += 3").replace("K", k)
        self.counters.append(k)
        body = self.block(depth, [*jumps, "break;", "continue;", f"goto after{site};"], 2)
        self.counters.pop()
        return f"for (int {head}) {{ vint += {self.pick('arr', 'span', 'bytes')}[{k}]; {body} }} after{site}:;"

    def sweep(self) -> str:
        def operand() -> str:
            a, b = self.pick(*SWEPT), self.pick(*SWEPT, "k", "shift", "i")
            return self.pick(a, f"({a} {self.pick(*'+-*&^')} {b})", f"({self.pick(*SMALL)}){a}", f"({a} >> 3)")

        def step() -> str:
            cast, relation = self.pick("", "", "(uint)"), self.pick("<", "<=", ">", ">=", "==", "!=")
            comparison = f"{cast}{operand()} {relation} {cast}{operand()}"
            return self.pick(*SWEEP_STEPS).replace("$", operand()).replace("@", comparison)

        view = f"{self.pick('many', 'more')}.AsSpan({self.pick('0', '1', 'i & 7')}, 72)"
        steps = " ".join(step() for _ in range(self.random.randint(1, 2)))
        name, alone = f"Sweep{self.site()}", self.pick("", *3 * ["[MethodImpl(MethodImplOptions.NoInlining)]"])
        return (
            f"(vint, vlong) = {name}(i, m, g & 7, vint, vlong);\n"
            f"{alone} static (int, long) {name}(int i, int m, int shift, int total, long wide) {{ var view = {view};\n"
            f"for (int {self.pick(*SWEEP_HEADS)}) {{ {steps} }} return (total, wide); }}"
        )

    def switch(self, depth: int, jumps: list[str]) -> str:
        cases = "".join(f"case {case}: {self.block(depth, jumps, 2)} break;\n" for case in range(4))
        return f"switch ({self.pick(self.index(), 'i / 3000', 'bytes[i & 7] & 3')}) {{\n{cases}}}"

    def protected(self, depth: int, jumps: list[str]) -> str:
        text = f"try {self.block(depth, jumps)}"
        handlers = self.pick("catch", "catch", "finally", "catch finally")
        if "catch" in handlers:
            e = f"e{self.site()}"
            kind = self.pick("Exception", "Exception", "Fault", "ArithmeticException", "IndexOutOfRangeException")
            when = self.pick("", f"when (Note({self.site()}, vint++))", f"when {self.condition(1)}")
            body = f"{self.check(f'Kind({e})')} {self.block(depth, jumps)} {self.pick('', '', 'throw;')}"
            text += f" catch ({kind} {e}) {when} {{ {body} }}"
        if "finally" in handlers:
            text += f" finally {self.block(0, [], 2)}"
        return text

    def call(self) -> str:
        alias = self.pick("r", "g", "vint", "p.A", "s.P.A", "n.V", "arr[i & 7]")
        callee = self.random.randrange(self.callees)
        return f"vlong += M{callee}(i, rare, ref {alias}, {self.pick('s', 'gs')}, p, q, n, span);"

    def variables(self) -> str:
        vectors = "".join(f" var x{bits} = g{bits};" for bits in WIDTHS)
        return " ".join(f"{kind} v{kind} = {self.pick(self.constant(kind), f'({kind})r')};" for kind in NUMBERS) + vectors

    def summary(self) -> str:
        numbers = [as_long(kind, f"v{kind}") for kind in NUMBERS]
        return mix([*numbers, "Hash(s)", "Digest(q)", "p.A", "p.B", "n.V", "n.W", "r"])

    def callee(self) -> str:
        inline = self.pick("", "[MethodImpl(MethodImplOptions.AggressiveInlining)] ")
        large, copy = self.random.choice([("Large s", ""), ("in Large given", "Large s = given;")])
        parameters = f"int i, bool rare, ref int r, {large}, Pair p, Record q, Node n, Span<int> span"
        body = [copy, MASKS, self.variables(), self.block(2, ["return vlong;"]), f"return {self.summary()};"]
        self.callees += 1
        return "\n".join([f"{inline}static long M{self.callees - 1}({parameters}) {{", *body, "}"])

    def text(self, seed: int) -> str:
        callees = [self.callee() for _ in range(self.random.randint(1, 3))]
        changes = [f"if (i == {self.turn()}) {change}" for change in self.random.sample(CHANGES, 4)]
        return Template((HERE / "program.cs.in").read_text()).substitute(
            seed=seed,
            turns=TURNS,
            masks=MASKS,
            fields=" ".join(f"public {kind} F{at};" for at, kind in enumerate(self.fields)),
            digest=mix([as_long(kind, f"q.F{at}") for at, kind in enumerate(self.fields)]),
            escape_turn=self.turn(),
            callees="\n".join(callees),
            span=self.pick("stackalloc int[8]", "stackalloc int[Opaque(8)]", "arr", "new int[10].AsSpan(2)"),
            variables=self.variables(),
            first_rare=self.pick("0", "3000", "9000"),
            changes="\n".join(changes),
            body=f"{self.block(3, ['continue;'], 4)}\n{self.call()}",
            period=self.pick("1", "16", "1000"),
            summary=self.summary(),
        )


def batch(seeds: list[int]) -> str:
    """One source file. Its entry point runs the seeds that are its arguments, or else all."""
    runs = [f"Run(wanted, {seed}, P{seed}.P.Go);" for seed in seeds]
    entry = ["static class Entry { static void Main(string[] wanted) {", *runs, "}}\n"]
    return "\n".join([(HERE / "shared.cs").read_text(), *(Program(seed).text(seed) for seed in seeds), *entry])
