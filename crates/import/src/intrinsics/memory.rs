//! `Unsafe`, spans, strings, atomics and their like.

use claret_abi::ThreadContext;
use claret_abi::object::{ARRAY_DATA_OFFSET, STRING_CHARS_OFFSET};
use claret_ir::{Access, Atomic, Barrier, Binary, Cond, Helper, Mem, Op, Ordering, Ty, Value};
use claret_types::known;
use claret_types::{Field, Primitive, Shape, Type};

use super::Expansion;
use crate::calls::Call;
use crate::fields::covering;
use crate::item::{Class, Item, Place};
use crate::method::{Importer, Tier};
use crate::{Error, Name, Result};

impl Importer<'_> {
    pub(super) fn unsafe_method(&mut self, call: &Call) -> Result<Expansion> {
        let name = call.method.name();
        let Some(&ty) = call.method.arguments().first() else {
            match name {
                "CopyBlock" | "CopyBlockUnaligned" => {
                    self.copy_block(call.value(0)?, call.value(1)?, call.value(2)?)?
                }
                "InitBlock" | "InitBlockUnaligned" => {
                    self.fill_block(call.value(0)?, call.value(1)?, call.value(2)?)?
                }
                _ => return Ok(Expansion::No),
            }
            return Ok(Expansion::Done);
        };
        let mut compare = |cond| Ok(self.b.compare(cond, call.value(0)?, call.value(1)?).into());
        Ok(match name {
            "AreSame" => return compare(Cond::Eq),
            "IsAddressGreaterThan" => return compare(Cond::GtUn),
            "IsAddressGreaterThanOrEqualTo" => return compare(Cond::GeUn),
            "IsAddressLessThan" => return compare(Cond::LtUn),
            "IsAddressLessThanOrEqualTo" => return compare(Cond::LeUn),
            // The object need not be a `T`, so its class is not known.
            "As" => call.value(0)?.into(),
            "AsRef" => self.b.retype(call.value(0)?, Ty::Byref).into(),
            "AsPointer" => self.b.number(call.value(0)?).into(),
            "SizeOf" => self.b.i32(ty.storage()?.0 as i32).into(),
            "Add" | "Subtract" | "AddByteOffset" | "SubtractByteOffset" => {
                let size = if name.ends_with("ByteOffset") { 1 } else { ty.storage()?.0 };
                let count = self.b.widen(call.value(1)?, false);
                let bytes = self.b.binary_with(Binary::Mul, count, size.into());
                self.b
                    .binary(if name.starts_with("Add") { Binary::Add } else { Binary::Sub }, call.value(0)?, bytes)
                    .into()
            }
            "ByteOffset" => {
                let [origin, target] = [call.value(0)?, call.value(1)?].map(|address| self.b.number(address));
                self.b.binary(Binary::Sub, target, origin).into()
            }
            "NullRef" => self.b.i64(0).into(),
            "IsNullRef" => self.b.compare_with(Cond::Eq, call.value(0)?, 0).into(),
            "SkipInit" => Expansion::Done,
            "Read" | "ReadUnaligned" => self.load_at(ty, call.value(0)?, Access::Plain)?.into(),
            "Write" | "WriteUnaligned" => {
                self.store_at(ty, call.value(0)?, Access::Plain, call.arguments[1].clone())?;
                Expansion::Done
            }
            "Copy" => {
                let item = self.load_at(ty, call.value(1)?, Access::Plain)?;
                self.store_at(ty, call.value(0)?, Access::Plain, item)?;
                Expansion::Done
            }
            "BitCast" => self.bit_cast(ty, call.method.arguments()[1], &call.arguments[0])?,
            "Unbox" => self.unbox(call.arguments[0].clone(), ty)?.into(),
            _ => Expansion::No,
        })
    }

    fn bit_cast(&mut self, from: Type, to: Type, item: &Item) -> Result<Expansion> {
        let is_plain = |ty: Type| ty.is_value_type() && ty.nullable_value().is_none();
        if !is_plain(from) || !is_plain(to) || from.storage()?.0 != to.storage()?.0 {
            return Ok(Expansion::No);
        }
        Ok(match (from.shape()?, to.shape()?) {
            (Shape::Scalar(from), Shape::Scalar(to)) if from.ty() == to.ty() => self.narrow(item.value()?, to).into(),
            (Shape::Scalar(_), Shape::Scalar(to)) => {
                self.b.unary(claret_ir::Unary::Bitcast, item.value()?, to.ty()).into()
            }
            _ => self.spill(from, item.clone()).and_then(|address| self.load(to, Place::in_frame(address)))?.into(),
        })
    }

    pub(super) fn runtime_helper(&mut self, call: &Call) -> Result<Expansion> {
        Ok(match (call.method.name(), call.method.arguments()) {
            ("GetMethodTable", []) => {
                self.b.null_check(call.value(0)?);
                self.b.load(Mem::I64, call.value(0)?, 0, Access::MethodTable).into()
            }
            ("IsReferenceOrContainsReferences", &[ty]) => self.boolean(ty.shape()?.has_tracked()),
            ("IsBitwiseEquatable", &[ty]) => {
                let is_integer =
                    ty.primitive().is_some_and(|primitive| !matches!(primitive, Primitive::F32 | Primitive::F64));
                self.boolean(is_integer || ty.is(&known::Rune))
            }
            ("IsKnownConstant", _) => self.boolean(
                call.value(0).is_ok_and(|value| self.b.integer(value).is_some() && self.b.ty(value) == Ty::I32),
            ),
            ("EnumEquals", _) => self.b.compare(Cond::Eq, call.value(0)?, call.value(1)?).into(),
            ("EnumCompareTo", &[ty]) => {
                let underlying = ty.underlying();
                let compare = underlying.overload("CompareTo", &[underlying.name()])?;
                let this = self.spill(underlying, call.arguments[0].clone())?;
                let compare = compare.ok_or(Error::Invalid("the enum's values cannot be compared"))?;
                self.call_direct(compare, vec![this.into(), call.arguments[1].clone()], false)?;
                Expansion::Done
            }
            ("CreateSpan", &[element]) => self.create_span(element, call)?,
            ("InitializeArray", []) => self.initialize_array(call)?,
            _ => Expansion::No,
        })
    }

    /// The field that a constant `RuntimeFieldHandle` names, and the size of its data.
    fn field_data(&self, handle: &Item) -> Result<Option<(Field, usize)>> {
        let Some(&Name::FieldObject(field)) = self.b.name(handle.registers()[0]) else { return Ok(None) };
        Ok(field.rva_data()?.map(|data| (field, data.len())))
    }

    fn create_span(&mut self, element: Type, call: &Call) -> Result<Expansion> {
        let Some((data, size)) = self.field_data(&call.arguments[0])?.filter(|_| element.primitive().is_some()) else {
            return Ok(Expansion::No);
        };
        let ty = call.method.signature()?.ret;
        let (span, address) = (self.temporary(ty)?, self.b.symbol(Name::FieldData(data)));
        let length = self.b.i32((size / element.storage()?.0 as usize) as i32);
        self.b.store(Mem::Byref, span, ty.field("_reference")?.offset()?, address, Barrier::None);
        self.b.store(Mem::I32, span, ty.field("_length")?.offset()?, length, Barrier::None);
        Ok(self.load(ty, Place::in_frame(span))?.into())
    }

    /// The usual case: the array has just been made, with a constant length.
    fn initialize_array(&mut self, call: &Call) -> Result<Expansion> {
        let array = call.value(0)?;
        let element = call.arguments[0].class().and_then(|class| class.ty.element());
        if let Op::NewVector(element_size) = self.b.function[array].op
            && element.is_some_and(|element| element.primitive().is_some())
            && let Some(length @ 1..=0xFF_FFFF) = self.b.integer(self.b.function[array].args[1])
            && let Some((data, size)) = self.field_data(&call.arguments[1])?
            && let wanted = length as u32 * element_size
            && wanted as usize <= size
        {
            let args = [self.b.offset(array, ARRAY_DATA_OFFSET), self.b.symbol(Name::FieldData(data))];
            self.b.effect(Op::Copy(wanted, Barrier::None), &args);
            return Ok(Expansion::Done);
        }
        Ok(Expansion::No)
    }

    pub(super) fn interlocked(&mut self, call: &Call) -> Result<Expansion> {
        let op = match call.method.name() {
            "Exchange" | "ExchangeObject" => Atomic::Exchange,
            "CompareExchange" | "CompareExchangeObject" => Atomic::CompareExchange,
            "ExchangeAdd" => Atomic::Add,
            "MemoryBarrier" => {
                self.b.effect(Op::Fence(Ordering::Full), &[]);
                return Ok(Expansion::Done);
            }
            _ => return Ok(Expansion::No),
        };
        let ty = call.method.signature()?.ret;
        let is_supported = ty.is_reference() || ty.primitive().is_some();
        let mem = match ty.shape()? {
            Shape::Scalar(mem) if is_supported && mem.ty().is_integer() => mem,
            _ => return Ok(Expansion::No),
        };
        let args = call.arguments.iter().map(Item::value).collect::<Result<Vec<Value>>>()?;
        self.b.null_check(args[0]);
        let old = self.b.emit(Op::Atomic(op, mem), &args, mem.ty());
        Ok(Item::Scalar(self.narrow(old, mem), Class::declared(ty)).into())
    }

    pub(super) fn memory_method(&mut self, class: &str, call: &Call) -> Result<Expansion> {
        Ok(match (class, call.method.name()) {
            ("String", "get_Length") => self.length(call.value(0)?).into(),
            ("String", "FastAllocateString") if let [table, length] = call.arguments => {
                let args = [table.value()?, self.b.widen(length.value()?, false)];
                Item::Scalar(self.b.emit(Op::NewString, &args, Ty::Ref), Class::exactly(self.core().string)).into()
            }
            ("String", "op_Equality" | "Equals") if self.tier != Tier::Interpreted => self.equals_literal(call)?,
            ("SpanHelpers", "Memmove") if self.move_few_bytes(call.value(0)?, call.value(1)?, call.value(2)?) => {
                Expansion::Done
            }
            // CoreLib's own cache of casts is always empty.
            ("CastHelpers", name @ ("IsInstanceOfAny" | "ChkCastAny")) => {
                let helper = if name == "ChkCastAny" { Helper::Cast } else { Helper::IsInstance };
                self.b.call_helper(helper, &[call.value(1)?, call.value(0)?])[0].into()
            }
            ("String", "get_Chars") => {
                let length = self.length(call.value(0)?);
                let address = self.checked_element(call.value(0)?, call.value(1)?, length, 2);
                self.b.load(Mem::U16, address, STRING_CHARS_OFFSET, Access::Plain).into()
            }
            ("Span`1" | "ReadOnlySpan`1", "get_Item") => {
                let span = call.method.owner();
                self.b.null_check(call.value(0)?);
                let length = self.b.load(Mem::I32, call.value(0)?, span.field("_length")?.offset()?, Access::Plain);
                let base = self.b.load(Mem::Byref, call.value(0)?, span.field("_reference")?.offset()?, Access::Plain);
                self.checked_element(base, call.value(1)?, length, span.arguments()[0].storage()?.0).into()
            }
            ("MemoryMarshal", "GetArrayDataReference") if !call.method.arguments().is_empty() => {
                self.b.null_check(call.value(0)?);
                self.b.offset(call.value(0)?, ARRAY_DATA_OFFSET).into()
            }
            ("Environment", "get_CurrentManagedThreadId")
            | ("ManagedThreadId", "get_Current" | "get_CurrentManagedThreadIdUnchecked") => {
                let thread = self.b.thread();
                self.b.load(Mem::I32, thread, ThreadContext::MANAGED_ID, Access::Invariant).into()
            }
            ("StubHelpers", "NextCallReturnAddress") => self.b.i64(0).into(),
            ("GC", "KeepAlive") => self.done(Op::KeepAlive, &[call.value(0)?]),
            ("Thread", "FastPollGC") => self.done(Op::Poll, &[]),
            ("Volatile", "ReadBarrier") => self.done(Op::Fence(Ordering::Acquire), &[]),
            ("Volatile", "WriteBarrier") => self.done(Op::Fence(Ordering::Release), &[]),
            _ => Expansion::No,
        })
    }

    /// Compares a string with a short literal a word at a time.
    fn equals_literal(&mut self, call: &Call) -> Result<Expansion> {
        let [left, right] = call.arguments else { return Ok(Expansion::No) };
        let (left, right) = (left.value(), right.value());
        let takes_strings = call.method.signature()?.params.iter().all(|&ty| ty == self.core().string);
        let (Ok(left), Ok(right), true) = (left, right, takes_strings) else { return Ok(Expansion::No) };
        let short = |value| match self.b.name(value) {
            Some(Name::Literal(text)) if text.len() <= 16 => Some(text.iter().flat_map(|unit| unit.to_le_bytes())),
            _ => None,
        };
        let (other, bytes) = match (short(left), short(right)) {
            (_, Some(bytes)) => (left, Vec::from_iter(bytes)),
            (Some(bytes), _) => (right, Vec::from_iter(bytes)),
            _ => return Ok(Expansion::No),
        };
        if !call.method.is_static() {
            self.b.null_check(left);
        }
        let (done, no) = (self.b.new_block(), self.b.i32(0));
        let answer = self.b.function.add_param(done, Ty::I32);
        let is_null = self.b.compare_with(Cond::Eq, other, 0);
        self.b.exit_if(is_null, done, &[no]);
        let length = self.length(other);
        let differs = self.b.compare_with(Cond::Ne, length, bytes.len() as i64 / 2);
        self.b.exit_if(differs, done, &[no]);
        let mut difference = self.b.i64(0);
        for (at, mem) in covering(bytes.len() as u32, Mem::I64) {
            let piece =
                bytes[at as usize..][..mem.size() as usize].iter().rfold(0, |all, &byte| all << 8 | i64::from(byte));
            let found = self.b.load(mem, other, STRING_CHARS_OFFSET + at, Access::Plain);
            let found = self.b.widen(found, true);
            let unequal = self.b.binary_with(Binary::Xor, found, piece);
            difference = self.b.binary(Binary::Or, difference, unequal);
        }
        let is_equal = self.b.compare_with(Cond::Eq, difference, 0);
        self.finish_at(done, &[is_equal]);
        Ok(answer.into())
    }

    fn done(&mut self, op: Op, args: &[Value]) -> Expansion {
        self.b.effect(op, args);
        Expansion::Done
    }
}
