//! Virtual and interface calls.
//!
//! In the interpreter each goes through an inline cache. Compiled code turns that cache into guards with direct calls,
//! and behind those it reads the receiver's slot or looks in the method cache.

use claret_abi::object::FIELDS_OFFSET;
use claret_abi::{MethodTable, method_cache};
use claret_ir::{Access, Binary, Block, CacheKind, Callee, Cond, Mem, Op, Ty, Value};
use claret_types::Method;

use crate::calls::Call;
use crate::item::{Class, Item};
use crate::method::Importer;
use crate::profile::{Guess, Likely};
use crate::{Name, Result};

/// Interface methods and generic methods have none.
fn slot(method: Method) -> Result<Option<u32>> {
    Ok(method.slot()?.filter(|_| !method.owner().is_interface() && method.arguments().is_empty()))
}

impl Importer<'_> {
    /// The override that a virtual call reaches, if only one can be.
    pub fn devirtualize(method: Method, class: Option<Class>) -> Option<Method> {
        let owner = method.owner();
        if !owner.is_interface() && (method.is_final() || owner.is_sealed()) {
            return Some(method);
        }
        let class =
            class.filter(|class| !class.ty.is_interface() && class.ty.can_cast_to(owner).is_ok_and(|can| can))?;
        let target = class.ty.resolve_virtual(method).ok().filter(|target| !target.is_abstract())?;
        if !class.ty.resolves_alike(method) {
            return None;
        }
        // A subclass can implement an interface anew, whatever is final.
        (class.exact || target.is_final() && !owner.is_interface()).then_some(target)
    }

    pub fn call_virtual(&mut self, method: Method, mut arguments: Vec<Item>, tail: bool) -> Result<()> {
        if self.intrinsic(&Call { tail, is_virtual: true, ..Call::new(method, &arguments) })? {
            return Ok(());
        }
        let receiver = arguments[0].value()?;
        if let Some(target) = Self::devirtualize(method, arguments[0].class()) {
            self.adjust_receiver(method, target, &mut arguments)?;
            return self.call_direct(target, arguments, tail);
        }
        let table = self.method_table_of(receiver);
        let general = |this: &mut Self| this.dispatch(method, table, &arguments, tail);
        if tail {
            return general(self);
        }
        let may_assume = self.speculates && !self.b.cold && slot(method)?.is_some();
        if let Some(target) = may_assume.then(|| self.resolver.sole_override(method)).flatten() {
            let word = self.b.intern(Name::SoleOverride(method));
            let sole = self.b.emit(Op::SoleOverride(word), &[table], Ty::I64);
            let guess =
                Guess { symbol: Name::MethodHandle(target), share: 1.0, method: target, arguments: arguments.clone() };
            return self.guarded_call(sole, vec![guess], general);
        }
        let mut guesses = Vec::new();
        for Likely { what: ty, share } in self.likely_types() {
            if let Some(target) = Self::devirtualize(method, Class::exactly(ty)) {
                let mut arguments = arguments.clone();
                arguments[0] = Item::Scalar(receiver, Class::exactly(ty));
                self.adjust_receiver(method, target, &mut arguments)?;
                guesses.push(Guess { symbol: Name::TypeHandle(ty), share, method: target, arguments });
            }
        }
        self.guarded_call(table, guesses, general)
    }

    /// A value type's method takes the contents of the box that a virtual call was made on.
    fn adjust_receiver(&mut self, method: Method, target: Method, arguments: &mut [Item]) -> Result<()> {
        if target.owner().is_value_type() && !method.owner().is_value_type() {
            arguments[0] = self.b.offset(arguments[0].value()?, FIELDS_OFFSET).into();
        }
        Ok(())
    }

    fn dispatch(&mut self, method: Method, table: Value, arguments: &[Item], tail: bool) -> Result<()> {
        let result = method.signature()?.ret;
        let code = match slot(method)? {
            Some(slot) => self.b.load(Mem::I64, table, MethodTable::slot_offset(slot), Access::Plain),
            None if self.has_caches() => self.b.symbol(Name::Dispatch(method)),
            None if self.probes_inline() => {
                let ((done, code), miss) = (self.result_block(Ty::I64), self.b.new_block());
                let key = self.b.symbol(Name::DispatchKey(method));
                let cached = self.probe_method_cache(table, key, miss);
                self.b.jump(done, &[cached]);
                self.b.switch_to(miss);
                self.b.mark_cold();
                let thunk = self.b.symbol(Name::Dispatch(method));
                self.finish_at(done, &[thunk]);
                code
            }
            None => {
                let dispatch = self.b.intern(Name::Dispatch(method));
                return self.emit_call(Callee::Direct(dispatch), None, arguments, result, tail);
            }
        };
        let code = self.inline_cache(CacheKind::Call, Name::MethodHandle(method), arguments[0].value()?, code);
        self.emit_call(Callee::Indirect, Some(code), arguments, result, tail)
    }

    /// Whether the first probe of the method cache is worth its code here.
    pub fn probes_inline(&self) -> bool {
        self.tactics.inline_caches && self.is_hot()
    }

    /// What the method cache has for a class and a key. Leaves for `miss` unless that is in the first place to look.
    pub fn probe_method_cache(&mut self, table: Value, key: Value, miss: Block) -> Value {
        let cache = self.b.load(Mem::I64, table, MethodTable::DISPATCH_OFFSET, Access::Plain);
        let (mask, shift) = (self.b.load(Mem::I64, cache, 0, Access::Plain), self.b.i32(method_cache::KEY_SHIFT));
        let hash = self.b.binary(Binary::ShrUnsigned, key, shift);
        let offset = self.b.binary(Binary::And, hash, mask);
        let pair = self.b.binary(Binary::Add, cache, offset);
        let found = self.b.load(Mem::I64, pair, method_cache::KEY_OFFSET, Access::Plain);
        let differs = self.b.compare(Cond::Ne, found, key);
        self.b.exit_if(differs, miss, &[]);
        self.b.load(Mem::I64, pair, method_cache::VALUE_OFFSET, Access::Plain)
    }
}
