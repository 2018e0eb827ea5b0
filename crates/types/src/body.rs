//! A method's IL, with the means to resolve its tokens.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use claret_metadata::{Clause, Token, col};

use crate::error::Within;
use crate::{LoadError, Member, Method, MethodKind, Result, Signature, Site, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    pub ty: Type,
    pub pinned: bool,
}

pub struct Body {
    /// It is borrowed only if it is never freed, so that its address identifies it.
    pub code: Cow<'static, [u8]>,
    pub init_locals: bool,
    pub locals: Vec<Local>,
    /// Innermost first.
    pub clauses: Vec<Clause>,
    pub scope: Box<dyn Scope>,
}

/// What the tokens in one body mean.
pub trait Scope: Send + Sync {
    fn member(&self, token: Token) -> Result<Member>;
    /// The signature of a `calli`, or of a call with variable arguments.
    fn signature(&self, token: Token) -> Result<Signature>;
    fn string(&self, token: Token) -> Result<Vec<u16>>;

    /// Checks that the body may use `member`, which `token` means. Stubs and dynamic methods may use anything.
    fn check_access(&self, _token: Token, _member: Member) -> Result<()> {
        Ok(())
    }

    /// What a debugger calls the start of an instruction, if it may stop there.
    fn written_offset(&self, _offset: u32) -> Option<u32> {
        None
    }

    /// That of the IL that those are offsets in, if the body has been rewritten.
    fn written_size(&self) -> Option<usize> {
        None
    }

    /// Whether the body would mean the same in another process.
    fn is_portable(&self) -> bool {
        true
    }
}

/// Supplies a synthetic method's IL.
pub trait BodySource: Any + Send + Sync {
    fn body(&self, method: Method) -> Result<Arc<Body>>;

    /// Whether it is so little that its callers had better inline it.
    fn is_slight(&self) -> bool {
        false
    }
}

/// The tokens of a method in metadata.
struct ModuleScope(Method);

impl Scope for ModuleScope {
    fn written_offset(&self, offset: u32) -> Option<u32> {
        Some(offset)
    }

    fn member(&self, token: Token) -> Result<Member> {
        let member = self.0.assembly().resolve_member(token, &self.0.generic_context())?;
        if !self.0.assembly().is_trusted() {
            member.validate()?;
        }
        Ok(member)
    }

    fn check_access(&self, token: Token, member: Member) -> Result<()> {
        let (assembly, site) = (self.0.assembly(), Site::in_type(self.0.owner()));
        if assembly.is_trusted() || site.can_use(member, member.owner())? {
            return Ok(());
        }
        // What counts is the token as it is written: generic code may use whatever it is instantiated over, and an
        // inherited member may be named through a class that is more accessible than its owner.
        let generics = self.0.definition().generic_context();
        // A member of a type parameter has no meaning until it is instantiated.
        let Ok(written) = assembly.resolve_member(token, &generics) else { return Ok(()) };
        if site.can_use(written, written.owner())? {
            return Ok(());
        }
        match assembly.class_named_by(token, &generics)? {
            Some(class) if site.can_use(written, class)? => Ok(()),
            _ => Err(LoadError::inaccessible(self.0, member)),
        }
    }

    fn signature(&self, token: Token) -> Result<Signature> {
        self.0.assembly().resolve_signature(token, &self.0.generic_context())
    }

    fn string(&self, token: Token) -> Result<Vec<u16>> {
        self.0.assembly().metadata().user_string(token).within(self.0.assembly())
    }
}

impl Method {
    /// Its IL, with the types of its locals loaded; `None` if it has none. Bodies are not kept.
    pub fn body(self) -> Result<Option<Arc<Body>>> {
        if self.kind() != MethodKind::Metadata {
            return self.source().map(|source| source.body(self)).transpose();
        }
        let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
        let Some(body) = metadata.method_body(self.token()).within(assembly)? else { return Ok(None) };
        let locals = body.locals.present().map(|token| {
            let blob = metadata.get(col::stand_alone_sig::signature, token).within(assembly)?;
            assembly.parse_locals(blob, &self.generic_context())
        });
        let locals = locals.transpose()?.unwrap_or_default();
        if !assembly.is_trusted() {
            self.owner().validate()?;
            locals.iter().filter(|local| local.ty.is_value_type()).try_for_each(|local| local.ty.validate())?;
        }
        Ok(Some(Arc::new(Body {
            code: if assembly.lifetime().is_collectible() { body.code.to_vec().into() } else { body.code.into() },
            init_locals: body.init_locals,
            locals,
            clauses: body.clauses().map_err(|cause| LoadError::invalid_program(format!("In '{self}', {cause}.")))?,
            scope: Box::new(ModuleScope(self)),
        })))
    }

    /// Its IL in metadata, found without resolving anything.
    pub fn il(self) -> Option<&'static [u8]> {
        Some(self.assembly().metadata().method_body(self.token()).ok()??.code)
    }

    pub fn this_type(self) -> Type {
        if self.owner().is_value_type() { self.owner().byref() } else { self.owner() }
    }

    /// As its IL numbers them, from `this`.
    pub fn argument_types(self) -> Result<smallvec::SmallVec<[Type; 8]>> {
        let signature = self.signature()?;
        let this = (signature.has_this && !signature.explicit_this).then(|| self.this_type());
        Ok(this.into_iter().chain(signature.params.iter().copied()).collect())
    }

    pub fn il_size(self) -> Option<u32> {
        self.il().map(|code| code.len() as u32)
    }
}
