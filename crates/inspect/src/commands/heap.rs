//! The heap as a whole.

use claret_vm::{TypeHandle, runtime};
use rustc_hash::FxHashMap;

use super::Arguments;
use crate::session::Target;
use crate::{Answer, Datum, Report, memory, names};

/// An answer is made in the program's own memory, so it lists only so many objects unless it is asked for more.
const MOST_LISTED: usize = 10_000;

pub fn dumpheap(target: &mut Target, arguments: &Arguments) -> Answer {
    let (text, types) = (arguments.value("-type"), arguments.value("-mt").map(names::types).transpose()?);
    let least = arguments.number("-min")?.unwrap_or(0);
    let most = if arguments.has("-stat") { 0 } else { arguments.number("-count")?.unwrap_or(MOST_LISTED) };
    let is_wanted = |handle: TypeHandle| {
        text.is_none_or(|text| handle.ty().to_string().contains(text))
            && types.as_ref().is_none_or(|types| types.contains(&handle.ty()))
    };
    // The count and the bytes of each type, or `None` for one that is not wanted.
    let mut totals: FxHashMap<TypeHandle, Option<(usize, usize)>> = FxHashMap::default();
    let mut listed = Vec::new();
    memory::each_object(target.heap(), |object, size| {
        let handle = object.type_handle();
        let total = totals.entry(handle).or_insert_with(|| is_wanted(handle).then_some((0, 0)));
        if let Some((count, bytes)) = total.as_mut().filter(|_| size >= least) {
            (*count, *bytes) = (*count + 1, *bytes + size);
            if listed.len() < most {
                listed.push([Datum::Address(object.address()), Datum::Address(handle.address()), size.into()]);
            }
        }
    });

    let mut report = Report::new();
    if arguments.has("-short") {
        listed.iter().for_each(|row| _ = report.line(row[0].to_string()));
        return Ok(report);
    }
    let totals = totals
        .into_iter()
        .filter_map(|(handle, total)| Some((total?.1, total?.0, handle.ty().to_string(), handle.address())));
    let mut totals = Vec::from_iter(totals.filter(|total| total.1 > 0));
    totals.sort_unstable();
    let (bytes, count) = totals.iter().fold((0, 0), |sum, total| (sum.0 + total.0, sum.1 + total.1));
    if most > 0 {
        report.table("Objects", &["Address", "MT", "Size"], listed);
        if count > most {
            report.line(format!("These are the first {most}: -count lists more."));
        }
    }
    let rows = totals
        .into_iter()
        .map(|(bytes, count, name, table)| [Datum::Address(table), count.into(), bytes.into(), name.into()]);
    report.table("Statistics", &["MT", "Count", "TotalSize", "Class Name"], rows);
    report.line(format!("Total {count} objects, {bytes} bytes"));
    Ok(report)
}

pub fn eeheap(target: &mut Target, arguments: &Arguments) -> Answer {
    let (mut report, is_whole) = (Report::new(), arguments.has("-gc") == arguments.has("-loader"));
    if is_whole || arguments.has("-loader") {
        let (methods, bytes) = claret_vm::code_in_use();
        report
            .field("Assemblies", runtime().loader.assemblies().len())
            .field("Method tables", claret_vm::loaded_types().len());
        report.field("Compiled methods", methods).field("JIT code heap", Datum::Size(bytes));
    }
    if is_whole || arguments.has("-gc") {
        let (range, counters) = (target.heap().range(), runtime().heap.counters());
        report
            .field("Number of GC Heaps", 1u32)
            .field("begin", Datum::Address(range.start))
            .field("allocated", Datum::Address(range.end));
        report
            .field("generation 0", Datum::Size(counters.in_use - counters.old))
            .field("generation 2", Datum::Size(counters.old));
        report
            .field("Minor collections", counters.minor_collections)
            .field("Major collections", counters.major_collections);
        report.field("GC Allocated Heap Size", Datum::Size(counters.in_use));
        report.field("GC Committed Heap Size", Datum::Size(counters.committed));
    }
    Ok(report)
}

pub fn syncblk(target: &mut Target, arguments: &Arguments) -> Answer {
    let os_id =
        |id: u32| target.world.threads().find(|thread| thread.managed_id() == id).map_or(0, |thread| thread.os_id());
    let mut rows = Vec::new();
    memory::each_object(target.heap(), |object, _| {
        let Some(lock) = claret_corelib::lock_state(object) else { return };
        if lock.owner != 0 || lock.entering + lock.waiting > 0 || arguments.has("-all") {
            rows.push([
                Datum::Word(lock.index.map_or("thin".into(), |index| index.to_string())),
                // As in SOS, the owner counts one and each thread that wants the lock two.
                (usize::from(lock.owner != 0) + 2 * lock.entering).into(),
                lock.recursion.into(),
                lock.waiting.into(),
                lock.owner.into(),
                Datum::Word(format!("{:x}", os_id(lock.owner))),
                Datum::Address(object.address()),
                object.ty().to_string().into(),
            ]);
        }
    });
    let (mut report, total) = (Report::new(), rows.len());
    let columns = &["Index", "MonitorHeld", "Recursion", "Waiting", "Owning Thread", "OSID", "SyncBlock Owner", "Type"];
    report.table("SyncBlocks", columns, rows).field("Total", total);
    Ok(report)
}
