//! What the inspector shows of the tiers.

use claret_engine::{Baseline, Event, Tiers};
use claret_import::{Key, Name, TraceCounters, TraceTree};
use claret_interp::{CacheSite, InlineCache};
use claret_ir::{CacheKind, Symbol};
use claret_types::Method;
use rustc_hash::FxHashMap;

use crate::names::method_name;
use crate::{Answer, Datum, Report};

fn offset(il_offset: u32) -> Datum {
    format!("IL_{il_offset:04x}").into()
}

fn key_name(key: Option<Key>) -> String {
    match key {
        Some(Key::Type(ty)) => ty.to_string(),
        Some(Key::Target(method)) => method.to_string(),
        Some(Key::Other) | None => "(a stub, or something that can be unloaded)".into(),
    }
}

fn saying(text: &str) -> Report {
    let mut report = Report::new();
    report.line(text);
    report
}

const NEVER_INTERPRETED: &str = "It has not been interpreted, so it has no profile.";

fn describe_cache(baseline: &Baseline, place: CacheSite, cache: &InlineCache) -> Report {
    let name = claret_types::without_loading(|| baseline.name(place.symbol));
    let site = match (place.kind, name.as_deref()) {
        (CacheKind::Delegate, Ok(Name::MethodHandle(invoke))) => format!("delegate {}", invoke.owner()),
        (_, Ok(&Name::MethodHandle(method))) => format!("call {}", method_name(method)),
        (_, Ok(Name::TypeHandle(ty))) => format!("cast to {ty}"),
        (_, Ok(other)) => other.to_string(),
        (_, Err(error)) => error.to_string(),
    };
    let seen = cache
        .seen()
        .into_iter()
        .map(|seen| [seen.count.into(), key_name(baseline.key(place.il_offset, seen.key)).into()]);
    let others = (cache.misses() > 0).then(|| [cache.misses().into(), "(others, through the method cache)".into()]);
    let mut report = Report::new();
    report
        .field("Offset", offset(place.il_offset))
        .field("Site", site)
        .field("State", format!("{:?}", cache.state()).to_lowercase());
    report.table("Receivers", &["Count", "Receiver"], seen.chain(others));
    report
}

fn describe_tree(tree: &TraceTree, counters: &TraceCounters) -> Report {
    let (mut rows, mut pending) = (Vec::new(), vec![(0, 0)]);
    while let Some((index, depth)) = pending.pop() {
        let node = &tree.nodes[index];
        let next = Vec::from_iter(node.children.iter().map(|&child| format!("IL_{:04x}", tree.nodes[child].offset)));
        let mut notes =
            vec![if next.is_empty() { "back to the anchor".into() } else { format!("goes to {}", next.join(" or ")) }];
        notes.extend(
            node.activity.keys.iter().map(|&((at, key), _)| format!("IL_{at:04x} has {}", key_name(Some(key)))),
        );
        notes.extend(node.activity.callees.iter().map(|((_, method), _)| format!("through {method}")));
        let exits = counters.exits[index].load(std::sync::atomic::Ordering::Relaxed);
        let block = format!("{}IL_{:04x}", "| ".repeat(depth), node.offset);
        rows.push([node.activity.runs.into(), exits.into(), block.into(), notes.join("; ").into()]);
        // The commonest way goes straight on, after the branches that leave it.
        pending.extend(node.children.iter().enumerate().map(|(rank, &child)| (child, depth + usize::from(rank > 0))));
    }
    let mut report = Report::new();
    report.field("Loop", offset(tree.header)).field("Anchor", offset(tree.anchor()));
    report.table("Blocks", &["Recorded", "Exits", "Block", "Guards"], rows);
    report
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tier {
    Optimized,
    /// It may go back to the interpreter.
    Speculative,
    /// From an image.
    Saved,
}

/// The kind of code that starts at this address.
pub fn tier(method: Method, code: usize) -> Tier {
    if claret_vm::is_mapped(code) {
        return Tier::Saved;
    }
    let whole = |event: &Event| {
        if let Event::Compiled { loop_offset: None, guards, .. } = *event { Some(guards) } else { None }
    };
    let guards =
        Baseline::of(method).and_then(|baseline| baseline.career().history.events().iter().rev().find_map(whole));
    if guards.is_some_and(|guards| guards > 0) { Tier::Speculative } else { Tier::Optimized }
}

pub fn caches(method: Method) -> Report {
    let Some(baseline) = Baseline::of(method) else { return saying(NEVER_INTERPRETED) };
    let mut report = Report::new();
    for (place, cache) in baseline.routine.caches() {
        report.part("Caches", describe_cache(baseline, place, cache));
    }
    if report.is_empty() { saying("It has no inline caches.") } else { report }
}

pub fn ir(tiers: &Tiers, method: Method) -> Answer {
    let imported = tiers.optimized_ir(method)?;
    let symbol = |symbol: Symbol| imported.names[symbol.index()].to_string();
    let mut report = Report::new();
    for line in imported.function.display(&symbol).to_string().lines() {
        report.line(line);
    }
    Ok(report)
}

pub fn traces(method: Method) -> Report {
    let trees = Baseline::of(method).map_or(Vec::new(), |baseline| baseline.career().trees.all());
    let mut report = Report::new();
    for (tree, counters) in &trees {
        report.part("Trees", describe_tree(tree, counters));
    }
    if report.is_empty() { saying("It has no trace tree. `why` says whether its loops were recorded.") } else { report }
}

pub fn history(tiers: &Tiers, method: Method) -> Report {
    let Some(baseline) = Baseline::of(method) else { return saying(NEVER_INTERPRETED) };
    let mut report = Report::new();
    report.field("Interpreted calls", baseline.routine.count(0).unwrap_or(0)).field("Heat", baseline.heat());
    report
        .field("Compiled at heat", tiers.options().policy.promotion_heat())
        .field("State", baseline.state().to_string());
    let first = if baseline.is_shared() { ", in bytecode that it shares" } else { "" };
    let events = [format!("interpreted at its first call{first}")]
        .into_iter()
        .chain(baseline.not_linked.map(|refusal| Event::NotLinked(refusal).to_string()))
        .chain(baseline.career().history.events().into_iter().map(|event| event.to_string()));
    report.table(
        "History",
        &["Step", "Event"],
        events.enumerate().map(|(index, event)| [(index + 1).into(), event.into()]),
    );
    let mut declined: FxHashMap<(String, &str), u32> = FxHashMap::default();
    for (callee, reason) in baseline.career().history.declined() {
        *declined.entry((method_name(callee), reason.explanation())).or_default() += 1;
    }
    let mut declined = Vec::from_iter(declined);
    declined.sort_unstable();
    let rows = declined.into_iter().map(|((callee, reason), count)| [count.into(), reason.into(), callee.into()]);
    report.table("Not inlined", &["Sites", "Reason", "Callee"], rows);
    report
}
