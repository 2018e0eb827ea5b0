//! What application domains add to code: statics of their own, calls through proxies, and places to be aborted.

use claret_abi::ThreadContext;
use claret_abi::object::{FLAGS_WORD_OFFSET, PROXY_BIT};
use claret_ir::{Access, Binary, Callee, Cond, Helper, Mem, Op, Ty, Value};
use claret_types::{Field, Method, Sharing, Type};

use crate::item::Item;
use crate::method::{Importer, Tier};
use crate::{Name, Result};

impl Importer<'_> {
    /// The address of the type's statics, initialized, if each domain has its own.
    pub fn domain_statics(&mut self, ty: Type) -> Option<Value> {
        self.resolver.sharing().has_domain_statics(ty).then(|| {
            let symbol = self.b.intern(Name::DomainStatics(ty));
            self.b.emit(Op::DomainStatics(symbol), &[], Ty::I64)
        })
    }

    fn is_proxy(&mut self, object: Value) -> Value {
        self.b.null_check(object);
        let flags = self.b.emit(Op::Load(Mem::I32, FLAGS_WORD_OFFSET as i32, Access::Plain), &[object], Ty::I32);
        let bit = self.b.binary_with(Binary::And, flags, PROXY_BIT.into());
        self.b.compare_with(Cond::Ne, bit, 0)
    }

    /// Runs `rare` in a cold block if the condition holds. Unless that ends the block, both ways go on together.
    fn rarely(&mut self, condition: Value, rare: impl FnOnce(&mut Self) -> Result<bool>) -> Result<()> {
        let (aside, done) = (self.b.new_block(), self.b.new_block());
        self.b.exit_if(condition, aside, &[]);
        self.b.jump(done, &[]);
        self.b.switch_to(aside);
        self.b.mark_cold();
        let was_cold = std::mem::replace(&mut self.b.cold, true);
        let goes_on = rare(self);
        self.b.cold = was_cold;
        if goes_on? {
            self.b.jump(done, &[]);
        }
        self.b.switch_to(done);
        Ok(())
    }

    /// At the start of a method: if `this` is a proxy, the call is made in its domain instead.
    pub fn forward_if_proxy(&mut self, method: Method, arguments: &[Item]) -> Result<()> {
        if !self.resolver.sharing().forwards(method) {
            return Ok(());
        }
        let (this, result) = (arguments[0].value()?, method.signature()?.ret);
        let is_proxy = self.is_proxy(this);
        self.rarely(is_proxy, |importer| {
            let handle = importer.b.symbol(Name::MethodHandle(method));
            let remote = importer.b.call_helper(Helper::VirtualEntry, &[this, handle])[0];
            importer.emit_call(Callee::Indirect, Some(remote), arguments, result, false)?;
            let item = importer.stack.pop();
            importer.return_from_method(result, item).map(|()| false)
        })
    }

    /// Brings a proxy's field up to date before a load, or sends it on after a store.
    /// The class's own methods, and the framework, use the fields of real objects only.
    pub fn synchronize_field(&mut self, object: Value, field: Field, is_store: bool) -> Result<()> {
        let (owner, user) = (field.owner(), self.frame().method.owner());
        if !self.resolver.sharing().checks_for_proxy(owner)
            || owner.assembly().is_framework()
            || user.derives_from(owner)?
        {
            return Ok(());
        }
        let is_proxy = self.is_proxy(object);
        self.rarely(is_proxy, |importer| {
            let arguments = [object, importer.b.symbol(Name::FieldObject(field)), importer.b.i32(is_store.into())];
            importer.b.call_helper(Helper::RemoteField, &arguments);
            Ok(true)
        })
    }

    /// At the head of a loop. A poll can abort only a compiled frame with no handlers, so others check for themselves.
    pub fn check_for_abort(&mut self) -> Result<()> {
        let polls_suffice = self.tier != Tier::Interpreted && self.active[0].body.clauses.is_empty();
        if self.resolver.sharing() == Sharing::Alone || polls_suffice || self.frame().method.owner().is_process_wide() {
            return Ok(());
        }
        let thread = self.b.thread();
        let limit = self.b.load(Mem::I64, thread, ThreadContext::STACK_LIMIT, Access::Plain);
        let is_asked = self.b.compare_with(Cond::Eq, limit, ThreadContext::ABORT_REQUESTED as i64);
        self.rarely(is_asked, |importer| {
            importer.b.call_helper(Helper::CheckAbort, &[]);
            Ok(true)
        })
    }
}
