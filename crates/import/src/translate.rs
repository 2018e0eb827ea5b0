//! The meaning of each instruction, as an index into the other modules.

use claret_ir::{Access, Cond, Helper, Ty, Unary, Value};
use claret_metadata::Token;
use claret_metadata::il::{Il, Prim};
use claret_types::known;
use claret_types::{Field, LoadError, LoadErrorKind, Member, Method, Type};

use crate::item::{Class, Item, Place};
use crate::method::Importer;
use crate::{Error, Name, Result};

#[derive(Clone, Copy, Default)]
pub struct Prefixes {
    pub constrained: Option<Type>,
    pub readonly: bool,
    pub tail: bool,
    pub volatile: bool,
    /// The offset of the next instruction.
    pub next_offset: Option<u32>,
}

impl Prefixes {
    pub fn access(&self) -> Access {
        if self.volatile { Access::Volatile } else { Access::Plain }
    }

    fn fall_through(&self) -> Result<u32> {
        self.next_offset.ok_or(Error::Invalid("control runs off the end"))
    }
}

impl Importer<'_> {
    /// `next` is the following instruction, if it is in the same block.
    pub fn translate(&mut self, instruction: &Il, next: Option<&Il>, prefixes: &mut Prefixes) -> Result<()> {
        let field_follows = matches!(next, Some(Il::Ldfld(_)));
        let pushed: Item = match *instruction {
            Il::Nop | Il::Break | Il::No(_) | Il::Unaligned(_) => return Ok(()),
            Il::Constrained(token) => return self.ty(token).map(|ty| prefixes.constrained = Some(ty)),
            Il::Readonly | Il::Tail | Il::Volatile => {
                prefixes.readonly |= *instruction == Il::Readonly;
                prefixes.tail |= *instruction == Il::Tail;
                prefixes.volatile |= *instruction == Il::Volatile;
                return Ok(());
            }

            Il::Ldarg(index) => self.load_variable(self.argument(index)?, field_follows)?,
            Il::Ldloc(index) => self.load_variable(self.local(index)?, field_follows)?,
            Il::Ldarga(index) => self.variable_address(self.argument(index)?)?.into(),
            Il::Ldloca(index) => self.variable_address(self.local(index)?)?.into(),
            Il::Starg(index) => return self.pop().and_then(|item| self.store_variable(self.argument(index)?, item)),
            Il::Stloc(index) => return self.pop().and_then(|item| self.store_variable(self.local(index)?, item)),

            Il::Ldnull => self.b.i64(0).into(),
            Il::LdcI4(value) => self.b.i32(value).into(),
            Il::LdcI8(value) => self.b.i64(value).into(),
            Il::LdcR4(value) => self.b.constant(Ty::F32, value.to_bits().into()).into(),
            Il::LdcR8(value) => self.b.f64(value).into(),
            Il::Ldstr(token) => self.literal(self.frame().body.scope.string(token)?),
            Il::Ldtoken(token) => self.load_token(token)?,
            Il::Dup => self.duplicate()?,
            Il::Pop => return self.discard(),

            Il::Binary(op) => self.binary(op)?.into(),
            Il::Shift(op) => self.shift(op)?.into(),
            Il::Neg => self.pop_number().map(|value| self.b.unary(Unary::Neg, value, self.b.ty(value)))?.into(),
            Il::Not => self.pop_integer().map(|value| self.b.unary(Unary::Not, value, self.b.ty(value)))?.into(),
            Il::Compare(cond) => self.compare(cond, false)?.into(),
            // Only when `conv.r4` directly follows `conv.r.un` is there no rounding to a double between them.
            Il::Conv { to: Prim::F64, unsigned_source: true, .. }
                if let Some(Il::Conv { to: Prim::F32, .. }) = next =>
            {
                self.conv(Prim::F32, false, true)?.into()
            }
            Il::Conv { to, checked, unsigned_source } => self.conv(to, checked, unsigned_source)?.into(),
            Il::Ckfinite => self.check_finite()?.into(),

            Il::Branch(target) => return self.goto(target),
            Il::BranchIf(sense, target) => return self.branch_if(sense, target, prefixes.fall_through()?),
            Il::BranchCompare(cond, target) => {
                return self.compare(cond, true).and_then(|holds| self.branch(holds, target, prefixes.fall_through()?));
            }
            Il::Switch(ref targets) => return self.switch(targets, prefixes.fall_through()?),
            Il::Ret => return self.ret(self.frame().method.signature()?.ret),
            Il::Leave(target) => return self.leave(target),
            Il::Throw => return self.pop_address().map(|exception| self.throw(Helper::Throw, &[exception])),
            Il::Rethrow => return self.rethrow(),
            Il::Endfinally => return self.endfinally(),
            Il::Endfilter => return self.ret(self.core().i32),

            Il::Call(token) => return self.call_instruction(self.method(token)?, false, prefixes),
            Il::Callvirt(token) => return self.call_instruction(self.method(token)?, true, prefixes),
            Il::Calli(token) => return self.calli(&self.frame().body.scope.signature(token)?, prefixes.tail),
            Il::Jmp(token) => return self.jmp(self.method(token)?),
            Il::Newobj(token) => return self.newobj(self.method(token)?),
            Il::Ldftn(token) => self.ldftn(self.method(token)?, prefixes.constrained)?.into(),
            Il::Ldvirtftn(token) => self.ldvirtftn(self.method(token)?)?.into(),

            Il::Ldind(Prim::Ref) => self.load_indirect(self.core().object, prefixes)?.value()?.into(),
            Il::Ldind(prim) => self.load_indirect(self.prim(prim), prefixes)?,
            Il::Ldobj(token) => self.load_indirect(self.ty(token)?, prefixes)?,
            Il::Stind(prim) => return self.store_indirect(self.prim(prim), prefixes),
            Il::Stobj(token) => return self.store_indirect(self.ty(token)?, prefixes),
            Il::Cpobj(token) => return self.copy_object(self.ty(token)?, prefixes),
            Il::Initobj(token) => return self.init_object(self.ty(token)?),
            Il::Cpblk => return self.pop_values().and_then(|[to, from, size]| self.copy_block(to, from, size)),
            Il::Initblk => return self.pop_values().and_then(|[to, byte, size]| self.fill_block(to, byte, size)),
            Il::Localloc => self.localloc()?.into(),
            Il::Sizeof(token) => self.b.i32(self.ty(token)?.storage()?.0 as i32).into(),

            Il::Ldfld(token) => self.load_field(self.field(token)?, prefixes)?,
            Il::Ldflda(token) => self.field_address(self.field(token)?)?.into(),
            Il::Stfld(token) => return self.store_field(self.field(token)?, prefixes),
            Il::Ldsfld(token) => self.load_static(self.field(token)?, prefixes)?,
            Il::Ldsflda(token) => self.static_address(self.field(token)?)?.into(),
            Il::Stsfld(token) => {
                return self.pop().and_then(|item| self.store_static(self.field(token)?, item, prefixes));
            }

            Il::Castclass(token) => self.pop_lazily().and_then(|item| self.cast(item, self.accessible_type(token)?))?,
            Il::Isinst(token) => {
                self.pop_lazily().and_then(|item| self.is_instance(item, self.accessible_type(token)?))?
            }
            Il::Box(token) => self.pop().and_then(|item| self.box_item(item, self.accessible_type(token)?))?,
            Il::Unbox(token) => self.pop().and_then(|item| self.unbox(item, self.accessible_type(token)?))?.into(),
            Il::UnboxAny(token) => {
                self.pop_lazily().and_then(|item| self.unbox_any(item, self.accessible_type(token)?))?
            }

            Il::Newarr(token) => self.new_vector(self.accessible_type(token)?)?,
            Il::Ldlen => {
                self.pop_address().map(|array| self.length(array)).map(|length| self.b.widen(length, true))?.into()
            }
            Il::Ldelema(token) => self.element_address(self.ty(token)?, prefixes.readonly)?.into(),
            Il::Ldelem(prim) => self.load_element(self.prim(prim))?,
            Il::LdelemAny(token) => self.load_element(self.ty(token)?)?,
            Il::Stelem(prim) => return self.store_element(self.prim(prim)),
            Il::StelemAny(token) => return self.store_element(self.ty(token)?),

            Il::Arglist => return Err(Error::Invalid("the vararg calling convention is not supported")),
            Il::Mkrefany(token) => self.make_typed_reference(self.accessible_type(token)?)?,
            Il::Refanyval(token) => self.typed_reference_value(self.ty(token)?)?.into(),
            Il::Refanytype => return self.typed_reference_type(),
        };
        self.stack.push(pushed);
        Ok(())
    }

    fn member(&self, token: Token) -> Result<Member> {
        Ok(self.frame().body.scope.member(token)?)
    }

    fn misplaced(&self, token: Token) -> Error {
        self.frame().method.assembly().malformed(format_args!("token {token} is of the wrong kind")).into()
    }

    fn ty(&self, token: Token) -> Result<Type> {
        match self.member(token)? {
            Member::Type(ty) if !ty.is_open() => Ok(ty),
            Member::Type(ty) => Err(ty.wrong_argument_count().into()),
            _ => Err(self.misplaced(token)),
        }
    }

    /// Only the instructions that make or test objects need access to their type.
    fn accessible_type(&self, token: Token) -> Result<Type> {
        let ty = self.ty(token)?;
        self.frame().body.scope.check_access(token, Member::Type(ty))?;
        Ok(ty)
    }

    fn accessible_member(&self, token: Token) -> Result<Member> {
        let member = self.member(token)?;
        self.frame().body.scope.check_access(token, member)?;
        Ok(member)
    }

    fn method(&self, token: Token) -> Result<Method> {
        match self.accessible_member(token)? {
            Member::Method(method) if !method.is_open() => Ok(method),
            Member::Method(method) if method.owner().is_open() => Err(method.owner().wrong_argument_count().into()),
            Member::Method(_) => Err(Error::Invalid("a token is not that of a closed method")),
            _ => Err(self.misplaced(token)),
        }
    }

    fn field(&self, token: Token) -> Result<Field> {
        match self.accessible_member(token)? {
            Member::Field(field) if field.is_literal() => Err(LoadError::new(
                LoadErrorKind::MissingField,
                format!("Field not found: '{}.{}'.", field.owner(), field.name()),
            )
            .into()),
            Member::Field(field) if !field.owner().is_open() => Ok(field),
            Member::Field(field) => Err(field.owner().wrong_argument_count().into()),
            _ => Err(self.misplaced(token)),
        }
    }

    fn prim(&self, prim: Prim) -> Type {
        let core = self.core();
        match prim {
            Prim::I8 => core.i8,
            Prim::U8 => core.u8,
            Prim::I16 => core.i16,
            Prim::U16 => core.u16,
            Prim::I32 | Prim::U32 => core.i32,
            Prim::I64 | Prim::U64 | Prim::ISize | Prim::USize => core.i64,
            Prim::F32 => core.f32,
            Prim::F64 => core.f64,
            Prim::Ref => core.object,
        }
    }

    /// The top item, which may be a box that has not been allocated.
    pub fn pop_lazily(&mut self) -> Result<Item> {
        self.stack.pop().ok_or(Error::Invalid("the stack is empty"))
    }

    pub fn pop(&mut self) -> Result<Item> {
        self.pop_lazily().and_then(|item| self.allocate_box(item))
    }

    /// A box that is not used is not allocated, but one that could not be is still an error.
    fn discard(&mut self) -> Result<()> {
        match self.pop_lazily()? {
            item @ Item::Boxed(ty, _) if ty.is_byref_like() => self.allocate_box(item).map(drop),
            _ => Ok(()),
        }
    }

    pub fn pop_value(&mut self) -> Result<Value> {
        self.pop()?.value()
    }

    /// In the order in which they were pushed.
    pub fn pop_values<const N: usize>(&mut self) -> Result<[Value; N]> {
        let mut values = [Value::default(); N];
        for value in values.iter_mut().rev() {
            *value = self.pop_value()?;
        }
        Ok(values)
    }

    pub fn pop_number(&mut self) -> Result<Value> {
        self.pop_value().map(|value| self.b.number(value))
    }

    pub fn pop_integer(&mut self) -> Result<Value> {
        self.pop_condition().map(|value| self.b.number(value))
    }

    /// An integer or an address.
    fn pop_condition(&mut self) -> Result<Value> {
        let value = self.pop_value()?;
        if self.b.ty(value).is_integer() { Ok(value) } else { Err(Error::Invalid("a float where an integer belongs")) }
    }

    /// A pointer, byref or reference.
    pub fn pop_address(&mut self) -> Result<Value> {
        self.pop_value().and_then(|value| self.as_address(value))
    }

    fn duplicate(&mut self) -> Result<Item> {
        let item = self.pop()?;
        self.stack.push(item.clone());
        match item {
            Item::Memory(ty, address) => self.load(ty, Place::in_frame(address)),
            item => Ok(item),
        }
    }

    fn branch_if(&mut self, sense: bool, target: u32, next: u32) -> Result<()> {
        let holds = match self.stack.last() {
            Some(Item::Boxed(..)) => self.pop_lazily().map(|_| self.b.i32(1))?,
            _ => self.pop_condition().map(|value| self.b.compare_with(Cond::Ne, value, 0))?,
        };
        if sense { self.branch(holds, target, next) } else { self.branch(holds, next, target) }
    }

    pub fn literal(&mut self, text: Vec<u16>) -> Item {
        Item::Scalar(self.b.symbol(Name::Literal(text.into())), Class::exactly(self.core().string))
    }

    fn load_token(&mut self, token: Token) -> Result<Item> {
        let (handle, name) = match self.member(token)? {
            Member::Type(ty) => (&known::RuntimeTypeHandle, Name::RuntimeType(ty)),
            Member::Method(method) => (&known::RuntimeMethodHandle, Name::MethodObject(method)),
            Member::Field(field) => (&known::RuntimeFieldHandle, Name::FieldObject(field)),
        };
        let handle = handle.get_in(self.root().owner().loader());
        Ok(Item::Parts(handle, [self.b.symbol(name)].into_iter().collect()))
    }
}
