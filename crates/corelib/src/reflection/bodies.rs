//! `MethodBase.GetMethodBody`.

use claret_types::{Clause, ClauseKind, Local, MethodKind};

use super::array_of;
use super::import::Readable;
use crate::prelude::*;
use crate::runtime_type;

fn clause_object(cx: &Thread, body: Obj, clause: &Clause) -> Throws<Obj> {
    let (flags, class, filter) = match clause.kind {
        ClauseKind::Catch(class) => (0, class.0, 0),
        ClauseKind::Filter(offset) => (1, 0, offset),
        ClauseKind::Finally => (2, 0, 0),
        ClauseKind::Fault => (4, 0, 0),
    };
    let object = cx.new_object(known::RuntimeExceptionHandlingClause.handle())?;
    known::RuntimeExceptionHandlingClause::_methodBody.set(object, Some(body));
    known::RuntimeExceptionHandlingClause::_flags.set(object, flags);
    known::RuntimeExceptionHandlingClause::_catchMetadataToken.set(object, class);
    known::RuntimeExceptionHandlingClause::_filterOffset.set(object, filter);
    known::RuntimeExceptionHandlingClause::_tryOffset.set(object, clause.try_range.start);
    known::RuntimeExceptionHandlingClause::_tryLength.set(object, clause.try_range.len() as u32);
    known::RuntimeExceptionHandlingClause::_handlerOffset.set(object, clause.handler.start);
    known::RuntimeExceptionHandlingClause::_handlerLength.set(object, clause.handler.len() as u32);
    Ok(object)
}

fn local_object(cx: &Thread, index: usize, local: &Local) -> Throws<Obj> {
    let object = cx.new_object(known::RuntimeLocalVariableInfo.handle())?;
    known::RuntimeLocalVariableInfo::_type.set(object, Some(runtime_type(cx, local.ty)?));
    known::RuntimeLocalVariableInfo::_localIndex.set(object, index as i32);
    known::RuntimeLocalVariableInfo::_isPinned.set(object, local.pinned);
    Ok(object)
}

#[qcall("RuntimeMethodHandle_GetMethodBody")]
fn method_body(cx: &Thread, method: Method, _: QCall<usize>, result: ObjectOnStack) -> Throws<()> {
    if method.kind() != MethodKind::Metadata {
        return Ok(());
    }
    let header = method.assembly().metadata().method_body(method.token()).of(method.assembly())?;
    let (Some(header), Some(body)) = (header, method.body()?) else { return Ok(()) };
    let object = cx.new_object(known::RuntimeMethodBody.handle())?;
    known::RuntimeMethodBody::_IL.set(object, Some(cx.new_vector_of(core().u8, &body.code)?));
    let clauses = array_of(cx, known::RuntimeExceptionHandlingClause.get(), &body.clauses, |clause| {
        clause_object(cx, object, clause)
    })?;
    known::RuntimeMethodBody::_exceptionHandlingClauses.set(object, Some(clauses));
    let locals = body.locals.iter().enumerate();
    known::RuntimeMethodBody::_localVariables.set(
        object,
        Some(array_of(cx, known::RuntimeLocalVariableInfo.get(), locals, |(index, it)| local_object(cx, index, it))?),
    );
    known::RuntimeMethodBody::_localSignatureMetadataToken.set(object, header.locals.0);
    known::RuntimeMethodBody::_maxStackSize.set(object, header.max_stack.into());
    known::RuntimeMethodBody::_initLocals.set(object, body.init_locals);
    result.set(Some(object));
    Ok(())
}
