//! Calling managed methods.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use claret_corelib::hosted::exception;
use claret_types::known;
use claret_types::{LoadError, Method, Passing, Type};
use claret_vm::{Caller, Entry, Obj, Thread, Throws, TypeHandle, entry};

use super::values::sealed::{FromManaged, ToManaged};
use super::{Domain, Output, Parameter, Result};

/// A tuple of up to ten [`Parameter`]s.
pub trait Parameters: sealed::Sealed {
    /// The tuple itself, with any borrows lasting for `'a`.
    type Given<'a>;

    #[doc(hidden)]
    fn fit(types: &[Type]) -> bool;

    /// Gives `call` the addresses of the managed values.
    #[doc(hidden)]
    fn lower<R>(
        given: Self::Given<'_>,
        cx: &Thread,
        types: &[Type],
        call: impl FnOnce(&[usize]) -> Throws<R>,
    ) -> Throws<R>;
}

/// A tuple of up to ten [`Output`]s, which a [`crate::Closure`] receives.
pub trait Received: sealed::Sealed + Sized {
    #[doc(hidden)]
    fn fit(types: &[Type]) -> bool;

    /// # Safety
    /// `addresses` must be those of values of types that fit.
    #[doc(hidden)]
    unsafe fn lift(cx: &Thread, addresses: &[usize]) -> Throws<Self>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $first_value:ident $($rest:ident)*) => {
        tuples!(@one $first $first_value $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($ty:ident $value:ident)*) => {
        impl<$($ty),*> sealed::Sealed for ($($ty,)*) {}

        impl<$($ty: Parameter),*> Parameters for ($($ty,)*) {
            type Given<'a> = ($($ty::Given<'a>,)*);

            fn fit(types: &[Type]) -> bool {
                matches!(*types, [$($value),*] if true $(&& <$ty as ToManaged>::fits($value))*)
            }

            #[inline]
            fn lower<R>(($($value,)*): Self::Given<'_>, _cx: &Thread, types: &[Type], call: impl FnOnce(&[usize]) -> Throws<R>) -> Throws<R> {
                let mut _types = types.iter().copied();
                $(let mut $value = $value.lower(_cx, _types.next().expect("the types fit"))?;)*
                call(&[$(&raw mut $value as usize),*])
            }
        }

        impl<$($ty: Output),*> Received for ($($ty,)*) {
            fn fit(types: &[Type]) -> bool {
                matches!(*types, [$($value),*] if true $(&& <$ty as FromManaged>::fits($value))*)
            }

            unsafe fn lift(_cx: &Thread, addresses: &[usize]) -> Throws<Self> {
                let [$($value),*] = *addresses else { unreachable!("the types fit") };
                // SAFETY: the caller's promise.
                Ok(($($ty::lift(_cx, unsafe { ($value as *const <$ty as FromManaged>::Raw).read_unaligned() })?,)*))
            }
        }
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j);

enum Kind {
    /// It is called at this address.
    Direct(Entry),
    Virtual(Method),
    Constructor(Method),
}

/// A managed method that takes the tuple `P` and returns `R`. Any thread may call it.
pub struct Function<P, R> {
    domain: Domain,
    /// These two may be used only inside the domain.
    kind: Kind,
    types: Box<[Type]>,
    passing: Passing,
    signature: PhantomData<fn(P) -> R>,
}

impl<P: Parameters, R: Output> Function<P, R> {
    pub(super) fn find(domain: &Domain, class: Type, name: &str) -> Throws<Self> {
        let searched = if name == ".ctor" { &[class][..] } else { class.ancestors()? };
        for owner in searched.iter().rev() {
            let methods = owner.methods_named(name)?.into_iter().map(|method| Function::bind(domain, method));
            let mut fitting = methods.collect::<Throws<Vec<_>>>()?.into_iter().flatten();
            match (fitting.next(), fitting.next()) {
                (Some(only), None) => return Ok(only),
                (Some(_), Some(_)) => {
                    let message = format!("Several overloads of '{class}.{name}' fit these Rust types.");
                    return Err(exception(&known::AmbiguousMatchException, &message));
                }
                (None, _) => {}
            }
        }
        let [taken, returned] = [std::any::type_name::<P>(), std::any::type_name::<R>()];
        Err(LoadError::missing_method(format_args!("{class}.{name}, taking {taken} and returning {returned}")).into())
    }

    /// `None` if the method does not fit.
    fn bind(domain: &Domain, method: Method) -> Throws<Option<Self>> {
        let (owner, signature) = (method.owner(), method.signature()?);
        let this = (!method.is_static()).then_some(owner);
        let all = Vec::from_iter(this.into_iter().chain(signature.params.iter().copied()));
        let (types, result) = if method.is_constructor() { (&all[1..], owner) } else { (&all[..], signature.ret) };
        let is_callable = !method.is_open()
            && !method.is_unmanaged_callers_only()
            && this.is_none_or(Type::is_reference)
            && !(method.is_constructor()
                && (owner.is_abstract() || owner.is_delegate() || owner == owner.loader().core().string));
        if !is_callable || !P::fit(types) || !R::fits(result) {
            return Ok(None);
        }
        let kind = match () {
            () if method.is_static() => Kind::Direct(entry(method)),
            () if method.is_constructor() => Kind::Constructor(method),
            () => Kind::Virtual(method),
        };
        let passing = Passing::managed(all.iter().copied(), signature.ret)?;
        Ok(Some(Function { domain: domain.clone(), kind, types: types.into(), passing, signature: PhantomData }))
    }

    /// Runs the method in its domain, on this thread.
    #[inline]
    pub fn call(&self, arguments: P::Given<'_>) -> Result<R> {
        self.domain.enter(|cx| {
            P::lower(arguments, cx, &self.types, |arguments| {
                let mut raw = MaybeUninit::<R::Raw>::zeroed();
                // SAFETY: the types fit, so the values are the parameters' and the room is the result's.
                unsafe {
                    match self.kind {
                        Kind::Direct(code) => {
                            cx.invoke_with(code, &self.passing, arguments, raw.as_mut_ptr() as usize, Caller::Runtime)?
                        }
                        _ => self.call_on_object(cx, arguments, raw.as_mut_ptr() as usize)?,
                    }
                    R::lift(cx, raw.assume_init())
                }
            })
        })
    }

    /// # Safety
    /// As for [`Thread::invoke_with`], less a constructor's `this`.
    unsafe fn call_on_object(&self, cx: &Thread, arguments: &[usize], result: usize) -> Throws<()> {
        // SAFETY: the caller's promise. A constructor's result is a reference, and serves as its `this`.
        unsafe {
            match self.kind {
                Kind::Virtual(method) => {
                    let this =
                        Obj::from_address(*(arguments[0] as *const usize)).ok_or(claret_vm::Fault::NullReference)?;
                    cx.invoke_with(this.override_entry(method)?, &self.passing, arguments, result, Caller::Runtime)
                }
                Kind::Constructor(method) => {
                    *(result as *mut usize) = cx.new_object(TypeHandle::of(method.owner())?)?.address();
                    cx.invoke_with(entry(method), &self.passing, &[&[result], arguments].concat(), 0, Caller::Runtime)
                }
                Kind::Direct(code) => cx.invoke_with(code, &self.passing, arguments, result, Caller::Runtime),
            }
        }
    }
}
