//! Compiles IR text and runs it against a thread context and helpers of the tests' own.

#[cfg_attr(target_arch = "aarch64", path = "tests/arm64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "tests/x86.rs")]
mod routines;

use std::sync::atomic::Ordering;

use claret_abi::object::{CARD_DIRTY, CARD_SHIFT};
use claret_abi::reference_map::{self, Pointer, Pointer::*};
use claret_abi::{Auxiliary, Barrier, MethodTable, ThreadContext};
use claret_ir::{Folded, Function, Helper, Site};
use claret_isa::Processor;
use memmap2::{Mmap, MmapMut};

use routines::{count, frame_pointer, thunk, unwind};

use crate::{Code, CodeSite, Target};

pub fn parse(text: &str) -> Function {
    let (f, _) = claret_ir::parse(text).unwrap();
    claret_ir::verify(&f).unwrap();
    f
}

fn compile(text: &str) -> Code {
    crate::compile(&parse(text)).unwrap()
}

/// The host, and the least that there may be.
fn processors() -> [Processor; 2] {
    [Processor::current(), Processor::LEVELS[0].1]
}

struct Program(Mmap);

impl Program {
    /// Calls reach `resolve`'s addresses through jumps placed after the code.
    fn link(code: &Code, resolve: impl Fn(Target) -> usize) -> Program {
        let mut bytes = code.bytes.clone();
        for relocation in &code.relocations {
            routines::link(&mut bytes, relocation, resolve(relocation.target));
        }
        let mut memory = MmapMut::map_anon(bytes.len()).unwrap();
        memory.copy_from_slice(&bytes);
        Program(memory.make_exec().unwrap())
    }

    fn new(text: &str) -> Program {
        Program::link(&compile(text), |_| helper_result as *const () as usize)
    }

    fn address(&self) -> usize {
        self.0.as_ptr() as usize
    }

    fn run(&self, thread: &ThreadContext, a: usize, b: usize) -> usize {
        // SAFETY: the code was linked above, and each test passes it addresses of live memory.
        unsafe { routines::call(self.address(), thread, a, b) }
    }
}

const FROM_HELPER: usize = 0xCA11;

extern "C" fn helper_result() -> usize {
    FROM_HELPER
}

fn address<T>(value: &mut T) -> usize {
    std::ptr::from_mut(value) as usize
}

/// Runs one operation on operands that arrive as bits, and compares it with what folding gives.
fn agrees_with_folding(processor: Processor, op: &str, operands: &[&str], result: &str) {
    let bits = |value: f64| [value.to_bits() as i64, (value as f32).to_bits().into()];
    let floats = [0.5, -2.5, 3e9, -1e19, 1e19, f64::INFINITY, f64::NAN].into_iter().flat_map(bits);
    let samples: Vec<i64> =
        [0, 1, -1, 7, 33, 200, -40000, i32::MIN.into(), i64::MAX].into_iter().chain(floats).collect();
    let names = ["a", "b"][..operands.len()].join(", ");
    let mut text =
        String::from("function -> i64\nslot s: size 8, align 8\nb0(xa: i64, xb: i64):\np: i64 = address s\n");
    for (name, ty) in ["a", "b"].iter().zip(operands) {
        text += &format!("store.i64 p, x{name}\n{name}: {ty} = load.{ty} p\n");
    }
    text += &format!("r: {result} = {op} {names}\nzero 8, p\nstore.{result} p, r\nbits: i64 = load.i64 p\nreturn bits");
    let mut f = parse(&text);
    let program =
        Program::link(&crate::pipeline::compile(&f, processor).unwrap(), |_| helper_result as *const () as usize);
    let inst = f[f.blocks[0].insts[1 + 2 * operands.len()]].clone();
    for (a, b) in samples.iter().flat_map(|&a| samples.iter().map(move |&b| (a, b))) {
        for (&arg, (bits, &ty)) in inst.args.iter().zip([a, b].into_iter().zip(operands)) {
            f[arg].op = claret_ir::Op::Const(if ty == "i32" { (bits as i32).into() } else { bits });
        }
        let Some(Folded::Const(expected)) = claret_ir::fold(&f, inst.op, &inst.args, inst.ty) else { continue };
        let expected = if result.ends_with("32") { expected as u32 as usize } else { expected as usize };
        let actual = program.run(&ThreadContext::default(), a as usize, b as usize);
        let is_nan = |bits: usize| match result {
            "f32" => f32::from_bits(bits as u32).is_nan(),
            _ => result == "f64" && f64::from_bits(bits as u64).is_nan(),
        };
        assert!(actual == expected || is_nan(actual) && is_nan(expected), "{op} {operands:?} {a:#x} {b:#x}");
    }
}

#[test]
fn arithmetic_agrees_with_folding() {
    let each = |ops: &str, operands: &[&str], result| {
        for processor in processors() {
            ops.split(' ').for_each(|op| agrees_with_folding(processor, op, operands, result));
        }
    };
    for ty in ["i32", "i64", "f32", "f64"] {
        each("neg abs", &[ty], ty);
        each("add sub mul div", &[ty, ty], ty);
        each("eq ne lt le gt ge lt_un le_un gt_un ge_un", &[ty, ty], "i32");
    }
    for (ty, float) in [("i32", "f32"), ("i64", "f64")] {
        each("not leading_zeros trailing_zeros pop_count swap_bytes", &[ty], ty);
        each("rem div_un rem_un mul_high mul_high_un and or xor", &[ty, ty], ty);
        each("add_ovf sub_ovf mul_ovf add_ovf_un sub_ovf_un mul_ovf_un", &[ty, ty], ty);
        each("shl shr shr_un rotate_left rotate_right", &[ty, "i32"], ty);
        each("sqrt floor ceiling round_to_zero round_to_even", &[float], float);
        each("bitcast", &[ty], float);
        for float in ["f32", "f64"] {
            each("signed_to_float unsigned_to_float", &[ty], float);
            each("float_to_signed float_to_unsigned", &[float], ty);
        }
    }
    each("narrow_i8 narrow_u8 narrow_i16 narrow_u16", &["i32"], "i32");
    each("sign_extend zero_extend", &["i32"], "i64");
    each("truncate", &["i64"], "i32");
    each("float_to_float", &["f32"], "f64");
    each("float_to_float", &["f64"], "f32");
}

#[test]
fn switches_take_the_last_edge_for_other_indices() {
    for cases in ["out(a), out(b)", "out(a), out(b), out(c), out(c), out(c)"] {
        let program = Program::new(&format!(
            "function -> i64
             b0(x: i64, c: i64):
               i: i32 = truncate x
               a: i64 = const 10
               b: i64 = const 20
               switch i, {cases}, out(c)
             out(r: i64):
               return r"
        ));
        let results = [0, 1, 2, 9, usize::MAX].map(|index| program.run(&ThreadContext::default(), index, 30));
        assert_eq!(results, [10, 20, 30, 30, 30]);
    }
}

#[test]
fn a_null_check_keeps_its_site_whichever_instruction_performs_it() {
    let code = compile(
        "function -> i64
         b0(a: i64, b: i64, c: i64, d: i64):
           null_check a !1
           x: i64 = load.i64 a+8 !9
           y: i64 = add d, x !9
           null_check b !2
           null_check c !3
           far: i64 = load.i64 c+8000 !9
           null_check d !4
           old: i64 = load.i64 d+8 !9
           new: i64 = add old, y !9
           store.i64 d+8, new !9
           null_check far !5
           unused: i64 = load.i64 far !9
           return y",
    );
    assert_eq!(code.sites.iter().map(|site| site.site.0).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
    assert!(code.relocations.is_empty());
}

#[test]
fn a_failed_check_in_a_protected_block_reaches_its_handler() {
    for (check, passes) in [("bounds_check b, a", 43), ("r: i64 = sub_ovf_un a, b", 42)] {
        let code = compile(&format!(
            "function -> i64
             b0(a: i64, b: i64):
               protect body, handler(b)
             body:
               {check} !7
               return a
             handler(saved: i64):
               landing
               return saved"
        ));
        let [site] = code.sites[..] else { panic!("{:?}", code.sites) };
        assert_eq!(site.site, Site(7));
        let (program, thread) = (Program::link(&code, |_| unwind as *const () as usize), ThreadContext::default());
        thread.exception.set(program.address() + site.landing.unwrap().offset as usize);
        thread.unwind_token.set(site.landing.unwrap().frame_size as usize);
        assert_eq!([8, passes].map(|a| program.run(&thread, a, 42)), [42, passes]);
    }
}

#[test]
fn a_null_check_in_a_protected_block_faults_at_a_site_with_a_landing() {
    let code = compile("b0(a: i64):\nprotect body, handler\nbody:\nnull_check a !7\nreturn\nhandler:\nlanding\nreturn");
    assert!(matches!(code.sites[..], [CodeSite { site: Site(7), landing: Some(_), .. }]), "{:?}", code.sites);
}

#[test]
fn allocation_bumps_the_cursor_until_the_buffer_is_full() {
    let object = Program::new("function -> ref\nb0(ty: i64):\no: ref = new 24, ty\nreturn o");
    let vector = Program::new("function -> ref\nb0(ty: i64, n: i64):\no: ref = new_vector 2, ty, n\nreturn o");
    let (mut buffer, thread) = ([0usize; 8], ThreadContext::default());
    let start = address(&mut buffer);
    thread.buffer.cursor.set(start);
    thread.buffer.limit.set(start + 64);
    assert_eq!(vector.run(&thread, 0x77, usize::MAX), FROM_HELPER);
    assert_eq!(object.run(&thread, 0x55, 0), start + 8);
    assert_eq!(vector.run(&thread, 0x77, 5), start + 32);
    assert_eq!(object.run(&thread, 0x55, 0), FROM_HELPER);
    assert_eq!((buffer, thread.buffer.cursor.get()), ([0, 0x55, 0, 0, 0x77, 5, 0, 0], start + 64));
}

#[test]
fn barriers_mark_the_cards_of_heap_slots_only() {
    #[repr(align(512))]
    struct Heap([usize; 128]);
    let marks = |statement: &str, word: Option<usize>| {
        let (mut heap, mut cards, mut outside) = (Heap([0; 128]), [0u8; 2], [1usize; 4]);
        let (heap_start, outside) = (address(&mut heap.0), address(&mut outside));
        let barrier = Barrier { cards: address(&mut cards) - (heap_start >> CARD_SHIFT), heap_start, heap_size: 1024 };
        let program = Program::new(&format!("function\nb0(to: i64, from: i64):\n{statement}\nreturn"));
        let to = word.map_or(outside, |word| heap_start + 8 * word);
        program.run(&ThreadContext { barrier, ..ThreadContext::default() }, to, outside);
        cards.map(|card| card == CARD_DIRTY)
    };
    assert_eq!(marks("store.ref.heap to+8, from", Some(63)), [false, true]);
    assert_eq!(marks("store.ref.checked to, from", Some(63)), [true, false]);
    assert_eq!(marks("store.ref.checked to, from", None), [false, false]);
    assert_eq!(marks("store.ref to, from", Some(0)), [false, false]);
    assert_eq!(marks("store.ref.shared to, from", Some(0)), [false, false]);
    assert_eq!(marks("copy.checked 24, to, from", Some(62)), [true, true]);
    assert_eq!(marks("old: ref = atomic.ref.exchange to, from", Some(64)), [false, true]);
}

#[test]
fn copies_and_zeroes_touch_exactly_their_bytes() {
    for size in [1, 7, 16, 31, 128] {
        let program = Program::new(&format!("b0(a: i64, b: i64):\ncopy {size}, a, b\nzero {size}, b\nreturn"));
        let (mut a, mut b) = ([1u8; 130], [2u8; 130]);
        program.run(&ThreadContext::default(), address(&mut a), address(&mut b));
        assert!((0..130).all(|i| (a[i], b[i]) == if i < size { (2, 0) } else { (1, 2) }), "{size}");
    }
    let code = compile("b0(a: i64, b: i64):\ncopy 200, a, b\ncopy.heap 200, a, b\nzero 999, b\nreturn");
    let helpers = [Helper::MoveBytes, Helper::MoveWithBarrier, Helper::FillBytes].map(Target::Helper);
    assert_eq!(code.relocations.iter().map(|relocation| relocation.target).collect::<Vec<_>>(), helpers);
}

#[test]
fn small_atomics_extend_the_old_value() {
    let program = Program::new(
        "function -> i64
         b0(p: i64, x: i64):
           expected: i32 = truncate x
           new: i32 = const 5
           old: i32 = atomic.i8.compare_exchange p, new, expected
           fence
           keep_alive p
           r: i64 = sign_extend old
           return r",
    );
    let mut bytes = [-2i8, 9];
    for (expected, after) in [(1, [-2, 9]), (-2, [5, 9])] {
        assert_eq!(program.run(&ThreadContext::default(), address(&mut bytes), expected as usize) as i64, -2);
        assert_eq!(bytes, after);
    }
}

#[test]
fn only_callers_and_polls_test_the_stack_limit() {
    let calls = |body: &str, limit| {
        let code = compile(&format!("function -> i64\nb0(a: i64):\n{body}\nreturn a"));
        assert_eq!(code.sites.len(), code.relocations.len());
        let thread = ThreadContext { stack_limit: usize::into(limit), ..ThreadContext::default() };
        assert_eq!(Program::link(&code, |_| count as *const () as usize).run(&thread, 6, 0), 6);
        thread.managed_id.get()
    };
    assert_eq!([calls("", usize::MAX), calls("poll", 0), calls("poll", usize::MAX)], [0, 0, 1]);
    assert_eq!([calls("call @f()", 0), calls("call @f()", usize::MAX)], [1, 2]);
}

#[test]
fn statics_call_their_helpers_until_they_are_ready() {
    #[repr(C)]
    #[derive(Default)]
    struct Type(Auxiliary, MethodTable);
    let (ty, thread) = (Type::default(), ThreadContext::default());
    let link = |text, helper: usize| {
        let table = &raw const ty.1 as usize;
        Program::link(&compile(text), |target| if matches!(target, Target::Symbol(_)) { table } else { helper })
    };

    let initialize = link("b0:\ninitialize_type @T\nreturn", count as *const () as usize);
    initialize.run(&thread, 0, 0);
    ty.0.flags.store(Auxiliary::INITIALIZED, Ordering::Relaxed);
    initialize.run(&thread, 0, 0);
    assert_eq!(thread.managed_id.get(), 1);

    let find = link("function -> i64\nb0:\np: i64 = thread_statics @T\nreturn p", helper_result as *const () as usize);
    let mut entries = [0usize, 0x1000];
    thread.thread_statics.set(address(&mut entries));
    thread.thread_statics_len.set(2);
    for (index, expected) in [(0, FROM_HELPER), (1, 0x1000), (2, FROM_HELPER), (u32::MAX, FROM_HELPER)] {
        ty.1.thread_static_index.store(index, Ordering::Relaxed);
        assert_eq!(find.run(&thread, 0, 0), expected);
    }
}

#[test]
fn calls_return_several_results_and_may_replace_their_frame() {
    let pair =
        Program::new("function -> i64, f64, i64\nb0(a: i64, b: i64):\nx: f64 = signed_to_float a\nreturn a, x, b");
    let forward =
        Program::new("function -> i64, f64, i64\nb0(f: i64, a: i64):\ntail_call indirect(f, a, a) -> i64, f64, i64");
    let caller = compile(
        "function -> i64
         b0(f: i64, a: i64):
           first: i64 = call @forward(f, a) -> i64, f64, i64
           second: f64 = result 1, first
           third: i64 = result 2, first
           back: i64 = float_to_signed second
           sum: i64 = add first, back
           all: i64 = add sum, third
           return all",
    );
    assert_eq!(Program::link(&caller, |_| forward.address()).run(&ThreadContext::default(), pair.address(), 7), 21);
    let native = Program::new("function -> i64\nb0(f: i64):\nr: i64 = call native(f) -> i64\nreturn r");
    assert_eq!(native.run(&ThreadContext::default(), helper_result as *const () as usize, 0), FROM_HELPER);
}

#[test]
fn shared_code_finds_the_cell_that_its_thunk_passed() {
    let shared = Program::new(
        "function shared -> i64
         slot large: size 10000, align 8, observed
         b0(code: i64, cell: i64):
           call @other()
           return cell",
    );
    let caller = compile("function -> i64\nb0(code: i64):\nr: i64 = call @thunk(code) -> i64\nreturn r");
    let caller = Program::link(&caller, |_| thunk as *const () as usize);
    assert_eq!(caller.run(&ThreadContext::default(), shared.address(), 0), 0xCE11);
}

/// What the map says at each call of a symbol, in the order of the code, without where it is.
fn pointers_at_calls(code: &Code) -> Vec<Vec<Pointer>> {
    let calls = code.relocations.iter().filter(|it| matches!(it.target, Target::Symbol(_)));
    let stops = calls.map(|call| reference_map::find(&code.references, call.offset + 4).unwrap());
    let sorted = |mut pointers: Vec<Pointer>| {
        pointers.sort_by_key(|&pointer| pointer as u8);
        pointers
    };
    stops.map(|stop| sorted(stop.roots.iter().map(|root| root.pointer).collect())).collect()
}

#[test]
fn a_value_is_reported_until_its_last_use() {
    let code = compile(
        "b0(object: ref, offset: i64):
           inner: byref = add object, offset
           number: i64 = retype inner
           call @first()
           call @second(object)
           call @third(inner)
           call @fourth(number)
           return",
    );
    assert_eq!(pointers_at_calls(&code), [vec![Reference, Byref], vec![Byref], vec![], vec![]]);
}

#[test]
fn a_slot_is_reported_once_it_has_been_written() {
    let code = compile(
        "slot pair: size 24, align 8, ref 0, byref 16
         slot pin: size 8, align 8, pins, byref 0
         b0(flag: i32):
           pair: i64 = address pair
           pin: i64 = address pin
           call @first()
           zero 8, pin
           branch flag, b1, b2
         b1 cold:
           zero 24, pair
           call @rare(pair)
           jump b2
         b2:
           call @last()
           return",
    );
    assert_eq!(pointers_at_calls(&code), [vec![], vec![Pinned], vec![Reference, Byref, Pinned]]);
}

#[test]
fn a_slot_that_may_be_read_before_it_is_written_is_cleared_by_the_prologue() {
    for words in [2, 40] {
        let references = String::from_iter((0..words).map(|word| format!(", ref {}", 8 * word)));
        let (size, last) = (8 * words, 8 * words - 8);
        let text = |slot: &str, first: &str| {
            format!(
                "function -> i64\nslot s: size {size}, align 8{slot}\nb0(a: i64):\ns: i64 = address s\n{first}
                 x: i64 = load.i64 s\ny: i64 = load.i64 s+{last}\nboth: i64 = or x, y\nreturn both"
            )
        };
        let dirty = Program::new(&text("", &format!("store.i64 s, a\nstore.i64 s+{last}, a")));
        let clean = Program::new(&text(&references, ""));
        let both = compile(
            "function -> i64\nb0(a: i64):\nd: i64 = call @dirty(a) -> i64\nr: i64 = call @clean(d) -> i64\nreturn r",
        );
        let is_first = |target| target == Target::Symbol(claret_ir::Symbol(0));
        let both = Program::link(&both, |target| if is_first(target) { dirty.address() } else { clean.address() });
        assert_eq!(both.run(&ThreadContext::default(), 7, 0), 0);
    }
}

#[test]
fn slot_offsets_are_from_the_frame_pointer() {
    let code = compile(
        "function -> i64
         slot unused: size 8, align 8
         slot watched: size 8, align 8, observed
         slot large: size 20000, align 16
         b0:
           p: i64 = address large
           frame: i64 = call @frame_pointer() -> i64
           offset: i64 = sub p, frame
           return offset",
    );
    let [None, Some(_), Some(large)] = code.slot_offsets[..] else { panic!("{:?}", code.slot_offsets) };
    let program = Program::link(&code, |_| frame_pointer as *const () as usize);
    assert_eq!((program.run(&ThreadContext::default(), 0, 0) as i32, large % 16), (large, 0));
}

#[test]
fn a_cycle_of_parameters_turns_whether_they_are_in_registers_or_in_the_frame() {
    for count in [2, 5, 40] {
        let list = |name: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(name)).join(", ");
        let mut text = String::from("function -> i64\nb0(turns: i64):\none: i64 = const 1\nthree: i64 = const 3\n");
        for index in 0..count {
            text += &format!("c{index}: i64 = const {}\n", (1i64 << 40) + index as i64);
        }
        text += &format!("jump turn(turns, {})\n", list(&|index| format!("c{index}")));
        text += &format!("turn(left: i64, {}):\n", list(&|index| format!("p{index}: i64")));
        text += &format!(
            "less: i64 = sub left, one\nbranch left, turn(less, {}), done\n",
            list(&|index| format!("p{}", (index + 1) % count))
        );
        text += "done:\ns0: i64 = const 0\n";
        for index in 0..count {
            text += &format!("t{index}: i64 = mul s{index}, three\ns{}: i64 = add t{index}, p{index}\n", index + 1);
        }
        let program = Program::new(&format!("{text}return s{count}"));
        for turns in [0, 1, 7] {
            let value = |index: usize| (1 << 40) + (index + turns) % count;
            let expected = (0..count).fold(0usize, |sum, index| sum.wrapping_mul(3).wrapping_add(value(index)));
            assert_eq!(program.run(&ThreadContext::default(), turns, 0), expected, "{count} values, {turns} turns");
        }
    }
}

/// On arm64 a test of a bit reaches 32 KB, and any other test or a constant's load 1 MB.
#[test]
fn branches_constants_and_tables_reach_across_a_long_method() {
    let filling = "store.i64.volatile b, a\n".repeat(300_000);
    let program = Program::new(&format!(
        "function -> i64
         b0(a: i64, b: i64):
           x: f64 = const 2.5
           y: i64 = float_to_signed x
           one: i64 = const 1
           odd: i64 = and a, one
           low: i32 = truncate odd
           switch low, long, last, last, last, last
         long:
           branch a, full, last
         full:
           {filling}
           branch odd, last, long_end
         long_end:
           return a
         last:
           return y"
    ));
    assert_eq!([0, 1, 4].map(|a| program.run(&ThreadContext::default(), a, address(&mut 0usize))), [2, 2, 4]);
}

#[test]
fn a_pause_is_the_instruction() {
    let mut f = parse("function\nb0:\nfence\nreturn");
    let (value, pause) = (f.blocks[0].insts[0], f.add_instruction(claret_isa::Instruction::PAUSE));
    f[value].op = claret_ir::Op::Machine(pause, claret_ir::Touch::Writes);
    assert_eq!(crate::compile(&f).unwrap().bytes, routines::PAUSE_AND_RETURN);
}

#[test]
fn a_path_that_calls_nothing_has_no_prologue() {
    let code =
        compile("function -> i64\nb0(a: i64):\nbranch a, slow, quick\nslow:\ncall @f()\nreturn a\nquick:\nreturn a");
    let thread = ThreadContext { stack_limit: usize::MAX.into(), ..ThreadContext::default() };
    let program = Program::link(&code, |_| count as *const () as usize);
    assert_eq!((program.run(&thread, 0, 0), thread.managed_id.get()), (0, 0));
    assert_eq!((program.run(&thread, 5, 0), thread.managed_id.get()), (5, 2));
}
