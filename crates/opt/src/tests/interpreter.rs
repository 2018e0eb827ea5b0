//! Runs a function and records what it does that optimization must not change.

use claret_abi::object::NULL_GUARD_SIZE;
use claret_ir::{Block, Folded, Function, Helper, Inst, Mem, Op, Terminator, Ty, Value, fold};
use rustc_hash::FxHashMap;

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The arguments of each call.
    pub calls: Vec<Vec<i64>>,
    pub result: Result<Vec<i64>, Helper>,
    pub statics: Vec<u8>,
}

/// The statics of every type. Each call changes their first word, and throws one time in five.
const STATICS: i64 = 1 << 20;
pub const STATICS_SIZE: u32 = 64;
const SLOTS: i64 = 2 << 20;
const HEAP: i64 = 3 << 20;

struct Machine<'a> {
    f: &'a Function,
    values: Vec<i64>,
    /// Holds the bytes that exist, so that touching any other fails the test.
    memory: FxHashMap<i64, u8>,
    heap: i64,
    calls: Vec<Vec<i64>>,
}

pub fn run(f: &Function, args: &[i64]) -> Outcome {
    let mut machine =
        Machine { f, values: vec![0; f.insts.len()], memory: FxHashMap::default(), heap: HEAP, calls: vec![] };
    machine.zero(STATICS, STATICS_SIZE);
    for (index, slot) in f.slots.iter().enumerate() {
        machine.zero(SLOTS + 256 * index as i64, slot.size);
    }
    let result = machine.run(args);
    let statics = (0..STATICS_SIZE).map(|offset| machine.memory[&(STATICS + i64::from(offset))]).collect();
    Outcome { calls: machine.calls, result, statics }
}

/// Folding constants defines the arithmetic. The code generator's tests compare that with the processor.
fn compute(f: &Function, inst: &Inst, args: &[i64]) -> Option<i64> {
    let mut constants = Function::default();
    let constant = |(&arg, &bits): (&Value, &i64)| Inst { op: Op::Const(bits), args: Default::default(), ..f[arg] };
    let operands: Vec<_> = inst.args.iter().zip(args).map(|pair| constants.create(constant(pair))).collect();
    match fold(&constants, inst.op, &operands, inst.ty)? {
        Folded::Const(bits) => Some(bits),
        Folded::Value(value) => Some(args[value.index()]),
        Folded::Nothing => None,
    }
}

impl Machine<'_> {
    fn run(&mut self, args: &[i64]) -> Result<Vec<i64>, Helper> {
        let f = self.f;
        let (mut block, mut args) = (Function::ENTRY, args.to_vec());
        let mut handler: Option<(Block, Vec<i64>)> = None;
        for _ in 0..1_000_000 {
            f[block].params.iter().zip(&args).for_each(|(param, &arg)| self.values[param.index()] = arg);
            match (f[block].insts.iter().try_for_each(|&value| self.step(value)), handler.take()) {
                (Ok(()), _) => {}
                (Err(thrown), None) => return Err(thrown),
                (Err(_), Some(landing)) => {
                    (block, args) = landing;
                    continue;
                }
            }
            let terminator = &f[block].terminator;
            let operands = self.get(terminator.operands());
            let edge = match terminator {
                Terminator::Jump(edge) => edge,
                Terminator::Branch(_, [yes, no]) => [no, yes][usize::from(operands[0] != 0)],
                Terminator::Switch(_, edges) => edges.get(operands[0] as usize).or(edges.last()).unwrap(),
                Terminator::Protect([body, landing]) => {
                    handler = Some((landing.target, self.get(&landing.args)));
                    body
                }
                Terminator::Return(_) => return Ok(operands),
                Terminator::TailCall(..) | Terminator::Unreachable => panic!("reached {terminator:?}"),
            };
            (block, args) = (edge.target, self.get(&edge.args));
        }
        panic!("the function does not end")
    }

    fn get(&self, values: &[Value]) -> Vec<i64> {
        values.iter().map(|value| self.values[value.index()]).collect()
    }

    fn zero(&mut self, address: i64, size: u32) {
        self.memory.extend((0..size).map(|offset| (address + i64::from(offset), 0)));
    }

    fn load(&self, mem: Mem, address: i64) -> i64 {
        let bytes = (0..mem.size()).rev().map(|offset| self.memory[&(address + i64::from(offset))]);
        let bits = bytes.fold(0, |bits, byte| bits << 8 | i64::from(byte));
        let spare = if matches!(mem, Mem::I8 | Mem::I16 | Mem::I32) { 64 - 8 * mem.size() } else { 0 };
        bits << spare >> spare
    }

    fn store(&mut self, mem: Mem, address: i64, bits: i64) {
        for offset in 0..mem.size() {
            *self.memory.get_mut(&(address + i64::from(offset))).expect("a store is in bounds") =
                (bits >> (8 * offset)) as u8;
        }
    }

    fn allocate(&mut self, size: u32, ty: i64) -> i64 {
        self.heap += 1 << 12;
        self.zero(self.heap, size - 8);
        self.store(Mem::I64, self.heap, ty);
        self.heap
    }

    fn step(&mut self, value: Value) -> Result<(), Helper> {
        let inst = &self.f[value];
        let args = self.get(&inst.args);
        let throw_if = |fails: bool, helper| if fails { Err(helper) } else { Ok(0) };
        self.values[value.index()] = match inst.op {
            Op::Const(bits) => bits,
            Op::Symbol(symbol) => 8192 + i64::from(symbol.0),
            Op::Statics(_) => STATICS,
            Op::SlotAddress(slot) => SLOTS + 256 * i64::from(slot.0),
            Op::Retype => args[0],
            Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select => {
                compute(self.f, inst, &args).expect("no trap")
            }
            Op::Checked(_) => compute(self.f, inst, &args).ok_or(Helper::ThrowOverflow)?,
            Op::Load(mem, offset, _) => self.load(mem, args[0] + i64::from(offset)),
            Op::Store(mem, offset, ..) => {
                self.store(mem, args[0] + i64::from(offset), args[1]);
                0
            }
            Op::Zero(size) | Op::Copy(size, _) => {
                for offset in 0..i64::from(size) {
                    let byte = args.get(1).map_or(0, |source| self.load(Mem::U8, source + offset));
                    self.store(Mem::U8, args[0] + offset, byte);
                }
                0
            }
            Op::NullCheck => throw_if((args[0] as u64) < NULL_GUARD_SIZE, Helper::ThrowNullReference)?,
            Op::BoundsCheck => {
                let mask = if self.f.ty(inst.args[0]) == Ty::I32 { u32::MAX.into() } else { u64::MAX };
                throw_if(args[0] as u64 & mask >= args[1] as u64 & mask, Helper::ThrowIndexOutOfRange)?
            }
            Op::ThrowIf(helper) => throw_if(args[0] != 0, helper)?,
            Op::New(size) => self.allocate(size, args[0]),
            Op::NewVector(element_size) => {
                let array = self.allocate(24 + element_size * args[1] as u32, args[0]);
                self.store(Mem::I32, array + 8, args[1]);
                array
            }
            Op::Call(..) => {
                let sum = args.iter().fold(self.load(Mem::I32, STATICS), |sum, &arg| sum.wrapping_add(arg));
                self.store(Mem::I32, STATICS, sum.wrapping_add(1));
                self.calls.push(args);
                throw_if(sum % 5 == 4, Helper::Throw)?
            }
            Op::Landing | Op::Poll => 0,
            op => panic!("the interpreter has no {op:?}"),
        };
        Ok(())
    }
}
