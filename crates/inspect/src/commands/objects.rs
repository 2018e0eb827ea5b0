//! Single objects.

use claret_types::Type;
use claret_vm::Obj;

use super::{Arguments, each, types};
use crate::memory::{self, Place};
use crate::session::Target;
use crate::{Answer, Datum, Report, names};

const LONGEST_STRING: usize = 4096;
const MOST_ELEMENTS: usize = 1000;
const MOST_NESTED: usize = 32;

fn begin(object: Obj) -> Report {
    let (mut report, ty) = (Report::new(), object.ty());
    report
        .field("Name", ty.to_string())
        .field("MethodTable", names::method_table(ty))
        .field("EEClass", names::class(ty));
    report.field("Size", Datum::Size(object.size()));
    if ty.is_array() {
        let element = ty.element().map_or(String::new(), |element| element.to_string());
        report.field("Array", format!("Rank {}, Number of elements {}, Type {element}", ty.rank(), object.length()));
    }
    report
}

fn text(string: Obj) -> String {
    let characters = string.elements::<u16>();
    let shown = String::from_utf16_lossy(&characters[..characters.len().min(LONGEST_STRING)]);
    if characters.len() > LONGEST_STRING { shown + "..." } else { shown }
}

fn describe(target: &Target, object: Obj) -> Answer {
    let (mut report, ty) = (begin(object), object.ty());
    if !ty.is_array() {
        report.field("File", names::file(ty.assembly()));
        if ty == ty.loader().core().string {
            report.field("String", text(object));
        }
        types::add_fields(target, &mut report, ty, Some(Place::contents(object)))?;
    }
    Ok(report)
}

pub fn dumpobj(target: &mut Target, arguments: &Arguments) -> Answer {
    describe(target, names::object(target, arguments.operands[0])?)
}

fn describe_struct(target: &Target, ty: Type, place: Place) -> Answer {
    let mut report = Report::new();
    report.field("Name", ty.to_string()).field("MethodTable", names::method_table(ty));
    report.field("Address", Datum::Address(place.address())).field("Size", Datum::Size(ty.storage()?.0 as usize));
    types::add_fields(target, &mut report, ty, place.fields())?;
    Ok(report)
}

pub fn dumpvc(target: &mut Target, arguments: &Arguments) -> Answer {
    let address = names::address(arguments.operands[1])?;
    each("Values", names::types(arguments.operands[0])?, |ty| {
        let holder = memory::object_around(target.heap(), address).filter(|_| ty.is_value_type() && !ty.is_open());
        let place = holder.and_then(|object| Place::within(object, ty, address));
        describe_struct(target, ty, place.ok_or(format!("No object has room for a struct {ty} at {address:016x}."))?)
    })
}

pub fn dumparray(target: &mut Target, arguments: &Arguments) -> Answer {
    let array = names::object(target, arguments.operands[0])?;
    let element =
        array.ty().element().ok_or_else(|| format!("{} is a {}, not an array.", arguments.operands[0], array.ty()))?;
    let (start, count) =
        (arguments.number("-start")?.unwrap_or(0), arguments.number("-length")?.unwrap_or(MOST_ELEMENTS));
    let indexes = (start..array.length()).take(count.min(100 * MOST_ELEMENTS));
    let places = Vec::from_iter(indexes.filter_map(|index| Some((index, Place::element(array, index)?))));
    let mut report = begin(array);
    report.field("Element Methodtable", names::method_table(element));
    let row = |&(index, place): &(usize, Place)| [Datum::Word(format!("[{index}]")), place.value()];
    report.table("Elements", &["Index", "Value"], places.iter().map(row));
    if let Some(&(last, _)) = places.last().filter(|last| last.0 + 1 < array.length() && !arguments.has("-length")) {
        report.line(format!("There are more: use -start {}.", last + 1));
    }
    for &(_, place) in places.iter().filter(|_| arguments.has("-details")) {
        if let Some(object) = place.object(target.heap()) {
            report.part("Details", describe(target, object)?);
        } else if place.bits().is_none() {
            report.part("Details", describe_struct(target, element, place)?);
        }
    }
    Ok(report)
}

pub fn printexception(target: &mut Target, arguments: &Arguments) -> Answer {
    let first = match arguments.operands.first() {
        Some(word) => names::object(target, word)?,
        None => {
            target.session.exception.ok_or("There is no current managed exception. Give an exception's address.")?
        }
    };
    let base = first.ty().loader().core().exception;
    if !first.ty().ancestors()?.contains(&base) {
        return Err(format!("{:016x} is a {}, not an exception.", first.address(), first.ty()).into());
    }
    // A subclass may have fields of the same names.
    let field = |exception: Obj, name: &str| Place::contents(exception).get(base.field(name).ok()?);
    let inner = |exception: &Obj| field(*exception, "_innerException")?.object(target.heap());
    let chain = std::iter::successors(Some(first), inner).take(if arguments.has("-nested") { MOST_NESTED } else { 1 });
    each("Exceptions", chain.map(claret_vm::Root::new).collect(), |exception| {
        let exception = exception.get();
        let (mut report, none) = (Report::new(), || String::from("<none>"));
        let message = field(exception, "_message").and_then(|place| place.object(target.heap()));
        report
            .field("Exception object", Datum::Address(exception.address()))
            .field("Exception type", exception.ty().to_string());
        report.field("Message", message.map_or_else(none, text));
        report.field(
            "InnerException",
            inner(&exception).map_or_else(none, |inner| format!("{}, {:016x}", inner.ty(), inner.address())),
        );
        report.field(
            "HResult",
            format!("{:08x}", field(exception, "_HResult").and_then(Place::bits).unwrap_or(0) as u32),
        );
        let row = |frame: claret_vm::Frame| {
            let function =
                format!("{}!{}", names::module_name(frame.method.assembly()), names::method_name(frame.method));
            [Datum::Word(format!("IL_{:04x}", frame.il_offset)), function.into()]
        };
        report.table(
            "StackTrace (generated)",
            &["IL", "Function"],
            claret_corelib::exception_frames(exception).into_iter().map(|traced| row(traced.frame)),
        );
        Ok(report)
    })
}
