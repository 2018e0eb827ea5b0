//! Finding the calls at which an async method may be suspended.

use std::collections::BTreeSet;

use claret_metadata::il::Il;

use super::analysis::{Code, can_be_kept};
use super::{Made, Role, is_helper, is_surely_async, result_of, task_kind};
use crate::prelude::*;

/// Where a method goes on after an await, as `Frame.Suspend` takes it.
#[derive(Clone, Copy)]
pub enum Where {
    /// The helper that it has called sees to that.
    AsArranged,
    InCapturedContext,
    OnThreadPool,
}

pub struct Point {
    /// The positions of its instructions. There are several if it awaits the call that it has just made.
    pub first: usize,
    pub last: usize,
    pub callee: Method,
    /// Which part of it is called.
    pub role: Role,
    pub goes_on: Where,
    pub result: Type,
    /// What is on the stack beneath the arguments.
    pub stack: Vec<Type>,
    /// The variables that are needed afterwards.
    pub live: Vec<usize>,
}

/// The helper that the instruction at a position calls.
pub fn helper_at(code: &Code, position: usize) -> Made<Option<Method>> {
    let Some(name) = code.called_name(position) else { return Ok(None) };
    if !matches!(name, "Await" | "AwaitAwaiter" | "UnsafeAwaitAwaiter") && !is_helper(code.method) {
        return Ok(None);
    }
    Ok(Some(code.callee(position)?).filter(|&callee| is_helper(callee)))
}

/// The position and the callee of the call whose task an `Await` takes, with perhaps a `ConfigureAwait` of a constant between
/// them.
fn awaited_call(code: &Code, position: usize) -> Made<Option<(usize, Method, Role, Where)>> {
    let before = |distance: usize| position.checked_sub(distance).map(|earlier| &code.instructions[earlier].1);
    let (mut distance, mut goes_on) = (1, Where::InCapturedContext);
    if code.called_name(position.wrapping_sub(1)) == Some("ConfigureAwait") {
        let Some(&Il::LdcI4(captures @ (0 | 1))) = before(2) else { return Ok(None) };
        if !code.callee(position - 1)?.assembly().is_corelib() {
            return Ok(None);
        }
        let is_in_local = matches!((before(4), before(3)), (Some(Il::Stloc(a)), Some(Il::Ldloca(b))) if a == b);
        distance = if is_in_local { 5 } else { 3 };
        goes_on = if captures == 1 { Where::InCapturedContext } else { Where::OnThreadPool };
    }
    let is_call = matches!(before(distance), Some(Il::Call(_) | Il::Callvirt(_)));
    if !is_call || before(distance + 1).is_some_and(Il::is_prefix) {
        return Ok(None);
    }
    let callee = code.callee(position - distance)?;
    let is_dispatched = matches!(before(distance), Some(Il::Callvirt(_))) && callee.is_virtual() && !callee.is_final();
    let can_skip_task = if is_dispatched {
        callee.definition().signature().map(|_| task_kind(callee).is_some())?
    } else {
        is_surely_async(callee)?
    };
    let role = if is_dispatched { Role::Dispatcher } else { Role::Resumable };
    // An edit could make it an ordinary method.
    Ok((can_skip_task && !callee.assembly().is_editable()).then_some((position - distance, callee, role, goes_on)))
}

pub fn find(code: &Code) -> Made<Vec<Point>> {
    let mut points = Vec::new();
    let targets = BTreeSet::from_iter(code.instructions.iter().flat_map(|(_, each)| each.targets().iter().copied()));
    for last in 0..code.instructions.len() {
        let Some(helper) = helper_at(code, last)? else { continue };
        let mut point = Point {
            first: last,
            last,
            callee: helper,
            role: Role::Resumable,
            goes_on: Where::AsArranged,
            result: result_of(helper)?,
            stack: Vec::new(),
            live: Vec::new(),
        };
        if helper.name() == "Await"
            && let Some((first, callee, role, goes_on)) = awaited_call(code, last)?
        {
            let is_joined = targets.range(code.instructions[first].0 + 1..=code.instructions[last].0).next().is_some();
            // A `Task<T>` may be awaited as a `Task`.
            if !is_joined && result_of(callee)? == point.result {
                (point.first, point.callee, point.role, point.goes_on) = (first, callee, role, goes_on);
            }
        }
        points.push(point);
    }
    // In CoreLib, a call after `TailAwait` leaves nothing to go on with.
    let tails = (0..code.instructions.len())
        .filter(|&position| is_helper(code.method) && code.called_name(position) == Some("TailAwait"));
    for position in tails {
        let next = points.partition_point(|point| point.first < position);
        points.drain(next..points.len().min(next + 1));
    }
    if points.is_empty() {
        return Ok(points);
    }

    let (stacks, liveness) = (code.stacks()?, code.liveness()?);
    let keeps_all = code.method.assembly().metadata().disables_optimization();
    let is_pinned =
        |index: usize| index.checked_sub(code.argument_count).is_some_and(|local| code.body.locals[local].pinned);
    for point in &mut points {
        point.stack = stacks[point.first].iter().map(|&source| code.pushed_type(source)).collect::<Made<_>>()?;
        let is_live = |index: usize| keeps_all || liveness[point.last].has(index);
        point.live = (0..code.variables.len())
            .filter(|&index| is_live(index) && can_be_kept(code.variables[index]) && !is_pinned(index))
            .collect();
    }
    Ok(points)
}
