//! `MethodBase.GetMethodBody`.

use claret_types::{Clause, ClauseKind, Local, MethodKind};

use super::array_of;
use super::import::Readable;
use crate::prelude::*;
use crate::runtime_type;

const BODY: &str = "System.Reflection.RuntimeMethodBody";
const CLAUSE: &str = "System.Reflection.RuntimeExceptionHandlingClause";
const LOCAL: &str = "System.Reflection.RuntimeLocalVariableInfo";

fn clause_object(cx: &Thread, body: Obj, clause: &Clause) -> Throws<Obj> {
    static CLASS: CoreType = CoreType::new(CLAUSE);
    static OWNER: CoreField<Option<Obj>> = CoreField::new(CLAUSE, "_methodBody");
    static NUMBERS: [CoreField<u32>; 7] = [
        CoreField::new(CLAUSE, "_flags"),
        CoreField::new(CLAUSE, "_catchMetadataToken"),
        CoreField::new(CLAUSE, "_filterOffset"),
        CoreField::new(CLAUSE, "_tryOffset"),
        CoreField::new(CLAUSE, "_tryLength"),
        CoreField::new(CLAUSE, "_handlerOffset"),
        CoreField::new(CLAUSE, "_handlerLength"),
    ];
    let (flags, class, filter) = match clause.kind {
        ClauseKind::Catch(class) => (0, class.0, 0),
        ClauseKind::Filter(offset) => (1, 0, offset),
        ClauseKind::Finally => (2, 0, 0),
        ClauseKind::Fault => (4, 0, 0),
    };
    let (tried, handler) = (&clause.try_range, &clause.handler);
    let numbers = [flags, class, filter, tried.start, tried.len() as u32, handler.start, handler.len() as u32];
    let object = cx.new_object(CLASS.handle())?;
    OWNER.set(object, Some(body));
    NUMBERS.iter().zip(numbers).for_each(|(field, number)| field.set(object, number));
    Ok(object)
}

fn local_object(cx: &Thread, index: usize, local: &Local) -> Throws<Obj> {
    static CLASS: CoreType = CoreType::new(LOCAL);
    static TYPE: CoreField<Option<Obj>> = CoreField::new(LOCAL, "_type");
    static INDEX: CoreField<i32> = CoreField::new(LOCAL, "_localIndex");
    static PINNED: CoreField<bool> = CoreField::new(LOCAL, "_isPinned");
    let object = cx.new_object(CLASS.handle())?;
    TYPE.set(object, Some(runtime_type(cx, local.ty)?));
    INDEX.set(object, index as i32);
    PINNED.set(object, local.pinned);
    Ok(object)
}

#[qcall("RuntimeMethodHandle_GetMethodBody")]
fn method_body(cx: &Thread, method: Method, _: QCall<usize>, result: ObjectOnStack) -> Throws<()> {
    static CLASS: CoreType = CoreType::new(BODY);
    static CLAUSE_CLASS: CoreType = CoreType::new(CLAUSE);
    static LOCAL_CLASS: CoreType = CoreType::new(LOCAL);
    static CODE: CoreField<Option<Obj>> = CoreField::new(BODY, "_IL");
    static CLAUSES: CoreField<Option<Obj>> = CoreField::new(BODY, "_exceptionHandlingClauses");
    static LOCALS: CoreField<Option<Obj>> = CoreField::new(BODY, "_localVariables");
    static LOCALS_TOKEN: CoreField<u32> = CoreField::new(BODY, "_localSignatureMetadataToken");
    static MAX_STACK: CoreField<i32> = CoreField::new(BODY, "_maxStackSize");
    static INIT_LOCALS: CoreField<bool> = CoreField::new(BODY, "_initLocals");
    if method.kind() != MethodKind::Metadata {
        return Ok(());
    }
    let header = method.assembly().metadata().method_body(method.token()).of(method.assembly())?;
    let (Some(header), Some(body)) = (header, method.body()?) else { return Ok(()) };
    let object = cx.new_object(CLASS.handle())?;
    CODE.set(object, Some(cx.new_vector_of(core().u8, &body.code)?));
    let clauses = array_of(cx, CLAUSE_CLASS.get(), &body.clauses, |clause| clause_object(cx, object, clause))?;
    CLAUSES.set(object, Some(clauses));
    let locals = body.locals.iter().enumerate();
    LOCALS.set(object, Some(array_of(cx, LOCAL_CLASS.get(), locals, |(index, it)| local_object(cx, index, it))?));
    LOCALS_TOKEN.set(object, header.locals.0);
    MAX_STACK.set(object, header.max_stack.into());
    INIT_LOCALS.set(object, body.init_locals);
    result.set(Some(object));
    Ok(())
}
