//! A method's IL, with the means to resolve its tokens.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use claret_metadata::{Clause, Token, col};

use crate::error::Within;
use crate::{LoadError, Member, Method, MethodKind, Result, Signature, Type};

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

    /// Whether the body would mean the same in another process.
    fn is_portable(&self) -> bool {
        true
    }
}

/// Supplies a synthetic method's IL.
pub trait BodySource: Any + Send + Sync {
    fn body(&self, method: Method) -> Result<Arc<Body>>;
}

/// The tokens of a method in metadata.
struct ModuleScope(Method);

impl Scope for ModuleScope {
    fn member(&self, token: Token) -> Result<Member> {
        self.0.assembly().resolve_member(token, &self.0.generic_context())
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
        Ok(Some(Arc::new(Body {
            code: if assembly.lifetime().is_collectible() { body.code.to_vec().into() } else { body.code.into() },
            init_locals: body.init_locals,
            locals: locals.transpose()?.unwrap_or_default(),
            clauses: body.clauses().map_err(|cause| LoadError::invalid_program(format!("In '{self}', {cause}.")))?,
            scope: Box::new(ModuleScope(self)),
        })))
    }

    /// The length of its IL in metadata, found without resolving anything.
    pub fn il_size(self) -> Option<u32> {
        Some(self.assembly().metadata().method_body(self.token()).ok()??.code.len() as u32)
    }
}
