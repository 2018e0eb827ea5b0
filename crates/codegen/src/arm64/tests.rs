//! The instructions that order accesses, as an independent disassembler reads them. No emulator shows their absence.

use claret_isa::Processor;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::encode::{ORR, logical_immediate};

const OLDEST: Processor = Processor::LEVELS[0].1;

/// Those that access memory or order it, apart from the frame's own and the thread's plain ones.
fn accesses(processor: Processor, body: &str) -> String {
    let f = crate::tests::parse(&format!("function\nb0(p: i64, n: i64, r: ref, x: f64):\n{body}\nreturn"));
    let mut names = Vec::new();
    for word in crate::pipeline::compile(&f, processor).unwrap().bytes.chunks(4) {
        let text = InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap().to_string();
        if text.starts_with("dmb") {
            names.push(text);
        } else if text.contains('[') && !["[sp", "[x29", "[x28"].iter().any(|base| text.contains(base)) {
            names.extend(text.split(' ').next().map(String::from));
        }
    }
    names.join("; ")
}

#[test]
fn each_ordering_has_its_instruction() {
    for (body, on_oldest, on_common) in [
        ("store.i64 p, n", "str", ""),
        ("store.ref p, r", "str", ""),
        ("v: i64 = load.i64.volatile p", "ldar", "ldapr"),
        ("v: i32 = load.u8.volatile p", "ldarb", "ldaprb"),
        ("v: f64 = load.f64.volatile p", "ldr; dmb ishld", ""),
        ("store.i64.volatile p, n", "stlr", ""),
        ("store.f64.volatile p, x", "dmb ish; str", ""),
        ("store.ref.shared p, r", "stlr", ""),
        ("store.ref.heap p, r", "stlr; strb", ""),
        ("store.ref.checked p, r", "stlr; strb", ""),
        ("copy.shared 16, p, n", "dmb ish; ldr; str", ""),
        ("copy.heap 8, p, n", "dmb ish; ldr; str; strb", ""),
        ("fence", "dmb ish", ""),
        ("fence.acquire", "dmb ishld", ""),
        ("fence.release", "dmb ish", ""),
        ("v: i64 = atomic.i64.exchange p, n", "ldaxr; stlxr; dmb ish", "swpal"),
        ("v: i64 = atomic.i64.add p, n", "ldaxr; stlxr; dmb ish", "ldaddal"),
        ("v: ref = atomic.ref.compare_exchange p, r, r", "ldaxr; stlxr; dmb ish; strb", "casal; strb"),
        ("initialize_type @T", "ldar", "ldapr"),
        ("call EnterNative(p)", "stp; stp; stp; stp; stp; str; stlr", ""),
        ("call LeaveNative(p)", "ldar", "ldapr"),
    ] {
        assert_eq!(accesses(OLDEST, body), on_oldest, "{body}");
        assert_eq!(
            accesses(Processor::COMMON, body),
            if on_common.is_empty() { on_oldest } else { on_common },
            "{body}"
        );
    }
}

#[test]
fn each_run_of_ones_is_the_immediate_that_it_is_read_as() {
    for size in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..size).flat_map(|ones| (0..size).map(move |rotation| (ones, rotation))) {
            let repeated = (0..64).step_by(size as usize).fold(0u64, |all, at| all | ((1 << ones) - 1) << at);
            let pattern = repeated.rotate_right(rotation);
            let word = logical_immediate(ORR, true, pattern as i64).unwrap().to_le_bytes();
            let text = InstDecoder::default().decode(&mut U8Reader::new(&word)).unwrap().to_string();
            assert_eq!(text, format!("orr x0, x0, #{pattern:#x}"));
        }
    }
    assert_eq!([0, -1, 5, 0x0F0F_0F0F_0F0F_0F0E].map(|other| logical_immediate(ORR, true, other)), [None; 4]);
}
