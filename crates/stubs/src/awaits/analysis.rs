//! What must be kept at each place where an async method may be suspended: its evaluation stack and its live variables.
//!
//! Few tokens are resolved for this, so that an assembly is still loaded only when code that needs it runs.

use std::ops::Range;
use std::sync::Arc;

use claret_metadata::il::{self, Il, Prim};
use claret_metadata::{ClauseKind, Element, ElementType, Metadata, MetadataError, SigReader, Table, Token, col};
use claret_types::{Body, LoadError, Member};

use super::{Edition, Made};
use crate::prelude::*;

pub struct Code {
    pub method: Method,
    pub edition: Edition,
    pub body: Arc<Body>,
    pub instructions: Vec<(u32, Il)>,
    /// The types of the arguments, and then of the locals.
    pub variables: Vec<Type>,
    pub argument_count: usize,
}

/// The name in a `MethodDef` or `MemberRef`, or the one behind a `MethodSpec`, and the signature.
fn declaration(metadata: &Metadata, token: Token) -> Result<(&'static str, &'static [u8]), MetadataError> {
    match token.table() {
        Some(Table::MethodSpec) => declaration(metadata, metadata.method_spec(token)?.method),
        Some(Table::MemberRef) => metadata.member_ref(token).map(|row| (row.name, row.signature)),
        Some(Table::StandAloneSig) => Ok(("", metadata.get(col::stand_alone_sig::signature, token)?)),
        _ => metadata.method_def(token).map(|row| (row.name, row.signature)),
    }
}

impl Code {
    pub fn of(edition: &Edition) -> Made<Code> {
        let (method, body) = (edition.whole, edition.body()?);
        let mut variables = method.argument_types()?.into_vec();
        let argument_count = variables.len();
        variables.extend(body.locals.iter().map(|local| local.ty));
        let mut code =
            Code { method, edition: edition.clone(), body, instructions: Vec::new(), variables, argument_count };
        code.instructions =
            il::instructions(&code.body.code).collect::<Result<_, _>>().map_err(|cause| code.invalid(cause))?;
        Ok(code)
    }

    pub fn invalid(&self, cause: impl std::fmt::Display) -> LoadError {
        LoadError::invalid_program(format!("In '{}', {cause}.", self.method))
    }

    /// The position of the instruction at an offset.
    pub fn position(&self, offset: u32) -> Made<usize> {
        self.instructions
            .binary_search_by_key(&offset, |each| each.0)
            .map_err(|_| self.invalid("a branch leads into an instruction"))
    }

    /// The name of the method that the instruction at a position calls.
    pub fn called_name(&self, position: usize) -> Option<&'static str> {
        let (Il::Call(token) | Il::Callvirt(token)) = self.instructions.get(position)?.1 else { return None };
        Some(declaration(self.method.assembly().metadata(), token).ok()?.0)
    }

    pub fn member(&self, position: usize) -> Made<Member> {
        let token = self.instructions[position].1.member().ok_or_else(|| self.invalid("a member is expected"))?;
        let member = self.body.scope.member(token)?;
        self.body.scope.check_access(token, member).map(|()| member)
    }

    pub fn callee(&self, position: usize) -> Made<Method> {
        self.member(position)?.as_method().ok_or_else(|| self.invalid("a method is expected"))
    }

    /// How many arguments a call takes, `this` included, and how many results it gives.
    fn call_shape(&self, token: Token) -> Made<(usize, usize)> {
        let read = || {
            let mut reader = SigReader::new(declaration(self.method.assembly().metadata(), token)?.1);
            let header = reader.method_header()?;
            let is_void = matches!(reader.unmodified_element()?, Element::Simple(ElementType::Void));
            Ok((
                header.param_count as usize + usize::from(header.has_this && !header.explicit_this),
                usize::from(!is_void),
            ))
        };
        read().map_err(|cause: MetadataError| self.invalid(cause))
    }

    /// How many values an instruction pops, and how many it pushes.
    fn effect(&self, instruction: &Il) -> Made<(usize, usize)> {
        use Il::*;
        Ok(match *instruction {
            Call(token) | Callvirt(token) => self.call_shape(token)?,
            Calli(token) => self.call_shape(token).map(|(pops, pushes)| (pops + 1, pushes))?,
            Newobj(token) => (self.call_shape(token)?.0.saturating_sub(1), 1),
            Ldarg(_) | Ldarga(_) | Ldloc(_) | Ldloca(_) | Ldnull | LdcI4(_) | LdcI8(_) | LdcR4(_) | LdcR8(_) => (0, 1),
            Ldstr(_) | Ldtoken(_) | Ldftn(_) | Ldsfld(_) | Ldsflda(_) | Sizeof(_) | Arglist | Dup => (0, 1),
            Starg(_) | Stloc(_) | Pop | BranchIf(..) | Switch(_) | Stsfld(_) | Initobj(_) | Throw | Endfilter => (1, 0),
            Neg
            | Not
            | Conv { .. }
            | Ckfinite
            | Ldvirtftn(_)
            | Ldind(_)
            | Ldobj(_)
            | Localloc
            | Ldfld(_)
            | Ldflda(_) => (1, 1),
            Castclass(_) | Isinst(_) | Box(_) | Unbox(_) | UnboxAny(_) | Newarr(_) | Ldlen => (1, 1),
            Mkrefany(_) | Refanyval(_) | Refanytype => (1, 1),
            Binary(_) | Shift(_) | Compare(_) | Ldelema(_) | Ldelem(_) | LdelemAny(_) => (2, 1),
            BranchCompare(..) | Stind(_) | Stobj(_) | Cpobj(_) | Stfld(_) => (2, 0),
            Cpblk | Initblk | Stelem(_) | StelemAny(_) => (3, 0),
            Nop | Break | Branch(_) | Ret | Leave(_) | Rethrow | Endfinally | Jmp(_) => (0, 0),
            Constrained(_) | No(_) | Readonly | Tail | Unaligned(_) | Volatile => (0, 0),
        })
    }

    /// For each instruction, the values that stay on the stack beneath its operands, by the positions that give their
    /// types. One pass is enough (III.1.7.5).
    pub fn stacks(&self) -> Made<Vec<Vec<usize>>> {
        let mut entries = vec![None; self.instructions.len()];
        for clause in &self.body.clauses {
            let filter = if let ClauseKind::Filter(filter) = clause.kind { Some(filter) } else { None };
            if !matches!(clause.kind, ClauseKind::Finally | ClauseKind::Fault) {
                for start in filter.into_iter().chain([clause.handler.start]) {
                    // Nothing is suspended in a handler, so the exception's type does not matter.
                    entries[self.position(start)?] = Some(vec![0]);
                }
            }
        }
        let (mut stack, mut beneath) = (Some(Vec::new()), Vec::new());
        for (position, (_, instruction)) in self.instructions.iter().enumerate() {
            let mut now: Vec<usize> = stack.take().or(entries[position].take()).unwrap_or_default();
            let (pops, pushes) = self.effect(instruction)?;
            let operands =
                now.split_off(now.len().checked_sub(pops).ok_or_else(|| self.invalid("the stack underflows"))?);
            beneath.push(now.clone());
            let is_small = |&&from: &&usize| matches!(self.instructions[from].1, Il::LdcI4(_));
            let source = match instruction {
                Il::Dup => now.last(),
                Il::Binary(_) => operands.iter().find(|from| !is_small(from)).or(operands.first()),
                Il::Shift(_) | Il::Neg | Il::Not | Il::Ckfinite => operands.first(),
                _ => None,
            };
            let source = source.copied().unwrap_or(position);
            now.extend((pushes == 1).then_some(source));
            for &target in instruction.targets().iter().filter(|_| !matches!(instruction, Il::Leave(_))) {
                entries[self.position(target)?].get_or_insert_with(|| now.clone());
            }
            stack = instruction.falls_through().then_some(now);
        }
        Ok(beneath)
    }

    /// That of a local that can hold what the instruction pushes.
    pub fn pushed_type(&self, position: usize) -> Made<Type> {
        use Il::*;
        let core = self.method.loader().core();
        let variable =
            |index: usize| self.variables.get(index).copied().ok_or_else(|| self.invalid("there is no such variable"));
        let ty = match self.instructions[position].1 {
            Ldarg(index) => variable(index.into())?,
            Ldloc(index) => variable(self.argument_count + usize::from(index))?,
            Ldnull | Ldstr(_) | Castclass(_) | Isinst(_) | Box(_) | Newarr(_) => core.object,
            LdcI4(_) | Compare(_) | Sizeof(_) => core.i32,
            LdcI8(_) => core.i64,
            LdcR4(_) => core.f32,
            LdcR8(_) => core.f64,
            Ldlen | Ldftn(_) | Ldvirtftn(_) => core.isize,
            Conv { to: prim, .. } | Ldind(prim) | Ldelem(prim) => match prim {
                Prim::I64 | Prim::U64 => core.i64,
                Prim::ISize | Prim::USize => core.isize,
                Prim::F32 => core.f32,
                Prim::F64 => core.f64,
                Prim::Ref => core.object,
                _ => core.i32,
            },
            Call(_) | Callvirt(_) => self.callee(position)?.signature()?.ret,
            Calli(token) => self.body.scope.signature(token)?.ret,
            Newobj(_) | Ldobj(_) | UnboxAny(_) | LdelemAny(_) => self.member(position)?.owner(),
            Ldfld(_) | Ldsfld(_) => {
                self.member(position)?.as_field().ok_or_else(|| self.invalid("a field is expected"))?.ty()?
            }
            _ => core.u8.byref(),
        };
        if !can_be_kept(ty) {
            return Err(self.invalid("a reference to a variable is on the stack across an await"));
        }
        // Another path may bring a wider value of the same kind.
        Ok(if ty.primitive().is_some() && ty.storage()?.0 < 4 { core.i32 } else { super::frame::stored_as(ty) })
    }

    /// For each instruction, whether each variable may be read from there on. Taking an address counts as reading.
    pub fn liveness(&self) -> Made<Vec<Bits>> {
        let mut handlers: Vec<(Range<u32>, usize)> = Vec::new();
        for clause in &self.body.clauses {
            handlers.push((clause.try_range.clone(), self.position(clause.handler.start)?));
            if let ClauseKind::Filter(filter) = clause.kind {
                handlers.push((clause.try_range.clone(), self.position(filter)?));
            }
        }
        let mut live = vec![Bits(vec![0; self.variables.len().div_ceil(64)]); self.instructions.len() + 1];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (position, (offset, instruction)) in self.instructions.iter().enumerate().rev() {
                let mut now =
                    live[if instruction.falls_through() { position + 1 } else { self.instructions.len() }].clone();
                for &target in instruction.targets() {
                    now.add(&live[self.position(target)?]);
                }
                match *instruction {
                    Il::Ldarg(index) | Il::Ldarga(index) => now.set(index.into(), true),
                    Il::Starg(index) => now.set(index.into(), false),
                    Il::Ldloc(index) | Il::Ldloca(index) => now.set(self.argument_count + usize::from(index), true),
                    Il::Stloc(index) => now.set(self.argument_count + usize::from(index), false),
                    _ => {}
                }
                handlers
                    .iter()
                    .filter(|(tried, _)| tried.contains(offset))
                    .for_each(|&(_, handler)| now.add(&live[handler]));
                has_changed |= now != live[position];
                live[position] = now;
            }
        }
        Ok(live)
    }
}

pub fn can_be_kept(ty: Type) -> bool {
    !ty.is_byref() && !ty.is_byref_like()
}

#[derive(Clone, PartialEq)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn has(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 != 0
    }

    /// The importer reports a variable that does not exist.
    fn set(&mut self, index: usize, is_set: bool) {
        if let Some(word) = self.0.get_mut(index / 64) {
            *word = *word & !(1 << (index % 64)) | u64::from(is_set) << (index % 64);
        }
    }

    fn add(&mut self, other: &Bits) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }
}
