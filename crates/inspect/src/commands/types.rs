//! Types.

use claret_types::{Field, Method, Type};

use super::{Arguments, code, each, loader};
use crate::memory::{Contents, Place};
use crate::session::Target;
use crate::{Answer, Datum, Refusal, Report, names};

pub fn token(token: claret_types::Token) -> Datum {
    Datum::Word(format!("{:08x}", token.0))
}

pub fn name2ee(_: &mut Target, arguments: &Arguments) -> Answer {
    let name = arguments.operands.join("!");
    let begin = |ty: Type, row| {
        let mut report = Report::new();
        report.field("Module", names::module(ty.assembly())).field("Assembly", names::module_name(ty.assembly()));
        report.field("Domain", loader::domain_of(ty.assembly())).field("Token", token(row));
        report
    };
    if let Ok(types) = names::types(&name) {
        return each("Types", types, |ty| {
            let mut report = begin(ty, ty.token());
            report
                .field("MethodTable", names::method_table(ty))
                .field("EEClass", names::class(ty))
                .field("Name", ty.to_string());
            Ok(report)
        });
    }
    each("Methods", names::methods(&name)?, |method| {
        let mut report = begin(method.owner(), method.token());
        report.field("MethodDesc", names::method_desc(method)).field("Name", names::method_name(method));
        match code::State::of(method) {
            code::State::Compiled(address, _) => report.field("JITTED Code Address", Datum::Address(address)),
            state => report.line(format!("Not JITTED yet: {}.", state.tier())),
        };
        Ok(report)
    })
}

/// Its virtual slots in order, then its other methods.
fn methods(ty: Type) -> Result<Vec<(Option<u32>, Method)>, Refusal> {
    let mut methods = Vec::new();
    for slot in 0..ty.slot_count()? {
        methods.push((Some(slot), ty.slot_method(slot)?));
    }
    let others = ty.methods()?.iter().filter(|&method| !methods.iter().any(|listed| listed.1 == *method));
    let others = Vec::from_iter(others.map(|&method| (None, method)));
    Ok([methods, others].concat())
}

pub fn dumpmt(_: &mut Target, arguments: &Arguments) -> Answer {
    each("Types", names::types(arguments.operands[0])?, |ty| {
        let (mut report, methods) = (Report::new(), methods(ty)?);
        report.field("MethodTable", names::method_table(ty)).field("EEClass", names::class(ty));
        report.field("Module", names::module(ty.assembly())).field("Name", ty.to_string());
        report.field("mdToken", token(ty.token())).field("File", names::file(ty.assembly()));
        if let Some(table) = claret_vm::existing_handle(ty).map(|handle| handle.method_table()) {
            report.field("BaseSize", Datum::Size(table.base_size as usize));
            report.field("ComponentSize", Datum::Size(table.component_size() as usize));
            report.field("ContainsPointers", !table.references.is_empty());
        }
        report.field("Slots in VTable", ty.slot_count()?).field("Number of IFaces in IFaceMap", ty.interfaces()?.len());
        if arguments.has("-md") {
            let row = |(slot, method): (Option<u32>, Method)| {
                let state = code::State::of(method);
                let entry = if let code::State::Compiled(address, _) = state {
                    address
                } else {
                    claret_vm::entry(method).address()
                };
                let slot = Datum::Word(slot.map_or("-".into(), |slot| slot.to_string()));
                [
                    Datum::Address(entry),
                    names::method_desc(method),
                    state.word().into(),
                    slot,
                    names::method_name(method).into(),
                ]
            };
            report.table(
                "MethodDesc Table",
                &["Entry", "MethodDesc", "JIT", "Slot", "Name"],
                methods.into_iter().map(row),
            );
        }
        Ok(report)
    })
}

pub fn dumpclass(target: &mut Target, arguments: &Arguments) -> Answer {
    each("Types", names::types(arguments.operands[0])?, |ty| {
        let (mut report, fields) = (Report::new(), fields(ty)?);
        let statics = fields.iter().filter(|field| field.is_static()).count();
        report
            .field("Class Name", ty.to_string())
            .field("mdToken", token(ty.token()))
            .field("File", names::file(ty.assembly()));
        report.field("Parent Class", ty.parent()?.map_or(Datum::Address(0), names::class));
        report.field("Module", names::module(ty.assembly())).field("Method Table", names::method_table(ty));
        report.field("Vtable Slots", ty.slot_count()?).field("Total Method Slots", methods(ty)?.len());
        report.field("Class Attributes", Datum::Word(format!("{:x}", ty.flags().bits())));
        report.field("NumInstanceFields", fields.len() - statics).field("NumStaticFields", statics);
        add_fields(target, &mut report, ty, None)?;
        Ok(report)
    })
}

/// Those that have storage, inherited instance fields first.
fn fields(ty: Type) -> Result<Vec<Field>, Refusal> {
    let mut all = Vec::new();
    for &class in ty.ancestors()? {
        all.extend(class.fields()?.iter().filter(|field| !field.is_literal() && (class == ty || !field.is_static())));
    }
    all.sort_by_key(|field: &Field| field.is_static());
    Ok(all)
}

/// A static has each domain's value, and a thread static the current thread's.
pub fn add_fields(target: &Target, report: &mut Report, ty: Type, contents: Option<Contents>) -> Result<(), Refusal> {
    let thread = target.world.threads().find(|thread| thread.managed_id() == target.session.thread);
    let row = |field: Field| {
        let (attribute, places) = match (field.is_static(), field.is_thread_static()) {
            (false, _) => ("instance", Vec::from_iter(contents.and_then(|contents| Some((0, contents.get(field)?))))),
            (true, is_local) => {
                (if is_local { "TLstatic" } else { "static" }, Place::of_static(field, thread.as_ref()))
            }
        };
        let header = if field.is_static() || ty.is_value_type() { 0 } else { claret_abi::object::FIELDS_OFFSET };
        let offset = field.offset().map_or("?".into(), |offset| format!("{:x}", offset + header));
        let class = field.ty().ok();
        [
            class.map_or(Datum::Address(0), names::method_table),
            token(field.token()),
            Datum::Word(offset),
            Datum::Word(class.map_or("<not loaded>".into(), |class| class.to_string())),
            class.is_some_and(|class| !class.is_reference()).into(),
            Datum::Word(attribute.into()),
            match places[..] {
                [] if field.is_static() => Datum::Word("NotInit".into()),
                [(0 | 1, place)] => place.value(),
                _ => Datum::Word(
                    Vec::from_iter(places.iter().map(|(domain, place)| format!("{domain}:{}", place.value())))
                        .join(" "),
                ),
            },
            field.name().into(),
        ]
    };
    let columns = &["MT", "Field", "Offset", "Type", "VT", "Attr", "Value", "Name"];
    report.table("Fields", columns, fields(ty)?.into_iter().map(row));
    Ok(())
}
