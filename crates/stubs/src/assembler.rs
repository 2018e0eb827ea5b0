//! An assembler for the IL that the runtime supplies in place of missing bodies.
//!
//! Stubs are IL so that every tier runs them alike.

use std::ops::Range;
use std::sync::Arc;

use claret_metadata::Token;
use claret_metadata::il::op;
use claret_types::{
    Body, Clause, ClauseKind, CoreField, CoreMethod, CoreType, Field, LoadError, Loader, Local, Member, Method, Scope,
    Signature, Type,
};

#[derive(Clone, Copy)]
pub struct Label(usize);

/// A `finally` block that has been begun.
pub struct Finally {
    tried: Range<u32>,
    after: Label,
}

enum Operand {
    Member(Member),
    Signature(Signature),
    Text(String),
}

/// With the body whose instructions are copied, if any. Its tokens are larger than any index here.
#[derive(Default)]
struct Operands(Vec<Operand>, Option<Copied>);

struct Copied {
    body: Arc<Body>,
    /// Ascending, each with the offset that it stands for in that body.
    offsets: Vec<(u32, u32)>,
}

pub struct Stub {
    pub loader: &'static Loader,
    code: Vec<u8>,
    locals: Vec<Local>,
    clauses: Vec<Clause>,
    operands: Operands,
    labels: Vec<u32>,
    /// The position of each branch's operand, the offset that it is relative to, and its target.
    branches: Vec<(usize, usize, Label)>,
}

/// A member as an operand: one that has been found, or one of the library's by its name.
pub trait Named<T> {
    fn found_in(self, loader: &'static Loader) -> T;
}

impl<T> Named<T> for T {
    fn found_in(self, _: &'static Loader) -> T {
        self
    }
}

impl Named<Method> for &CoreMethod {
    fn found_in(self, loader: &'static Loader) -> Method {
        self.get_in(loader)
    }
}

impl<T: 'static> Named<Field> for &CoreField<T> {
    fn found_in(self, loader: &'static Loader) -> Field {
        self.get_in(loader).0
    }
}

impl Named<Type> for &CoreType {
    fn found_in(self, loader: &'static Loader) -> Type {
        self.get_in(loader)
    }
}

impl Stub {
    pub fn new(loader: &'static Loader) -> Stub {
        Stub {
            loader,
            code: Vec::new(),
            locals: Vec::new(),
            clauses: Vec::new(),
            operands: Operands::default(),
            labels: Vec::new(),
            branches: Vec::new(),
        }
    }

    /// One that has the locals of a body, and in which its tokens keep their meaning.
    pub fn copying(loader: &'static Loader, body: Arc<Body>) -> Stub {
        Stub {
            locals: body.locals.clone(),
            operands: Operands(Vec::new(), Some(Copied { body, offsets: Vec::new() })),
            ..Stub::new(loader)
        }
    }

    /// An instruction of [`op`] that has no operand.
    pub fn op(&mut self, opcode: u16) -> &mut Stub {
        self.code.extend(&opcode.to_be_bytes()[usize::from(opcode < 0x100)..]);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Stub {
        self.code.extend(bytes);
        self
    }

    fn operand(&mut self, opcode: u16, operand: Operand) -> &mut Stub {
        self.operands.0.push(operand);
        let token = self.operands.0.len() as u32 - 1;
        self.op(opcode).bytes(&token.to_le_bytes())
    }

    pub fn ty(&mut self, opcode: u16, ty: Type) -> &mut Stub {
        self.operand(opcode, Operand::Member(Member::Type(ty)))
    }

    pub fn method(&mut self, opcode: u16, method: impl Named<Method>) -> &mut Stub {
        self.operand(opcode, Operand::Member(Member::Method(method.found_in(self.loader))))
    }

    pub fn field(&mut self, opcode: u16, field: impl Named<Field>) -> &mut Stub {
        self.operand(opcode, Operand::Member(Member::Field(field.found_in(self.loader))))
    }

    pub fn call(&mut self, method: impl Named<Method>) -> &mut Stub {
        self.method(op::CALL, method)
    }

    pub fn calli(&mut self, signature: Signature) -> &mut Stub {
        self.operand(op::CALLI, Operand::Signature(signature))
    }

    pub fn ldstr(&mut self, text: &str) -> &mut Stub {
        self.operand(op::LDSTR, Operand::Text(text.to_owned()))
    }

    pub fn ldc(&mut self, value: i32) -> &mut Stub {
        self.op(op::LDC_I4).bytes(&value.to_le_bytes())
    }

    /// The long form of an instruction that names an argument or a local.
    pub fn variable(&mut self, opcode: u16, index: usize) -> &mut Stub {
        self.op(opcode).bytes(&(index as u16).to_le_bytes())
    }

    pub fn ldarg(&mut self, index: usize) -> &mut Stub {
        self.variable(op::LDARG, index)
    }

    pub fn ldargs(&mut self, indexes: Range<usize>) -> &mut Stub {
        indexes.fold(self, Stub::ldarg)
    }

    pub fn ldloc(&mut self, index: usize) -> &mut Stub {
        self.variable(op::LDLOC, index)
    }

    pub fn stloc(&mut self, index: usize) -> &mut Stub {
        self.variable(op::STLOC, index)
    }

    /// Declares a local, which starts as zero.
    pub fn local(&mut self, ty: Type, pinned: bool) -> usize {
        self.locals.push(Local { ty, pinned });
        self.locals.len() - 1
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) -> &mut Stub {
        self.labels[label.0] = self.offset();
        self
    }

    /// The long form of a branch or of `leave`.
    pub fn branch(&mut self, opcode: u16, target: Label) -> &mut Stub {
        self.op(opcode);
        self.branches.push((self.code.len(), self.code.len() + 4, target));
        self.bytes(&[0; 4])
    }

    pub fn switch(&mut self, targets: &[Label]) -> &mut Stub {
        self.op(op::SWITCH).bytes(&(targets.len() as u32).to_le_bytes());
        let end = self.code.len() + 4 * targets.len();
        for &target in targets {
            self.branches.push((self.code.len(), end, target));
            self.bytes(&[0; 4]);
        }
        self
    }

    /// Says that what follows stands for the instruction at an offset of the body that is being copied.
    pub fn mark(&mut self, written: u32) -> &mut Stub {
        let (offset, offsets) = (self.offset(), &mut self.operands.1.as_mut().expect("it is copying").offsets);
        offsets.pop_if(|last| last.0 == offset);
        offsets.push((offset, written));
        self
    }

    pub fn marks(&self) -> Vec<(u32, u32)> {
        self.operands.1.as_ref().map_or(Vec::new(), |copied| copied.offsets.clone())
    }

    /// Inner ones must come first.
    pub fn add_clause(&mut self, clause: Clause) -> &mut Stub {
        self.clauses.push(clause);
        self
    }

    /// Makes the code from the end of a range to here its handler for a class.
    pub fn end_catch(&mut self, try_range: Range<u32>, class: Type) -> &mut Stub {
        let (kind, handler) = (ClauseKind::Catch(Token(self.operands.0.len() as u32)), try_range.end..self.offset());
        self.operands.0.push(Operand::Member(Member::Type(class)));
        self.add_clause(Clause { kind, try_range, handler })
    }

    pub fn offset(&self) -> u32 {
        self.code.len() as u32
    }

    /// Protects the code from `start` to here with a `finally` block, which is what follows until
    /// [`Stub::end_finally`]. The evaluation stack must be empty.
    pub fn begin_finally(&mut self, start: u32) -> Finally {
        let after = self.label();
        Finally { tried: start..self.branch(op::LEAVE, after).offset(), after }
    }

    pub fn end_finally(&mut self, Finally { tried, after }: Finally) -> &mut Stub {
        let handler = tried.end..self.op(op::ENDFINALLY).offset();
        self.clauses.push(Clause { kind: ClauseKind::Finally, try_range: tried, handler });
        self.bind(after)
    }

    pub fn finish(mut self) -> Arc<Body> {
        for (position, base, target) in self.branches {
            let distance = self.labels[target.0].wrapping_sub(base as u32);
            self.code[position..position + 4].copy_from_slice(&distance.to_le_bytes());
        }
        let Stub { code, locals, clauses, operands, .. } = self;
        Arc::new(Body { code: code.into(), init_locals: true, locals, clauses, scope: Box::new(operands) })
    }

    /// A method with this body.
    pub fn into_method(self, owner: Type, name: &str, signature: Signature) -> Method {
        Method::synthetic(owner, name.to_owned(), signature, Box::new(Finished(self.finish())))
    }

    /// Whether a method was made by [`Stub::into_method`].
    pub fn made(method: Method) -> bool {
        method.source().is_some_and(|source| (source as &dyn std::any::Any).is::<Finished>())
    }
}

struct Finished(Arc<Body>);

impl claret_types::BodySource for Finished {
    fn body(&self, _: Method) -> Result<Arc<Body>, LoadError> {
        Ok(self.0.clone())
    }
}

impl Operands {
    fn copied(&self, token: Token) -> Option<&dyn Scope> {
        Some(&*self.1.as_ref().filter(|_| token.0 as usize >= self.0.len())?.body.scope)
    }
}

impl Scope for Operands {
    fn written_size(&self) -> Option<usize> {
        self.1.as_ref().map(|copied| copied.body.code.len())
    }

    fn written_offset(&self, offset: u32) -> Option<u32> {
        let offsets = &self.1.as_ref()?.offsets;
        Some(offsets[offsets.binary_search_by_key(&offset, |each| each.0).ok()?].1)
    }

    fn check_access(&self, token: Token, member: Member) -> Result<(), LoadError> {
        self.copied(token).map_or(Ok(()), |scope| scope.check_access(token, member))
    }

    fn member(&self, token: Token) -> Result<Member, LoadError> {
        if let Some(scope) = self.copied(token) {
            return scope.member(token);
        }
        let Operand::Member(member) = self.0[token.0 as usize] else { unreachable!("the opcode takes a member") };
        Ok(member)
    }

    fn signature(&self, token: Token) -> Result<Signature, LoadError> {
        if let Some(scope) = self.copied(token) {
            return scope.signature(token);
        }
        let Operand::Signature(signature) = &self.0[token.0 as usize] else { unreachable!("only calli takes one") };
        Ok(signature.clone())
    }

    fn string(&self, token: Token) -> Result<Vec<u16>, LoadError> {
        if let Some(scope) = self.copied(token) {
            return scope.string(token);
        }
        let Operand::Text(text) = &self.0[token.0 as usize] else { unreachable!("only ldstr takes one") };
        Ok(text.encode_utf16().collect())
    }

    fn is_portable(&self) -> bool {
        true
    }
}
