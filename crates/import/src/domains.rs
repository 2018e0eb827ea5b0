//! What application domains add to code: statics of their own, calls through proxies, and places to be aborted.

use claret_abi::object::{FLAGS_WORD_OFFSET, PROXY_BIT};
use claret_abi::{FieldUse, ThreadContext};
use claret_ir::{Access, Binary, Callee, Cond, Helper, Mem, Op, Ty, Value};
use claret_metadata::il::Il;
use claret_types::{Field, Member, Method, Sharing, Type};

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
    pub fn rarely(&mut self, condition: Value, rare: impl FnOnce(&mut Self) -> Result<bool>) -> Result<()> {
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

    /// A method that was called on a proxy has been forwarded, so its `this` is none.
    fn is_real(&self, object: Value) -> bool {
        self.active.last().is_some_and(|frame| self.resolver.sharing().checks_for_proxy(frame.method.owner()))
            && self.is_this(object)
    }

    /// Whether a call may need the check that its callee's own code starts with. A program's frame may still be running
    /// when it has created a domain, and be given a proxy of any class.
    pub fn may_call_proxy(&self, method: Method, arguments: &[Item]) -> bool {
        let is_checked = self.resolver.sharing().forwards(method)
            || !self.root().assembly().is_framework() && method.changes_with_domains();
        is_checked && !matches!(arguments.first(), Some(&Item::Scalar(receiver, _)) if self.is_real(receiver))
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

    /// If the object is a proxy, uses the field of the one that it stands for. A load leaves the value in the proxy's
    /// own field. The framework uses the fields of real objects only.
    pub fn forward_field(&mut self, object: Value, field: Field, how: FieldUse, stored: Option<&Item>) -> Result<()> {
        let owner = field.owner();
        if !self.resolver.sharing().checks_for_proxy(owner) || owner.assembly().is_framework() || self.is_real(object) {
            return Ok(());
        }
        let is_proxy = self.is_proxy(object);
        self.rarely(is_proxy, |importer| {
            let value = match stored {
                Some(item) => importer.spill(field.ty()?, item.clone())?,
                None => importer.b.i64(0),
            };
            let arguments = [object, importer.b.symbol(Name::FieldObject(field)), importer.b.i32(how as i32), value];
            importer.b.call_helper(Helper::RemoteField, &arguments);
            Ok(true)
        })
    }

    /// What the current `ldflda` is for. Compilers also use it to load a part of a struct, or to format a number.
    pub fn use_of_address(&self) -> FieldUse {
        let code = &self.frame().flow.code;
        let following = &code[code.partition_point(|instruction| instruction.0 < self.b.site.il_offset)..];
        let is_of_primitive = |token| match self.frame().body.scope.member(token) {
            Ok(Member::Method(method)) => {
                method.owner().primitive().is_some()
                    && method.signature().is_ok_and(|signature| signature.has_this && signature.params.is_empty())
            }
            _ => false,
        };
        match following.iter().find(|instruction| !matches!(instruction.1, Il::Ldflda(_))) {
            Some((_, Il::Ldfld(_))) => FieldUse::Load,
            Some(&(_, Il::Call(token))) if is_of_primitive(token) => FieldUse::Load,
            _ => FieldUse::Address,
        }
    }

    /// A process that may abort threads prepares its code as if it had domains.
    fn may_be_aborted(&self) -> bool {
        self.resolver.sharing() != Sharing::Alone && !self.frame().method.owner().is_process_wide()
    }

    /// At the head of a loop. A poll can abort only a compiled frame with no handlers, so others check for themselves.
    pub fn check_for_abort(&mut self) -> Result<()> {
        let polls_suffice = self.tier != Tier::Interpreted && self.active[0].body.clauses.is_empty();
        if polls_suffice || !self.may_be_aborted() { Ok(()) } else { self.abort_if_asked() }
    }

    /// Once a `leave` is out of a handler, which holds an abort off. `outer` is the innermost clause that it stays in.
    pub fn abort_after_handler(&mut self, outer: Option<usize>, target: u32) -> Result<()> {
        if !self.may_be_aborted() {
            return Ok(());
        }
        let (block, handler, site) = (self.b.current(), self.b.handler, self.b.site);
        self.protect_by(outer)?;
        self.b.switch_to(block);
        self.b.site.il_offset = target;
        self.abort_if_asked()?;
        (self.b.handler, self.b.site) = (handler, site);
        Ok(())
    }

    fn abort_if_asked(&mut self) -> Result<()> {
        let thread = self.b.thread();
        let limit = self.b.load(Mem::I64, thread, ThreadContext::STACK_LIMIT, Access::Plain);
        // A request to stop hides one to abort.
        let is_asked = self.b.compare_with(Cond::GeUn, limit, ThreadContext::ABORT_REQUESTED as i64);
        self.rarely(is_asked, |importer| {
            importer.b.call_helper(Helper::CheckAbort, &[]);
            Ok(true)
        })
    }
}
