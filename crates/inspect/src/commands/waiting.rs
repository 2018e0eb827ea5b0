//! The async methods that are waiting.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Arguments;
use crate::session::Target;
use crate::tasks::{self, Machine};
use crate::{Answer, Datum, Report, memory, names};

/// A longer chain is shown without its end.
const MOST_FRAMES: usize = 1000;

pub fn dumpasync(target: &mut Target, arguments: &Arguments) -> Answer {
    let (mut waiting, mut is_box) = (Vec::new(), FxHashMap::default());
    memory::each_object(target.heap(), |object, _| {
        if *is_box.entry(object.type_handle()).or_insert_with(|| tasks::is_box(object.ty()))
            && Machine::of_task(object).and_then(Machine::state).is_some_and(|state| state >= 0)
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
            let machine = Machine::of_task(task_at(address)?)?;
            let name = tasks::written_name(machine.class()).unwrap_or_else(|| machine.class().to_string());
            let state = Datum::Word(machine.state()?.to_string());
            Some([Datum::Address(address), state, (name + &names::source_line(machine.frame()?)).into()])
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
