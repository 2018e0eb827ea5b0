//! Seeded random functions, shaped as the importer shapes them, must do the same after optimization.

use claret_ir::{Function, parse, verify};

use super::{apply, interpreter};

const LOCALS: usize = 4;
const INTERESTING: [i64; 16] = [0, 0, 1, 1, 2, 3, 4, 7, 8, 10, 31, 255, -1, -2, i32::MAX as i64, i32::MIN as i64];
const CONDITIONS: [&str; 10] = ["eq", "ne", "lt", "le", "gt", "ge", "lt_un", "le_un", "gt_un", "ge_un"];

struct Generator {
    state: u64,
    text: String,
    names: usize,
    handler: Option<String>,
    /// Blocks that a `goto` may lead to.
    labels: Vec<String>,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn line(&mut self, line: String) {
        self.text += &line;
        self.text.push('\n');
    }

    fn define(&mut self, ty: &str, operation: String) -> String {
        let name = self.name();
        self.line(format!("{name}: {ty} = {operation}"));
        name
    }

    fn int(&mut self, value: i64) -> String {
        self.define("i32", format!("const {value}"))
    }

    /// Precedes an instruction that may throw.
    fn protect(&mut self) {
        if let Some(handler) = self.handler.clone() {
            let body = self.name();
            self.line(format!("protect {body}, {handler}\n{body}:"));
        }
    }

    fn check(&mut self, check: String) {
        self.protect();
        self.line(check);
    }

    fn local(&mut self) -> String {
        format!("p{}", self.below(LOCALS))
    }

    /// The address of 16 bytes.
    fn area(&mut self) -> String {
        match self.below(6) {
            0 | 1 => self.pick(&["pa", "pb"]).into(),
            2 => "statics".into(),
            3 => self.define("byref", "load.byref pointer".into()),
            _ => {
                let object = self.define("ref", "load.ref object".into());
                self.check(format!("null_check {object}"));
                self.define("byref", format!("add {object}, eight"))
            }
        }
    }

    fn field(&mut self) -> (&'static str, String) {
        let (mem, size) =
            self.pick(&[("i32", 4), ("i32", 4), ("f32", 4), ("u8", 1), ("i8", 1), ("i16", 2), ("i64", 8)]);
        (mem, format!("{}+{}", self.area(), self.below(16 / size) * size))
    }

    fn length(&mut self) -> (String, String) {
        let array = self.define("ref", "load.ref array".into());
        self.check(format!("null_check {array}"));
        (self.define("i32", format!("load.i32.length {array}+8")), array)
    }

    fn element(&mut self) -> String {
        let local = self.local();
        let mut index = self.define("i32", format!("load.i32 {local}"));
        if self.below(3) == 0 {
            let (op, by) = (self.pick(&["add", "sub", "and", "shr"]), self.below(3) as i64);
            let by = self.int(by);
            index = self.define("i32", format!("{op} {index}, {by}"));
        }
        let (length, array) = self.length();
        self.check(format!("bounds_check {index}, {length}"));
        let wide = self.define("i64", format!("zero_extend {index}"));
        let scaled = self.define("i64", format!("mul {wide}, four"));
        self.define("byref", format!("add {array}, {scaled}")) + "+16"
    }

    fn condition(&mut self, depth: usize) -> String {
        let (cond, mut a, mut b) = (self.pick(&CONDITIONS), self.expression(depth), self.expression(depth));
        if self.below(5) == 0 {
            [a, b] = [a, b].map(|narrow| {
                let extend = self.pick(&["sign_extend", "zero_extend"]);
                self.define("i64", format!("{extend} {narrow}"))
            });
        }
        self.define("i32", format!("{cond} {a}, {b}"))
    }

    fn expression(&mut self, depth: usize) -> String {
        let operation = match self.below(if depth == 0 { 7 } else { 20 }) {
            0..4 => format!("load.i32 {}", self.local()),
            4..7 => format!("const {}", self.pick(&INTERESTING)),
            7 => return self.length().0,
            8 => format!("load.i32 {}", self.element()),
            9 | 10 => match self.field() {
                ("i64", address) => format!("truncate {}", self.define("i64", format!("load.i64 {address}"))),
                ("f32", address) => format!("bitcast {}", self.define("f32", format!("load.f32 {address}"))),
                (mem, address) => format!("load.{mem} {address}"),
            },
            11 => return self.condition(depth - 1),
            12 => format!(
                "{} {}",
                self.pick(&["neg", "not", "narrow_i8", "narrow_u8", "narrow_u16"]),
                self.expression(depth - 1)
            ),
            13 => {
                let (a, b) = (self.expression(depth - 1), self.expression(depth - 1));
                self.protect();
                format!("{} {a}, {b}", self.pick(&["add_ovf", "sub_ovf", "mul_ovf"]))
            }
            14 => {
                let (a, b, zero) = (self.expression(depth - 1), self.expression(depth - 1), self.int(0));
                let refused = self.define("i32", format!("le {b}, {zero}"));
                self.check(format!("throw_if ThrowDivideByZero, {refused}"));
                format!("{} {a}, {b}", self.pick(&["div", "rem", "div_un", "rem_un"]))
            }
            15 => {
                let (condition, a, b) = (self.condition(depth - 1), self.expression(0), self.expression(0));
                let [arm, join, value] = [(); 3].map(|()| self.name());
                self.line(format!("branch {condition}, {arm}, {join}({b})\n{arm}:"));
                let a = if self.below(2) == 0 { a } else { self.define("i32", format!("sub {a}, {b}")) };
                self.line(format!("jump {join}({a})\n{join}({value}: i32):"));
                return value;
            }
            _ => {
                let op = self.pick(&["add", "add", "sub", "mul", "and", "or", "xor", "shl", "shr", "shr_un"]);
                format!("{op} {}, {}", self.expression(depth - 1), self.expression(depth - 1))
            }
        };
        self.define("i32", operation)
    }

    /// Goes to `target` while there is fuel, which ends every cycle.
    fn spend_fuel(&mut self, target: &str) {
        let fuel = self.define("i32", "load.i32 fuel".into());
        let left = self.define("i32", format!("sub {fuel}, one"));
        self.line(format!("store.i32 fuel, {left}\nbranch {left}, {target}, end"));
    }

    fn counted_loop(&mut self, depth: usize) {
        let [counter, test, body, exit] = [self.local(), self.name(), self.name(), self.name()];
        let ascends = self.below(3) != 0;
        let bound = |this: &mut Self, is_upper: bool| match this.below(6) {
            0 => this.expression(1),
            1 | 2 if is_upper => {
                let length = this.length().0;
                this.define("i32", format!("sub {length}, one"))
            }
            3 if is_upper => this.int(3),
            _ if is_upper => this.length().0,
            choice => this.int(i64::from(choice == 1)),
        };
        let start = bound(self, !ascends);
        self.line(format!("store.i32 {counter}, {start}\njump {test}\n{test} lopsided:"));
        let (limit, index) = (bound(self, ascends), self.define("i32", format!("load.i32 {counter}")));
        let cond = self.pick(if ascends { &["lt", "lt", "le", "lt_un"] } else { &["ge", "ge", "gt", "ne"] });
        let stays = self.define("i32", format!("{cond} {index}, {limit}"));
        self.line(format!("branch {stays}, {body}, {exit}\n{body}:"));
        self.statements(depth);
        let (index, step) = (self.define("i32", format!("load.i32 {counter}")), self.pick(&[1, 1, 1, 2, i32::MAX]));
        let step = self.int(if ascends { step } else { -step }.into());
        let next = self.define("i32", format!("add {index}, {step}"));
        self.line(format!("store.i32 {counter}, {next}"));
        self.spend_fuel(&test);
        self.line(format!("{exit}:"));
    }

    fn statements(&mut self, depth: usize) {
        for _ in 0..1 + self.below(3) {
            let kind = self.below(if depth == 0 { 12 } else { 22 });
            if kind < 12 { self.simple(kind) } else { self.compound(kind - 12, depth - 1) }
        }
    }

    fn simple(&mut self, kind: usize) {
        let line = match kind {
            0..3 => format!("store.i32 {}, {}", self.local(), self.expression(2)),
            3..6 => format!("store.i32 {1}, {0}", self.expression(1), self.element()),
            6 | 7 => match (self.expression(1), self.field()) {
                (value, ("i64", address)) => {
                    format!("store.i64 {address}, {}", self.define("i64", format!("sign_extend {value}")))
                }
                (value, ("f32", address)) => {
                    format!("store.f32 {address}, {}", self.define("f32", format!("bitcast {value}")))
                }
                (value, (mem, address)) => format!("store.{mem} {address}, {value}"),
            },
            8 if self.below(2) == 0 => format!("zero {}, {}", self.pick(&[4, 8, 16]), self.area()),
            8 => format!("copy {}, {}, {}", self.pick(&[4, 8, 16]), self.area(), self.area()),
            9 if self.below(2) == 0 => format!("store.byref pointer, {}", self.area()),
            9 if self.below(6) == 0 => format!("store.ref {}, null", self.pick(&["object", "array"])),
            9 => {
                self.protect();
                format!("store.ref.checked object, {}", self.define("ref", "new 32, ty".into()))
            }
            _ => {
                let argument = self.expression(2);
                self.protect();
                format!("call @observe({argument})")
            }
        };
        self.line(line);
    }

    fn compound(&mut self, kind: usize, depth: usize) {
        let [first, second, join] = [(); 3].map(|()| self.name());
        let outer = self.handler.clone();
        let mut landing = "";
        match kind {
            0..3 => return self.counted_loop(depth),
            3..6 => {
                let condition = if kind == 3 { self.expression(1) } else { self.condition(1) };
                self.line(format!("branch {condition}, {first}, {second}"));
            }
            6 => {
                let index = self.expression(1);
                self.line(format!("switch {index}, {first}, {join}, {first}, {second}"));
            }
            7 | 8 => {
                (self.handler, landing) = (Some(second.clone()), "\nlanding");
                self.line(format!("jump {first}"));
            }
            _ => {
                let (condition, label) = (self.condition(0), self.below(self.labels.len()));
                self.line(format!("branch {condition}, {first}, {join}\n{first}:"));
                self.spend_fuel(&self.labels[label].clone());
                return self.line(format!("{join}:"));
            }
        }
        self.line(format!("{first}:"));
        self.statements(depth);
        self.handler = outer;
        self.line(format!("jump {join}\n{second}:{landing}"));
        if self.below(2) == 0 {
            self.statements(depth);
        }
        self.line(format!("jump {join}\n{join}:"));
        self.labels.push(join);
    }
}

fn generate(seed: u64) -> String {
    let mut g = Generator {
        state: seed,
        text: "function -> i32, i32\n".into(),
        names: 0,
        handler: None,
        labels: vec!["end".into()],
    };
    let slots = [("p0", 4), ("p1", 4), ("p2", 4), ("p3", 4), ("pa", 16), ("pb", 16)];
    let slots = slots.into_iter().chain([("fuel", 4), ("pointer", 8), ("object", 8), ("array", 8)]);
    g.line("entry(x: i32, y: i32, count: i64):".into());
    for (name, size) in slots {
        g.line(format!("slot s{name}: size {size}, align 8\n{name}: i64 = address s{name}"));
    }
    g.text += "one: i32 = const 1\nfour: i64 = const 4\neight: i64 = const 8\nnull: i64 = const 0\nfull: i32 = const 40
        ty: i64 = symbol @T\nstatics: i64 = statics @T\no: ref = new 32, ty\nv: ref = new_vector 4, ty, count
        store.i32 p0, x\nstore.i32 p1, y\nstore.i32 fuel, full\nstore.i64 pointer, pa\nstore.ref object, o
        store.ref array, v\n";
    g.statements(3);
    g.statements(2);
    g.text + "jump end\nend:\nr0: i32 = load.i32 p0\nr2: i32 = load.i32 p2\nreturn r0, r2"
}

fn optimized(f: &Function) -> Function {
    let mut copy = f.clone();
    apply("optimize", &mut copy);
    verify(&copy).unwrap();
    copy
}

/// `CLARET_RANDOM_FUNCTIONS` asks for a longer run.
#[test]
fn random_functions_do_the_same_when_optimized() {
    let count = std::env::var("CLARET_RANDOM_FUNCTIONS").map_or(500, |count| count.parse().unwrap());
    for seed in 0..count {
        let (mut before, symbols) = parse(&generate(seed)).unwrap();
        before.blocks.iter_mut().for_each(|block| {
            block.balance = if seed % 2 == 0 { claret_ir::Balance::Even } else { Default::default() }
        });
        verify(&before).unwrap();
        let after = optimized(&before);
        let name = |symbol: claret_ir::Symbol| symbols[symbol.index()].clone();
        for args in [[0, 1, 5], [2, 0, 3], [1, 1, 0], [-1, 3, 8], [4, i32::MAX.into(), 11], [i32::MIN.into(), 2, 1]] {
            let (expected, actual) = (interpreter::run(&before, &args), interpreter::run(&after, &args));
            assert_eq!(actual, expected, "seed {seed}, {args:?}\n{}\n{}", before.display(&name), after.display(&name));
        }
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    let near = |centres: &[i64]| {
        centres.iter().flat_map(|centre| (-2..=2).map(|by| centre.wrapping_add(by))).collect::<Vec<_>>()
    };
    let large = near(&[641, 1000, 1 << 20, 1_000_000_007, 1 << 31, 1 << 32, 10i64.pow(18), i64::MAX, i64::MAX / 3]);
    for (ty, spare) in [("i32", 32), ("i64", 0)] {
        let wrap = |bits: i64| bits << spare >> spare;
        for divisor in (-20..30).chain(large.iter().copied()).map(wrap).filter(|divisor| !(-1..=0).contains(divisor)) {
            let top = u64::MAX >> spare;
            let last_multiples = [top, top / 2].map(|top| (top - top % (divisor as u64 & u64::MAX >> spare)) as i64);
            let dividends = near(&[0, divisor, divisor.wrapping_mul(-7), last_multiples[0], last_multiples[1]]);
            for op in ["div", "rem", "div_un", "rem_un"] {
                let text =
                    format!("function -> {ty}\nb0(x: {ty}):\nd: {ty} = const {divisor}\nr: {ty} = {op} x, d\nreturn r");
                let before = parse(&text).unwrap().0;
                let after = optimized(&before);
                let shown = after.display(&|_| String::new()).to_string();
                assert!(!shown.contains("div") && !shown.contains("rem"), "{shown}");
                for x in dividends.iter().chain(&large).map(|&x| wrap(x)) {
                    let [expected, actual] = [&before, &after].map(|f| interpreter::run(f, &[x]).result);
                    assert_eq!(actual, expected, "{x} {op}.{ty} {divisor}");
                }
            }
        }
    }
}

/// The passes must neither overflow the stack nor take quadratic time.
#[test]
fn twenty_thousand_blocks_are_optimized() {
    let mut text =
        String::from("function -> i32\nslot s: size 4, align 4\nentry(x: i32):\np: i64 = address s\njump b0\n");
    for n in 0..10_000 {
        text += &format!(
            "b{n}:\nk{n}: i32 = const {n}\nold{n}: i32 = load.i32 p\nnew{n}: i32 = xor old{n}, x\nstore.i32 p, new{n}
             c{n}: i32 = eq x, k{n}\nbranch c{n}, exit{n}, b{}\nexit{n}:\ncall @observe(k{n})\njump b10000\n",
            n + 1
        );
    }
    let before = parse(&(text + "b10000:\nr: i32 = load.i32 p\nreturn r")).unwrap().0;
    assert_eq!(interpreter::run(&optimized(&before), &[9000]), interpreter::run(&before, &[9000]));
}
