//! Threads and their stacks.

use claret_types::{CoreField, Reference, known};
use claret_vm::{FieldAccess, Obj, StackFrame, StoppedThread};

use super::{Arguments, each};
use crate::memory::{Contents, Place};
use crate::session::Target;
use crate::variables::{self, Variable};
use crate::{Answer, Datum, Report, names};

/// A deeper stack is shown without its outer frames.
const MOST_FRAMES: usize = 10_000;

/// What a static field of CoreLib refers to, if it has been set.
fn core_static(target: &Target, field: &CoreField<Reference>, thread: Option<&StoppedThread>) -> Option<Obj> {
    Place::of_static(field.field(), thread).first()?.1.object(target.heap())
}

pub fn threads(target: &mut Target, _: &Arguments) -> Answer {
    let row = |thread: StoppedThread| {
        let object = core_static(target, &known::Thread::t_currentThread, Some(&thread));
        let is_current = thread.managed_id() == target.session.thread;
        let exception = target.session.exception.filter(|_| is_current);
        [
            Datum::Word(if is_current { "*" } else { "" }.into()),
            thread.managed_id().into(),
            Datum::Word(format!("{:x}", thread.os_id())),
            Datum::Address(object.map_or(0, Obj::address)),
            if thread.was_running() { "Cooperative" } else { "Preemptive" }.into(),
            thread.domain().into(),
            names::thread_name(&thread).into(),
            exception
                .map_or(String::new(), |exception| format!("{} {:016x}", exception.ty(), exception.address()))
                .into(),
        ]
    };
    let mut all = Vec::from_iter(target.world.threads());
    all.sort_by_key(StoppedThread::managed_id);
    let mut report = Report::new();
    report.field("ThreadCount", all.len());
    report.table(
        "Threads",
        &["DBG", "ID", "OSID", "ThreadOBJ", "GC Mode", "Domain", "Name", "Exception"],
        all.into_iter().map(row),
    );
    Ok(report)
}

pub fn setthread(target: &mut Target, arguments: &Arguments) -> Answer {
    let word = arguments.operands[0];
    let thread = target.world.threads().find(|thread| word.parse() == Ok(thread.managed_id()));
    target.session.thread = thread.ok_or(format!("No thread has the ID {word}. `threads` lists them."))?.managed_id();
    Ok(Report::new())
}

pub fn clrstack(target: &mut Target, arguments: &Arguments) -> Answer {
    let wanted = |thread: &StoppedThread| arguments.has("-all") || thread.managed_id() == target.session.thread;
    let threads = Vec::from_iter(target.world.threads().filter(wanted));
    if threads.is_empty() {
        return Err("The current thread has ended. Choose another with `setthread`.".into());
    }
    each("Threads", threads, |thread| {
        let frames = Vec::from_iter(thread.frames(MOST_FRAMES).into_iter().map(crate::resumable::as_written));
        let rows = frames.iter().map(|each| {
            let (name, kind) = (names::method_name(each.frame.method), names::suffix(each.kind));
            let site = format!("{name} + IL_{:04x}{kind}{}", each.frame.il_offset, names::source_line(each.frame));
            [Datum::Address(each.fp), Datum::Address(each.pc), site.into()]
        });
        let mut report = Report::new();
        report.field("OS Thread Id", format!("{:#x} ({})", thread.os_id(), thread.managed_id()));
        report.table("Frames", &["Child SP", "IP", "Call Site"], rows);
        for frame in frames.iter().filter(|_| arguments.has("-a")) {
            report.part("Variables", variables_of(frame));
        }
        Ok(report)
    })
}

fn variables_of(frame: &StackFrame) -> Report {
    let row = |Variable { name, ty, place }| {
        let value = place.map_or(Datum::Word("<no data>".into()), Place::value);
        [name.into(), ty.to_string().into(), value]
    };
    let mut report = Report::new();
    report.field("Frame", names::method_name(frame.frame.method));
    report.table("Values", &["Name", "Type", "Value"], variables::of(frame).into_iter().map(row));
    report
}

pub fn threadpool(target: &mut Target, _: &Arguments) -> Answer {
    let mut report = Report::new();
    let Some(pool) = core_static(target, &known::PortableThreadPool::ThreadPoolInstance, None) else {
        report.line("The thread pool has not been used.");
        return Ok(report);
    };
    let read = |path: &[&str]| {
        let (last, structs) = path.split_last()?;
        let holder =
            structs.iter().try_fold(Place::contents(pool), |holder: Contents, name| holder.named(name)?.fields())?;
        holder.named(last)?.bits().map(|bits| bits as u64)
    };
    let read = |path: &[&str]| read(path).ok_or(format!("This CoreLib's thread pool has no {}.", path.join(".")));
    // Three counts of 16 bits: the workers that have work, those that exist, and the goal.
    let counts = read(&["_separated", "counts", "_data"])?;
    let [running, total, goal] = [0, 16, 32].map(|shift| counts >> shift & 0x7FFF);
    report.field("CPU utilization", format!("{}%", read(&["_cpuUtilization"])?));
    report
        .field("Workers Total", total)
        .field("Workers Running", running)
        .field("Workers Idle", total.saturating_sub(running));
    report
        .field("Workers Goal", goal)
        .field("Worker Min Limit", read(&["_minThreads"])?)
        .field("Worker Max Limit", read(&["_maxThreads"])?);
    Ok(report)
}
