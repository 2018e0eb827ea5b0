//! Services of the runtime that have an inline fast path and a helper for the rest.

use claret_abi::MethodTable;
use claret_abi::object::{self, MAX_INLINE_ALLOCATION, STRING_BASE_SIZE, VECTOR_BASE_SIZE};
use claret_ir::{Helper, Mem, Op, Symbol, Value};
use smallvec::SmallVec;

use super::Selector;
use crate::inst::{Address, Base, Inst, Length};
use crate::machine::{Constant, Traits, Virtual};

const HAS_SLOW_PATH: Traits = Traits::SAVES.union(Traits::NEEDS_LINK).union(Traits::STOPS);

impl Selector<'_> {
    pub fn poll(&mut self) {
        self.push(Inst::Poll { site: self.site }, HAS_SLOW_PATH);
    }

    pub fn allocate(&mut self, op: Op, args: &[Value]) -> Virtual {
        let (helper, base_size, element_size) = match op {
            Op::New(size) => (Helper::NewObject, size, 0),
            Op::NewVector(element_size) => (Helper::NewVector, VECTOR_BASE_SIZE, element_size),
            _ => (Helper::NewString, STRING_BASE_SIZE, 2),
        };
        let known_length = args.get(1).map_or(Some(0), |&length| self.f.integer(length));
        let size = match known_length.map(u16::try_from) {
            Some(Ok(length)) => object::size(base_size, element_size, length.into()),
            Some(Err(_)) => usize::MAX,
            None => base_size as usize,
        };
        let args = SmallVec::<[Virtual; 2]>::from_iter(args.iter().map(|&arg| self.value(arg)));
        if self.is_cold() || size > MAX_INLINE_ALLOCATION {
            return self.call_helper(helper, &args).expect("the helper returns the object");
        }
        let (object, ty) = (self.new_integer(), self.read(args[0]));
        let element_size = known_length.is_none().then_some(element_size);
        let length = args.get(1).map(|&length| Length { value: self.read(length), element_size });
        let (result, temporary, site) = (self.write_early(object), self.temporary(), self.site);
        self.push(Inst::Allocate { helper, site, size: size as u32, ty, length, result, temporary }, HAS_SLOW_PATH);
        object
    }

    pub fn initialize_type(&mut self, ty: Symbol) {
        let ty = self.word(Constant::Symbol(ty));
        let ty = self.read(ty);
        self.push(Inst::InitializeType { site: self.site, ty }, HAS_SLOW_PATH);
    }

    pub fn statics(&mut self, op: Op) -> Virtual {
        let (ty, helper, index_offset) = match op {
            Op::ThreadStatics(ty) => (ty, Helper::ThreadStatics, MethodTable::THREAD_STATIC_INDEX_OFFSET),
            Op::DomainStatics(ty) => (ty, Helper::DomainStatics, MethodTable::DOMAIN_STATIC_INDEX_OFFSET),
            _ => unreachable!("{op:?} has no index"),
        };
        let (ty, statics) = (self.word(Constant::Symbol(ty)), self.new_integer());
        let (ty, result) = (self.read(ty), self.write_early(statics));
        self.push(Inst::Statics { helper, site: self.site, index_offset, ty, result }, HAS_SLOW_PATH);
        statics
    }

    pub fn read_word(&mut self, word: Symbol) -> Virtual {
        let word = self.word(Constant::Symbol(word));
        self.load_from(Mem::I64, Address::new(Base::Value(word), 0))
    }

    pub fn keep_alive(&mut self, reference: Value) {
        let reference = self.value(reference);
        self.read_anywhere(reference);
        self.push(Inst::Nothing, Traits::empty());
    }
}
