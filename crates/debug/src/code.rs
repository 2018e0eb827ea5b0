//! Which code is the user's, and what stepping needs to know of a method.

use std::sync::Arc;

use claret_engine::watch::Source;
use claret_inspect::symbols;
use claret_metadata::{Await, SequencePoint, Table, col, op};
use claret_types::{Assembly, Interner};

use crate::options::Options;
use crate::state::State;

/// The attributes by which code asks to be stepped through.
const NOT_MINE: [&str; 3] = [
    "System.Diagnostics.DebuggerHiddenAttribute",
    "System.Diagnostics.DebuggerNonUserCodeAttribute",
    "System.Diagnostics.DebuggerStepThroughAttribute",
];

/// Packages come with symbols too, but are optimized, and their sources are not here.
pub fn is_own_assembly(assembly: Assembly, options: &Options) -> bool {
    let Some(symbols) = symbols::of(assembly) else { return false };
    let is_here = |document| symbols.document_name(document).is_ok_and(|name| options.local_path(&name).is_file());
    !options.just_my_code || assembly.metadata().disables_optimization() || symbols.rows(Table::Document).any(is_here)
}

pub struct Outline {
    pub points: Vec<SequencePoint>,
    /// `None` unless it is an async method's `MoveNext`.
    pub awaits: Option<Vec<Await>>,
    is_skipped: bool,
}

impl Outline {
    pub fn of(source: Source) -> Arc<Outline> {
        static ALL: Interner<Source, Arc<Outline>> = Interner::new();
        let Some(symbols) = symbols::of_method(source) else {
            return Arc::new(Outline { points: Vec::new(), awaits: None, is_skipped: true });
        };
        ALL.get(&source).unwrap_or_else(|| {
            let points = symbols.sequence_points(source.token).unwrap_or_default();
            let awaits = symbols.awaits(source.token).ok().flatten();
            ALL.publish_for(
                source.assembly.lifetime(),
                source,
                Arc::new(Outline { points, awaits, is_skipped: is_skipped(source) }),
            )
        })
    }

    /// The point that an offset belongs to, unless that is hidden.
    pub fn statement_start(&self, il_offset: u32) -> Option<u32> {
        let point = self.points[..self.points.partition_point(|point| point.il_offset <= il_offset)].last()?;
        point.statement.map(|_| point.il_offset)
    }
}

fn is_skipped(Source { assembly, token }: Source) -> bool {
    let metadata = assembly.metadata();
    let name = metadata.get(col::method_def::name, token).unwrap_or_default();
    let is_automatic = (name.starts_with("get_") || name.starts_with("set_"))
        && metadata.has_attribute(token, "System.Runtime.CompilerServices.CompilerGeneratedAttribute");
    let classes = std::iter::successors(metadata.owner_of(token).ok(), |&class| metadata.enclosing_type(class).ok()?);
    let mut marked = [token].into_iter().chain(classes.take(64));
    is_automatic || marked.any(|each| NOT_MINE.iter().any(|attribute| metadata.has_attribute(each, attribute)))
}

pub fn returns_at(source: Source, il_offset: u32) -> bool {
    source.il().and_then(|code| code.get(il_offset as usize)).is_some_and(|&byte| u16::from(byte) == op::RET)
}

impl State {
    /// Whether steps and exceptions stop in the method.
    pub fn is_own(&self, source: Source) -> bool {
        self.own_assemblies.contains(&source.assembly) && {
            let outline = Outline::of(source);
            outline.points.iter().any(|point| point.statement.is_some())
                && !(outline.is_skipped && self.options.just_my_code)
        }
    }
}
