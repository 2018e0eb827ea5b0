//! Calls, object creation and method addresses.
//!
//! A small struct travels as one value for each part. A larger one is passed as the address of a copy
//! that the callee owns, and is returned through an address that comes after the other arguments.

use claret_ir::{Access, Binary, Callee, Helper, Terminator, Ty, Types, Value};
use claret_types::{LoadError, LoadErrorKind, Method, Shape, Signature, Type};

use smallvec::SmallVec;

use crate::item::{Item, Place};
use crate::method::{Importer, Tier};
use crate::translate::Prefixes;
use crate::{Error, Name, Result};

/// How deep calls may be expanded within each other, by inlining or as intrinsics. Every recursion of the importer
/// goes through [`Importer::call_direct`], so this bounds them all.
const MOST_NESTED_CALLS: usize = 48;

/// A call whose arguments, `this` included, have their parameters' shapes.
pub struct Call<'a> {
    pub method: Method,
    pub arguments: &'a [Item],
    pub readonly: bool,
    pub tail: bool,
    /// Whether it reaches the receiver's override.
    pub is_virtual: bool,
}

impl<'a> Call<'a> {
    pub fn new(method: Method, arguments: &'a [Item]) -> Call<'a> {
        Call { method, arguments, readonly: false, tail: false, is_virtual: false }
    }

    pub fn value(&self, index: usize) -> Result<Value> {
        self.arguments[index].value()
    }
}

pub fn machine_results(ty: Type) -> Result<Types> {
    let mut results = Types::new();
    match ty.shape()? {
        Shape::Void | Shape::Memory(_) => {}
        Shape::Scalar(mem) => results.push(mem.ty()),
        Shape::Parts(parts) => results.extend(parts.parts.iter().map(|(_, mem)| mem.ty())),
    }
    Ok(results)
}

impl Importer<'_> {
    /// Pops arguments of these types, leaving `this`.
    pub fn pop_arguments(&mut self, types: &[Type]) -> Result<Vec<Item>> {
        let first = self.stack.len().checked_sub(types.len()).ok_or(Error::Invalid("a call lacks arguments"))?;
        let mut arguments = Vec::with_capacity(types.len() + 1);
        arguments.extend(self.stack.drain(first..));
        for (argument, &ty) in arguments.iter_mut().zip(types) {
            let item = std::mem::replace(argument, Value::default().into());
            *argument = self.coerce(item, ty)?;
        }
        Ok(arguments)
    }

    fn pop_receiver(&mut self) -> Result<Item> {
        let item = self.pop()?;
        Ok(Item::Scalar(self.as_address(item.value()?)?, item.class()))
    }

    pub fn call_instruction(&mut self, mut method: Method, mut is_virtual: bool, prefixes: &Prefixes) -> Result<()> {
        let signature = method.signature()?;
        if signature.is_vararg() {
            return Err(Error::Invalid("the vararg calling convention is not supported"));
        }
        if is_virtual && method.is_static() {
            return Err(LoadError::missing_method(method).into());
        }
        if self.intrinsic_on_boxes(method)? {
            return Ok(());
        }
        let mut arguments = self.pop_arguments(&signature.params)?;
        if !signature.has_this {
            if let Some(ty) = prefixes.constrained {
                method = Self::implementation(ty, method)?;
            }
            return self.call_direct(method, arguments, prefixes.tail);
        }

        if let Some(ty) = prefixes.constrained {
            is_virtual = self.constrain(ty, &mut method)?;
        } else if !is_virtual {
            method = method.own_override()?;
        }
        if is_virtual
            && method.is_virtual()
            && let Some(Item::Boxed(ty, value)) = self.stack.last().cloned()
        {
            // Nobody else can see this box, so the method may as well work on a copy.
            let target = Self::implementation(ty, method)?;
            if target.owner() == ty && !prefixes.tail {
                *self.stack.last_mut().expect("it holds the box") = self.spill(ty, *value)?.into();
                (method, is_virtual) = (target, false);
            }
        }
        arguments.insert(0, self.pop_receiver()?);
        if is_virtual {
            self.b.null_check(arguments[0].value()?);
        }
        if is_virtual && method.is_virtual() {
            return self.call_virtual(method, arguments, prefixes.tail);
        }
        if prefixes.readonly && self.intrinsic(&Call { readonly: true, ..Call::new(method, &arguments) })? {
            return Ok(());
        }
        self.call_direct(method, arguments, prefixes.tail)
    }

    /// Turns the byref on the stack into the receiver. Returns whether the call is still virtual.
    fn constrain(&mut self, ty: Type, method: &mut Method) -> Result<bool> {
        if ty.is_value_type() && method.is_virtual() {
            let hashes_enum = ty.is_enum() && method.name() == "GetHashCode";
            let ty = if hashes_enum { ty.underlying() } else { ty };
            let target = Self::implementation(ty, *method)?;
            if target.owner() == ty {
                *method = target;
                return Ok(false);
            }
        } else if ty.is_value_type() && method.owner() == ty {
            return Ok(false);
        }
        let value = self.pop_address().and_then(|address| self.load_at(ty, address, Access::Plain))?;
        let receiver = self.box_item(value, ty)?;
        self.stack.push(receiver);
        Ok(true)
    }

    pub fn call_direct(&mut self, method: Method, arguments: Vec<Item>, tail: bool) -> Result<()> {
        if self.nested_calls == MOST_NESTED_CALLS {
            let code = self.b.intern(Name::Code(method));
            return self.emit_call(Callee::Direct(code), None, &arguments, method.signature()?.ret, tail);
        }
        self.nested_calls += 1;
        let outcome = self.expand_or_call(method, arguments, tail);
        self.nested_calls -= 1;
        outcome
    }

    fn expand_or_call(&mut self, method: Method, arguments: Vec<Item>, tail: bool) -> Result<()> {
        if self.intrinsic(&Call { tail, ..Call::new(method, &arguments) })? {
            return Ok(());
        }
        if method.is_abstract() {
            return Err(Error::Load(LoadError::bad_image(method.assembly(), format!("{method} is abstract"))));
        }
        if !self.try_inline(method, &arguments) {
            let code = self.b.intern(Name::Code(method));
            self.expect_call(method);
            let returns = self.may_return(method);
            self.emit_call(Callee::Direct(code), None, &arguments, method.signature()?.ret, tail && returns)?;
            if !returns {
                self.b.mark_cold();
                self.reachable = false;
            }
        }
        self.refine_result(method);
        Ok(())
    }

    /// Pushes the result, if there is one.
    pub fn emit_call(
        &mut self,
        callee: Callee,
        address: Option<Value>,
        arguments: &[Item],
        result: Type,
        tail: bool,
    ) -> Result<()> {
        let replaces_frame = tail && self.can_replace_frame(result)? && !self.may_pass_localloc(arguments);
        let moved = if replaces_frame { Some(self.move_out_of_frame(arguments)?) } else { None };
        let mut args = SmallVec::<[Value; 16]>::from_iter(address);
        moved.as_deref().unwrap_or(arguments).iter().for_each(|argument| args.extend_from_slice(argument.registers()));
        let (results, shape) = (machine_results(result)?, result.shape()?);
        if moved.is_some() {
            args.extend(self.result_buffer);
            self.free_side_stack();
            let signature = self.b.signature_for(callee, &args, &results);
            self.b.terminate(Terminator::TailCall(callee, signature, args[..].into()));
            self.reachable = false;
            return Ok(());
        }
        let buffer = matches!(shape, Shape::Memory(_)).then(|| self.temporary(result)).transpose()?;
        // The collector may look at it before the callee has filled it.
        if let Some(buffer) = buffer.filter(|_| shape.has_tracked() && self.tier != Tier::Interpreted) {
            self.zero(result, buffer)?;
        }
        args.extend(buffer);
        let values = self.b.call(callee, &args, &results);
        if !matches!(shape, Shape::Void) {
            self.stack.push(Self::assemble(result, &mut values.into_iter().chain(buffer))?);
        }
        Ok(())
    }

    /// A large argument is a copy in this frame, which a tail call ends. It moves to where one of this method's own
    /// large arguments is, or else to a room that the runtime keeps for the chain of calls.
    fn move_out_of_frame(&mut self, arguments: &[Item]) -> Result<Vec<Item>> {
        let mut sizes = Vec::new();
        for argument in arguments {
            if let Item::Memory(ty, _) = argument {
                sizes.push(ty.storage()?);
            }
        }
        let mut addresses = self.own_places(&sizes).unwrap_or_else(|| self.places_in_room(&sizes)).into_iter();
        let mut moved = arguments.to_vec();
        for (argument, moved) in arguments.iter().zip(&mut moved) {
            if let Item::Memory(ty, address) = moved {
                *address = addresses.next().expect("each has a place");
                self.store(*ty, Place::in_frame(*address), argument.clone())?;
            }
        }
        Ok(moved)
    }

    /// One of the method's own large arguments for each size and alignment, if they all fit.
    fn own_places(&self, sizes: &[(u32, u32)]) -> Option<Vec<Value>> {
        let (mut free, mut places) = (self.large_arguments.clone(), Vec::new());
        for &(size, align) in sizes {
            let fitting = free.iter().enumerate().filter(|(_, (room, _))| room.0 >= size && room.1 >= align);
            let (best, _) = fitting.min_by_key(|(_, (room, _))| *room)?;
            places.push(free.swap_remove(best).1);
        }
        Some(places)
    }

    fn places_in_room(&mut self, sizes: &[(u32, u32)]) -> Vec<Value> {
        let (mut offsets, mut total) = (Vec::new(), 0i64);
        for &(size, _) in sizes {
            offsets.push(total);
            total += i64::from(size.next_multiple_of(16));
        }
        let total = self.b.i64(total);
        let room = self.b.call_helper(Helper::TailRoom, &[total])[0];
        offsets.into_iter().map(|offset| self.b.binary_with(Binary::Add, room, offset)).collect()
    }

    fn can_replace_frame(&self, result: Type) -> Result<bool> {
        let own = self.root().signature()?.ret;
        let are_alike = match (own.shape()?, result.shape()?) {
            (Shape::Scalar(own), Shape::Scalar(other)) => own == other,
            _ => own == result,
        };
        Ok(are_alike && !self.is_inlining() && self.b.handler.is_none())
    }

    /// Passing `localloc`'s memory to a tail call is not allowed, but works on CoreCLR.
    fn may_pass_localloc(&self, arguments: &[Item]) -> bool {
        let may_be_address = |argument: &Item| match *argument {
            Item::Scalar(value, class) => class.is_none() && matches!(self.b.ty(value), Ty::I64 | Ty::Byref),
            Item::Parts(ty, _) | Item::Memory(ty, _) => ty.is_byref_like(),
            _ => false,
        };
        self.active.last().is_some_and(|frame| frame.flow.has_localloc) && arguments.iter().any(may_be_address)
    }

    pub fn calli(&mut self, signature: &Signature, tail: bool) -> Result<()> {
        let address = self.pop_address()?;
        let mut arguments = self.pop_arguments(&signature.params)?;
        if signature.has_this && !signature.explicit_this {
            arguments.insert(0, self.pop_receiver()?);
        }
        if signature.is_unmanaged() {
            let is_exact = !signature.params.iter().chain([&signature.ret]).any(|ty| ty.has_placeholders());
            crate::structure::require(is_exact, "how it calls C depends on its type arguments")?;
            if let Some(stub) = self.resolver.calli_stub(self.frame().method, signature)? {
                arguments.push(self.b.number(address).into());
                return self.call_direct(stub, arguments, false);
            }
            return self.call_native(address, signature, arguments);
        }
        if let Some(&Name::Entry(method)) = self.b.name(address)
            && method.argument_types()?[..] == signature.params[..]
            && method.signature()?.ret == signature.ret
            && !signature.has_this
        {
            return self.call_direct(method, arguments, tail);
        }
        self.b.null_check(address);
        self.emit_call(Callee::Indirect, Some(address), &arguments, signature.ret, tail)
    }

    /// Whether two methods' arguments and results travel in the same way.
    fn takes_the_same(a: Method, b: Method) -> Result<bool> {
        let registers = |method: Method| -> Result<Vec<Vec<Ty>>> {
            let types = method.argument_types()?.into_iter().chain([method.signature()?.ret]);
            types.map(|ty| Ok(ty.shape()?.registers().map(Ty::untracked).collect())).collect()
        };
        Ok(registers(a)? == registers(b)?)
    }

    pub fn jmp(&mut self, method: Method) -> Result<()> {
        let own = self.frame().method;
        if !self.stack.is_empty() || !Self::takes_the_same(own, method)? {
            return Err(Error::Invalid("jmp needs an empty stack and a matching signature"));
        }
        for index in 0..self.frame().argument_count {
            let item = self.load_variable(index, false)?;
            self.stack.push(item);
        }
        self.call_instruction(method, false, &Prefixes { tail: true, ..Prefixes::default() })?;
        if self.reachable { self.ret(own.signature()?.ret) } else { Ok(()) }
    }

    pub fn newobj(&mut self, constructor: Method) -> Result<()> {
        let (ty, signature) = (constructor.owner(), constructor.signature()?);
        if constructor.is_static() || !signature.ret.is_void() {
            return Err(Error::Invalid("newobj needs a constructor"));
        }
        if ty.is_abstract() {
            let message = "Instances of abstract classes cannot be created.";
            return Err(LoadError::new(LoadErrorKind::InvalidOperation, message).into());
        }
        let mut arguments = self.pop_arguments(&signature.params)?;
        if ty.is_array() {
            return self.new_array(ty, &arguments).map(|array| self.stack.push(array));
        }
        if ty == self.core().string {
            return self.call_direct(constructor.string_factory()?, arguments, false);
        }
        let this = match ty.is_value_type() {
            true => self.temporary(ty).and_then(|address| self.zero(ty, address).map(|()| address))?.into(),
            false => self.allocate(ty)?,
        };
        arguments.insert(0, this.clone());
        self.call_direct(constructor, arguments, false)?;
        if self.reachable {
            let created = match ty.shape()? {
                _ if !ty.is_value_type() => this,
                Shape::Memory(_) => Item::Memory(ty, this.value()?),
                _ => self.load(ty, Place::in_frame(this.value()?))?,
            };
            self.stack.push(created);
        }
        Ok(())
    }

    pub fn ldftn(&mut self, method: Method, constrained: Option<Type>) -> Result<Value> {
        let method = constrained.map_or(Ok(method), |ty| Self::implementation(ty, method))?;
        let name = if method == self.frame().method && method.pinvoke().is_some() {
            // Only its marshalling stub is ever the body of such a method.
            Name::Import(method)
        } else if method.is_unmanaged_callers_only() {
            Name::NativeEntry(method)
        } else {
            self.expect_call(method);
            Name::Entry(method)
        };
        Ok(self.b.symbol(name))
    }

    pub fn ldvirtftn(&mut self, method: Method) -> Result<Value> {
        let receiver = self.pop_receiver()?;
        self.b.null_check(receiver.value()?);
        let target = if method.is_virtual() { Self::devirtualize(method, receiver.class()) } else { Some(method) };
        if let Some(target) = target.filter(|target| !target.owner().is_value_type()) {
            return Ok(self.b.symbol(Name::Entry(target)));
        }
        let handle = self.b.symbol(Name::MethodHandle(method));
        Ok(self.b.call_helper(Helper::VirtualEntry, &[receiver.value()?, handle])[0])
    }
}
