//! Who called: `StackTrace`, and the methods that act on behalf of their caller.

use std::ops::ControlFlow;
use std::path::Path;

use claret_metadata::PdbLocation;
use claret_stubs::is_hidden;
use claret_types::{MethodFlags, MethodKind};
use claret_vm::{Storable, compiled_code, method_of_entry};
use rustc_hash::FxHashSet;

use super::assembly_object;
use crate::exceptions::trace::{self, TraceFrame};
use crate::prelude::*;

/// A `StackCrawlMarkHandle`. The mark says how many callers lie between the method that declared it and the one meant.
pub type CrawlMark = Ptr<i32>;

/// Whether a method only passes on a call that a program made through reflection.
fn is_invoker(method: Method) -> bool {
    match method.kind() {
        MethodKind::Synthetic => method.name().starts_with("InvokeStub_"),
        _ => method.owner().is_any(known::INVOKERS),
    }
}

/// The method that a mark asks for. CoreLib flags each method that declares one, so its frame is found by that flag.
pub fn calling_method(cx: &Thread, mark: CrawlMark) -> Option<Method> {
    const LOOK_FOR_CALLERS_CALLER: i32 = 2;
    let wanted = mark.get().min(LOOK_FOR_CALLERS_CALLER);
    let mut distance = None;
    cx.frames(|frame| {
        let method = trace::as_written(frame).method;
        distance = match distance {
            None => method.flags().contains(MethodFlags::REQUIRE_SEC_OBJECT).then_some(0),
            Some(_) if is_hidden(frame.method) || is_invoker(method) => distance,
            Some(distance) => Some(distance + 1),
        };
        if distance == Some(wanted) { ControlFlow::Break(method) } else { ControlFlow::Continue(()) }
    })
}

pub fn calling_assembly(cx: &Thread, mark: CrawlMark) -> Option<Assembly> {
    calling_method(cx, mark).map(Method::assembly)
}

#[qcall("AssemblyNative_GetExecutingAssembly")]
fn executing_assembly(cx: &Thread, mark: CrawlMark, result: ObjectOnStack) -> Throws<()> {
    // A method that the runtime called, such as `Main`, stands in for its own caller.
    let outermost = || {
        let mut last = None;
        cx.frames(|frame| {
            last = Some(frame.method.assembly());
            ControlFlow::<()>::Continue(())
        });
        last
    };
    let assembly = calling_assembly(cx, mark).or_else(outermost);
    result.set(assembly.map(|assembly| assembly_object(cx, assembly)).transpose()?);
    Ok(())
}

#[qcall("MethodBase_GetCurrentMethod")]
fn current_method(cx: &Thread, mark: CrawlMark) -> Option<Method> {
    calling_method(cx, mark).map(Method::definition)
}

#[qcall("StackFrame_GetMethodDescFromNativeIP")]
fn method_at(_: &Thread, address: usize) -> Option<Method> {
    compiled_code(address).map(|code| code.map.method()).or_else(|| method_of_entry(address))
}

/// The portable PDBs that came with assemblies loaded from memory.
static SYMBOLS: Interner<Assembly, &[u8]> = Interner::new();

pub fn keep_symbols(assembly: Assembly, pdb: Vec<u8>) {
    if !pdb.is_empty() && kept_symbols(assembly).is_none() {
        SYMBOLS.publish_for(assembly.lifetime(), assembly, assembly.lifetime().arena().keep_all(pdb));
    }
}

pub fn kept_symbols(assembly: Assembly) -> Option<&'static [u8]> {
    SYMBOLS.get(&assembly).or_else(|| crate::app().bundle?.read(&assembly.path()?.with_extension("pdb"))?.ok())
}

/// Whether CoreLib could find symbols. Asking it loads and compiles a whole metadata reader.
fn may_have_symbols(assembly: Assembly) -> bool {
    let exists = |location: &PdbLocation| match location {
        PdbLocation::File { path, .. } => {
            let name = path.rsplit(['/', '\\']).next().map(Path::new);
            assembly.path().zip(name).is_some_and(|(own, name)| own.with_file_name(name).exists())
        }
        PdbLocation::Embedded { .. } => true,
    };
    assembly.metadata().image().and_then(|image| image.pdb_locations().ok()).is_some_and(|all| all.iter().any(exists))
}

/// A `StackFrameHelper` being filled: it has an array for each fact, with an element for each frame.
struct Columns<'a> {
    cx: &'a Thread,
    helper: Obj,
    frames: &'a [TraceFrame],
}

impl Columns<'_> {
    fn fill<T: Storable>(&self, field: &CoreField<Reference>, value: impl Fn(&TraceFrame) -> Throws<T>) -> Throws<()> {
        let array = self.cx.new_vector(TypeHandle::of(field.field().ty()?)?, self.frames.len() as isize)?;
        for (index, frame) in self.frames.iter().enumerate() {
            array.set_element(index, value(frame)?);
        }
        field.set(self.helper, Some(array));
        Ok(())
    }
}

/// The frames of an exception, or else of this thread.
#[qcall("StackTrace_GetStackFramesInternal")]
fn stack_frames(cx: &Thread, helper: ObjectOnStack, wants_files: bool, exception: ObjectOnStack) -> Throws<()> {
    let frames = exception.get().map(trace::frames).unwrap_or_else(|| {
        let mut frames = Vec::new();
        cx.frames(|frame| {
            frames.extend(
                (!is_hidden(frame.method))
                    .then(|| TraceFrame { frame: trace::as_written(frame), ends_foreign_trace: false }),
            );
            ControlFlow::<()>::Continue(())
        });
        frames
    });
    let columns = Columns { cx, helper: helper.get().ok_or(Fault::NullReference)?, frames: &frames };
    known::StackFrameHelper::iFrameCount.set(columns.helper, frames.len() as i32);
    known::StackFrameHelper::dynamicMethods
        .set(columns.helper, trace::keepers(cx, frames.iter().map(|it| it.frame.method))?);
    columns.fill(&known::StackFrameHelper::rgMethodHandle, |it| Ok(Some(it.frame.method)))?;
    columns.fill(&known::StackFrameHelper::rgiILOffset, |it| Ok(it.frame.il_offset))?;
    columns.fill(&known::StackFrameHelper::rgiOffset, |it| Ok(it.frame.code_offset))?;
    columns
        .fill(&known::StackFrameHelper::rgiLastFrameFromForeignExceptionStackTrace, |it| Ok(it.ends_foreign_trace))?;
    if wants_files { describe_images(&columns) } else { Ok(()) }
}

/// What `System.Diagnostics.StackTrace` needs to read files and lines from portable PDBs.
fn describe_images(columns: &Columns) -> Throws<()> {
    let cx = columns.cx;
    let assembly = |it: &TraceFrame| it.frame.method.assembly();
    let bytes = |it: &TraceFrame| assembly(it).metadata().image().map_or(&[][..], |image| image.bytes());
    let pdb = |it: &TraceFrame| kept_symbols(assembly(it));
    let mut with_symbols = FxHashSet::from_iter(columns.frames.iter().map(assembly));
    cx.blocking(|| with_symbols.retain(|&assembly| kept_symbols(assembly).is_some() || may_have_symbols(assembly)));
    // CoreLib passes over a frame that has no token.
    let token = |it: &TraceFrame| {
        // The symbols describe an edited method as it was.
        let token = it.frame.method.token().present().filter(|&token| !assembly(it).metadata().is_edited(token));
        token.filter(|_| with_symbols.contains(&assembly(it)))
    };
    let path = |it: &TraceFrame| token(it).and(assembly(it).path()).map(|path| cx.new_string(&path.to_string_lossy()));
    columns.fill(&known::StackFrameHelper::rgiMethodToken, |it| Ok(token(it).map_or(0, |token| token.0)))?;
    columns.fill(&known::StackFrameHelper::rgAssembly, |it| assembly_object(cx, assembly(it)).map(Some))?;
    columns.fill(&known::StackFrameHelper::rgAssemblyPath, |it| path(it).transpose())?;
    columns.fill(&known::StackFrameHelper::rgLoadedPeAddress, |it| Ok(bytes(it).as_ptr() as usize))?;
    columns.fill(&known::StackFrameHelper::rgiLoadedPeSize, |it| Ok(bytes(it).len() as i32))?;
    columns.fill(&known::StackFrameHelper::rgiIsFileLayout, |_| Ok(true))?;
    columns.fill(&known::StackFrameHelper::rgInMemoryPdbAddress, |it| {
        Ok(pdb(it).map_or(0, |pdb| pdb.as_ptr() as usize))
    })?;
    columns.fill(&known::StackFrameHelper::rgiInMemoryPdbSize, |it| Ok(pdb(it).map_or(0, |pdb| pdb.len() as i32)))?;
    columns.fill(&known::StackFrameHelper::rgFilename, |_| Ok(None::<Obj>))?;
    columns.fill(&known::StackFrameHelper::rgiLineNumber, |_| Ok(0i32))?;
    columns.fill(&known::StackFrameHelper::rgiColumnNumber, |_| Ok(0i32))
}
