//! The async methods that are waiting.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Arguments;
use crate::session::Target;
use crate::tasks::{self, Machine};
use crate::{Answer, Datum, Report, memory, names, resumable};

/// A longer chain is shown without its end.
const MOST_FRAMES: usize = 1000;

/// The number of the await that a call is waiting at.
fn state(call: claret_vm::Obj) -> Option<usize> {
    Machine::of_task(call).map_or_else(|| resumable::state(call), |machine| machine.state()?.try_into().ok())
}

pub fn dumpasync(target: &mut Target, arguments: &Arguments) -> Answer {
    let (mut waiting, mut is_box) = (Vec::new(), FxHashMap::default());
    memory::each_object(target.heap(), |object, _| {
        if *is_box
            .entry(object.type_handle())
            .or_insert_with(|| tasks::is_box(object.ty()) || resumable::is_frame(object.ty()))
            && state(object).is_some()
        {
            waiting.push(object.address());
        }
    });
    let task_at = |address: usize| memory::object_at(target.heap(), address);
    let awaiter = |&address: &usize| Some(tasks::awaiter(task_at(address)?)?.address());
    let awaiters = FxHashSet::from_iter(waiting.iter().filter_map(awaiter));

    let (mut report, mut count) = (Report::new(), 0);
    for &first in waiting.iter().filter(|address| !awaiters.contains(address)) {
        let row = |address: usize| {
            let call = task_at(address)?;
            let (frame, state) = (tasks::place_of(call)?, Datum::Word(state(call)?.to_string()));
            Some([Datum::Address(address), state, (tasks::name_of(frame.method) + &names::source_line(frame)).into()])
        };
        let rows = Vec::from_iter(std::iter::successors(Some(first), awaiter).take(MOST_FRAMES).filter_map(row));
        if arguments.value("-type").is_none_or(|text| rows.iter().any(|row| row[2].to_string().contains(text))) {
            let mut part = Report::new();
            part.table("Frames", &["Task", "State", "Method"], rows);
            report.part("Stacks", part);
            count += 1;
        }
    }
    report.line(format!("Found {count} stacks."));
    Ok(report)
}
