//! `DynamicMethod`: a synthetic method whose IL and tokens come from a managed `Resolver`.

use std::any::Any;
use std::sync::Arc;

use claret_corelib::exceptions::through_loader;
use claret_corelib::method_object;
use claret_corelib::prelude::*;
use claret_metadata::{StoredClause, Token};
use claret_types::{Body, BodySource, Clause, LoadError, Member, Scope, Signature, SignatureScope};
use claret_vm::Word;

/// The managed object is the keeper of the method's own lifetime.
#[derive(Clone)]
struct Resolver {
    lifetime: Lifetime,
    module: Assembly,
}

fn out<T>(place: &mut T) -> Word {
    (std::ptr::from_mut(place) as usize).into()
}

impl Resolver {
    fn object(&self) -> Obj {
        keeper(self.lifetime).expect("a dynamic method is collectible")
    }

    fn call(&self, method: &CoreMethod, arguments: &[Word]) -> Result<Word, LoadError> {
        Thread::with_current(|cx| cx.call_virtual(method.get(), self.object(), arguments)).map_err(through_loader)
    }

    /// The array that a method returns; empty for null.
    fn bytes(&self, method: &CoreMethod, arguments: &[Word]) -> Result<Vec<u8>, LoadError> {
        Ok(self.call(method, arguments)?.object().map(|array| array.elements().to_vec()).unwrap_or_default())
    }

    fn clauses(&self, count: i32, code_size: u32) -> Result<Vec<Clause>, LoadError> {
        let invalid = |cause| LoadError::invalid_program(format!("In a dynamic method, {cause}."));
        let sections = self.bytes(&known::Resolver::GetRawEHInfo, &[])?;
        if count > 0 && !sections.is_empty() {
            return Clause::parse_sections(&sections, code_size).map_err(invalid);
        }
        let clause = |index: i32| {
            let mut stored = StoredClause::default();
            self.call(&known::Resolver::GetEHInfo, &[index.into(), out(&mut stored)])?;
            let [flags, start, length, handler, handler_length, extra] = stored;
            Clause::new(flags, (start, length), (handler, handler_length), extra, code_size).map_err(invalid)
        };
        (0..count).map(clause).collect()
    }

    fn bad_token(&self, token: Token) -> LoadError {
        self.module.malformed(format_args!("token {token} of a dynamic method is not valid here"))
    }
}

impl BodySource for Resolver {
    fn body(&self, _: Method) -> Result<Arc<Body>, LoadError> {
        let (mut max_stack, mut init_locals, mut clause_count) = (0, 0, 0);
        let code = self.bytes(
            &known::Resolver::GetCodeInfo,
            &[out(&mut max_stack), out(&mut init_locals), out(&mut clause_count)],
        )?;
        let locals = Some(self.bytes(&known::Resolver::GetLocalsSignature, &[])?).filter(|blob| !blob.is_empty());
        Ok(Arc::new(Body {
            clauses: self.clauses(clause_count, code.len() as u32)?,
            code: code.into(),
            init_locals: init_locals != 0,
            locals: locals.map(|blob| self.module.parse_dynamic_locals(&blob, self)).transpose()?.unwrap_or_default(),
            scope: Box::new(self.clone()),
        }))
    }
}

impl Scope for Resolver {
    fn member(&self, token: Token) -> Result<Member, LoadError> {
        // No code is shared between instantiations, so a member's handle says all that the type beside it does.
        let (mut ty, mut method, mut field) = (0usize, None::<Method>, None::<Field>);
        self.call(&known::Resolver::ResolveToken, &[token.0.into(), out(&mut ty), out(&mut method), out(&mut field)])?;
        match (method, field) {
            (Some(method), _) => Ok(Member::Method(method)),
            (_, Some(field)) => Ok(Member::Field(field)),
            _ if ty == 0 => Err(self.bad_token(token)),
            _ => self.handle(ty as u64).map(Member::Type),
        }
    }

    fn signature(&self, token: Token) -> Result<Signature, LoadError> {
        let is_call = !token.is(claret_metadata::Table::StandAloneSig);
        let blob = self.bytes(&known::Resolver::ResolveSignature, &[token.0.into(), is_call.into()])?;
        if blob.is_empty() {
            return self.member(token)?.as_method().ok_or_else(|| self.bad_token(token))?.signature().cloned();
        }
        self.module.parse_dynamic_signature(&blob, self)
    }

    fn string(&self, token: Token) -> Result<Vec<u16>, LoadError> {
        let string = self.call(&known::Resolver::GetStringLiteral, &[token.0.into()])?.object();
        string.map(|string| string.elements().to_vec()).ok_or_else(|| self.bad_token(token))
    }
}

impl SignatureScope for Resolver {
    fn token(&self, token: Token) -> Result<Type, LoadError> {
        self.member(token)?.as_type().ok_or_else(|| self.bad_token(token))
    }

    fn handle(&self, handle: u64) -> Result<Type, LoadError> {
        if handle == 0 {
            return Err(self.module.malformed("a dynamic method's signature has a null type handle"));
        }
        // SAFETY: CoreLib writes only real handles. A program that supplies its own bytes is trusted as its IL is.
        let ty = unsafe { TypeHandle::from_address(handle as usize) }.ty();
        self.lifetime.need(ty.lifetime());
        Ok(ty)
    }
}

#[qcall("ModuleHandle_GetDynamicMethod")]
fn define(
    cx: &Thread,
    QCall(module): QCall<Assembly>,
    name: Terminated<u8>,
    signature: Buffer<u8>,
    resolver: ObjectOnStack,
    result: ObjectOnStack,
) -> Throws<()> {
    let object = resolver.get().ok_or(Fault::NullReference)?;
    // Its finalizer only asks for the method to be freed, which its death now does.
    runtime().heap.suppress_finalize(object.address());
    let lifetime = cx.begin_lifetime(object);
    let resolver = Resolver { lifetime, module };
    let signature = module.parse_dynamic_signature(&signature.to_vec(), &resolver)?;
    let name = String::from_utf8_lossy(&name.units().unwrap_or_default()).into_owned();
    let method = Method::synthetic_in(lifetime, module.module_type()?, name, signature, Box::new(resolver));
    result.set(Some(method_object(cx, method)?));
    Ok(())
}

/// The runtime's own stubs have no `Resolver`.
#[fcall("RuntimeMethodHandle::GetResolver")]
fn resolver(_: &Thread, method: Method) -> Option<Obj> {
    (method.source()? as &dyn Any).downcast_ref::<Resolver>().map(|resolver| resolver.object())
}

/// Only the resolver's finalizer leads here, and `define` suppresses that.
#[qcall("RuntimeMethodHandle_Destroy")]
fn destroy(_: &Thread, _: Method) {}
