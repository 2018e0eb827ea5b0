//! From a line of a file, or the name of a method, to places in an assembly's IL.

use std::path::Path;

use claret_engine::watch::Source;
use claret_inspect::symbols;
use claret_metadata::{Position, Statement, Table, Token, col};
use claret_types::Assembly;

use crate::options::Options;
use crate::state::Location;

fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || a.file_name() == b.file_name() && a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// The statement that is meant, and each method's copy of it. A field's initializer is in every constructor.
pub fn line(
    assembly: Assembly,
    options: &Options,
    file: &Path,
    wanted: (u32, Option<u32>),
) -> Option<(Statement, Vec<Location>)> {
    let symbols = symbols::of(assembly)?;
    let is_file = |&document: &Token| {
        symbols.document_name(document).is_ok_and(|name| is_same_file(&options.local_path(&name), file))
    };
    let mut all = Vec::new();
    for document in symbols.rows(Table::Document).filter(is_file) {
        for token in symbols.methods_in(document).filter(|&token| !assembly.metadata().is_edited(token)) {
            for point in symbols.sequence_points(token).unwrap_or_default() {
                let statement = point.statement.filter(|statement| statement.document == document);
                all.extend(statement.map(|statement| (statement, (Source { assembly, token }, point.il_offset))));
            }
        }
    }
    let chosen = choose(all.iter().map(|(statement, _)| *statement), wanted)?;
    let mut locations = Vec::from_iter(all.iter().filter(|each| each.0.start == chosen.start).map(|each| each.1));
    locations.dedup_by_key(|(source, _)| *source);
    Some((chosen, locations))
}

/// The first that starts on the line; or else the innermost around it, unless that has one after it; or else the next.
fn choose(
    statements: impl Iterator<Item = Statement> + Clone,
    (line, column): (u32, Option<u32>),
) -> Option<Statement> {
    let at: Position = (line, column.unwrap_or(0));
    let next = statements.clone().filter(|it| it.start >= at).min_by_key(|it| it.start);
    let around = statements.filter(|it| it.start <= at && at < it.end).max_by_key(|it| it.start);
    match (next, around) {
        (_, Some(around)) if column.is_some() => Some(around),
        (Some(next), Some(around)) if next.start.0 > line && next.start >= around.end => Some(around),
        _ => next.or(around),
    }
}

/// The first statement of each method that `Method`, `Class.Method` or `Namespace.Class.Method` names.
pub fn function(assembly: Assembly, name: &str) -> Vec<Location> {
    let name = name.split('(').next().unwrap_or_default().trim();
    let (class, name) = name.rsplit_once('.').unwrap_or(("", name));
    let (metadata, symbols) = (assembly.metadata(), symbols::of(assembly));
    if class.is_empty() && symbols.is_none() {
        return Vec::new();
    }
    let is_constructor = class.rsplit('.').next() == Some(name);
    let name = if is_constructor { ".ctor" } else { name };

    let mut locations = Vec::new();
    for token in metadata.rows(Table::MethodDef).filter(|&token| metadata.name_is(col::method_def::name, token, name)) {
        if !class.is_empty() && !format!(".{}", class_name(assembly, token)).ends_with(&format!(".{class}")) {
            continue;
        }
        let source = Source { assembly, token: symbols.and_then(|it| it.move_next_of(token).ok()?).unwrap_or(token) };
        let points =
            symbols::of_method(source).and_then(|it| it.sequence_points(source.token).ok()).unwrap_or_default();
        let first = points.iter().find(|point| point.statement.is_some()).map_or(0, |point| point.il_offset);
        locations.extend(source.il().map(|_| (source, first)));
    }
    locations
}

/// As in C#, without type parameters.
fn class_name(assembly: Assembly, method: Token) -> String {
    let metadata = assembly.metadata();
    let classes =
        std::iter::successors(metadata.owner_of(method).ok(), |&class| metadata.enclosing_type(class).ok()?);
    let names = classes.take(64).filter_map(|class| metadata.type_name(class).ok());
    let mut parts = Vec::from_iter(names.map(|name| name.to_string().split('`').next().unwrap_or_default().to_owned()));
    parts.reverse();
    parts.join(".")
}
