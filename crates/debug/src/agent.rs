//! Calls of the agent, whose source is in the `agent` folder. They must be made under [`crate::time_limit`].

use std::sync::OnceLock;

use claret_corelib::prelude::*;
use claret_engine::watch::Source;
use claret_inspect::{symbols, variables};
use claret_vm::{Frame, StackFrame, Word};

const IMAGE: &[u8] = include_bytes!("../agent/Claret.Debugging.dll");

static ASSEMBLY: OnceLock<Assembly> = OnceLock::new();

/// One row of a tree of variables.
pub struct Row {
    pub name: String,
    pub value: String,
    pub ty: Option<String>,
    /// What it expands to, or 0.
    pub reference: i64,
    pub elements: Option<i64>,
    pub expression: Option<String>,
}

pub fn is_loaded() -> bool {
    ASSEMBLY.get().is_some()
}

fn call(cx: &Thread, name: &str, arguments: &[Word]) -> Throws<Word> {
    let assembly = match ASSEMBLY.get() {
        Some(assembly) => assembly,
        None => runtime().loader.load_own(IMAGE).map(|loaded| ASSEMBLY.get_or_init(|| loaded))?,
    };
    let class = assembly.find_type("Claret.Debugging", "Agent")?.expect("it is in the image");
    cx.call(class.method(name, arguments.len())?, arguments)
}

fn new_references<T>(cx: &Thread, element: Type, items: &[T], make: impl Fn(&T) -> Throws<Obj>) -> Throws<Obj> {
    let array = cx.new_vector(TypeHandle::of(element.vector())?, items.len() as isize)?;
    for (index, item) in items.iter().enumerate() {
        array.set_element(index, Some(make(item)?));
    }
    Ok(array)
}

/// Which of a state machine's locals are in scope.
fn hoisted(cx: &Thread, frame: Frame) -> Throws<Obj> {
    let scopes =
        Source::of(frame.method).and_then(|source| symbols::of_method(source)?.hoisted_scopes(source.token).ok());
    let flags = Vec::from_iter(scopes.unwrap_or_default().iter().map(|scope| scope.contains(&frame.il_offset)));
    cx.new_vector_of(core().boolean, &flags)
}

pub fn live_frame(cx: &Thread, live: &StackFrame) -> Throws<Obj> {
    frame_with(cx, live.frame, variables::of(live))
}

fn frame_with(cx: &Thread, frame: Frame, all: Vec<variables::Variable>) -> Throws<Obj> {
    let names = new_references(cx, core().string, &all, |each| cx.new_string(&each.name))?;
    let class_of =
        |each: &variables::Variable| claret_corelib::runtime_type(cx, each.place.map_or(each.ty, |place| place.ty()));
    let types = new_references(cx, known::Type.get(), &all, class_of)?;
    let addresses = Vec::from_iter(all.iter().map(|each| each.place.map_or(0, |place| place.address())));
    let (addresses, owner) =
        (cx.new_vector_of(core().isize, &addresses)?, claret_corelib::runtime_type(cx, frame.method.owner())?);
    let arguments = [owner.into(), names.into(), types.into(), addresses.into(), hoisted(cx, frame)?.into()];
    Ok(call(cx, "LiveFrame", &arguments)?.object().expect("it makes one"))
}

/// That of an async method which is waiting, given its task or the object that has its variables.
pub fn awaiting_frame(cx: &Thread, frame: Frame, task: Obj) -> Throws<Obj> {
    if claret_inspect::resumable::is_frame(task.ty()) {
        return frame_with(cx, frame, variables::of_suspended(frame, task));
    }
    let arguments =
        [claret_corelib::runtime_type(cx, frame.method.owner())?.into(), task.into(), hoisted(cx, frame)?.into()];
    Ok(call(cx, "AwaitingFrame", &arguments)?.object().expect("it makes one"))
}

/// Gives the frame a variable `$exception`.
pub fn add_exception(cx: &Thread, frame: Obj, exception: Obj) -> Throws<()> {
    call(cx, "AddException", &[frame.into(), exception.into()]).map(drop)
}

pub fn no_frame(cx: &Thread) -> Throws<Obj> {
    Ok(call(cx, "NoFrame", &[])?.object().expect("it makes one"))
}

/// The references of a frame's locals and of its class's statics.
pub fn scopes(cx: &Thread, frame: Obj) -> Throws<[i64; 2]> {
    Ok([call(cx, "Locals", &[frame.into()])?.i32().into(), call(cx, "Statics", &[frame.into()])?.i32().into()])
}

fn texts(array: Word) -> Vec<Option<String>> {
    array
        .object()
        .map_or(Vec::new(), |array| array.elements::<Option<Obj>>().iter().map(|text| text.map(Obj::text)).collect())
}

fn rows(array: Word) -> Vec<Row> {
    let number =
        |text: &Option<String>| text.as_ref().and_then(|text| text.parse().ok()).filter(|&number: &i64| number != 0);
    let row = |[name, value, ty, reference, elements, expression]: &[Option<String>; 6]| Row {
        name: name.clone().unwrap_or_default(),
        value: value.clone().unwrap_or_default(),
        ty: ty.clone().filter(|name| !name.is_empty()),
        reference: number(reference).unwrap_or(0),
        elements: number(elements),
        expression: expression.clone(),
    };
    texts(array).as_chunks().0.iter().map(row).collect()
}

/// Which of a row's children are wanted.
#[derive(Clone, Copy)]
pub struct Page {
    pub has_named: bool,
    pub has_indexed: bool,
    pub start: i32,
    /// 0 for all.
    pub count: i32,
}

pub fn children(cx: &Thread, reference: i32, page: Page, runs_code: bool) -> Throws<Vec<Row>> {
    let Page { has_named, has_indexed, start, count } = page;
    let arguments =
        [reference.into(), has_named.into(), has_indexed.into(), start.into(), count.into(), runs_code.into()];
    call(cx, "Children", &arguments).map(rows)
}

pub fn evaluate(cx: &Thread, frame: Obj, text: &str) -> Throws<Row> {
    Ok(rows(call(cx, "Evaluate", &[frame.into(), cx.new_string(text)?.into()])?).remove(0))
}

pub fn assign(cx: &Thread, reference: i32, name: &str, text: &str) -> Throws<Row> {
    Ok(rows(call(cx, "Assign", &[reference.into(), cx.new_string(name)?.into(), cx.new_string(text)?.into()])?)
        .remove(0))
}

pub fn test(cx: &Thread, frame: Obj, text: &str) -> Throws<bool> {
    Ok(call(cx, "Test", &[frame.into(), cx.new_string(text)?.into()])?.bool())
}

pub fn interpolate(cx: &Thread, frame: Obj, text: &str) -> Throws<String> {
    Ok(call(cx, "Interpolate", &[frame.into(), cx.new_string(text)?.into()])?.object().map_or(String::new(), Obj::text))
}

/// Its message and its stack trace.
pub fn explain(cx: &Thread, exception: Obj) -> Throws<Vec<Option<String>>> {
    call(cx, "Explain", &[exception.into()]).map(texts)
}

/// Lets go of the objects that have been shown.
pub fn reset(cx: &Thread) -> Throws<()> {
    call(cx, "Reset", &[]).map(drop)
}

pub fn complaint(cx: &Thread, Thrown(exception): Thrown) -> String {
    let text = (!cx.is_aborting()).then(|| call(cx, "Complaint", &[exception.into()]).ok()?.object());
    text.flatten().map_or_else(|| exception.ty().to_string(), Obj::text)
}
