//! Copies an async method's IL, and adds the means to leave at each await and to come back there.
//!
//! Its arguments and locals keep their numbers. No branch may enter a `try` block, so the way back has a test at the
//! start of each.

use std::ops::Range;
use std::sync::Arc;

use claret_metadata::il::{Il, op};
use claret_types::{Body, Clause, ClauseKind};

use super::analysis::Code;
use super::frame::{FrameClass, stored_as};
use super::points::{self, Point};
use super::{Edition, Made, Outline, Role, is_helper, part, result_of};
use crate::assembler::Label;
use crate::prelude::*;

/// A `try` block that has an await in it.
struct Region {
    range: Range<u32>,
    entry: Label,
}

/// The locals that have what the method was called with, and that it must leave the thread with.
#[derive(Clone, Copy)]
struct Contexts {
    thread: usize,
    flow: usize,
    synchronization: usize,
}

struct Rewriter<'a> {
    code: &'a Code,
    stub: Stub,
    points: &'a [Point],
    /// Outer ones first.
    regions: Vec<Region>,
    /// By the position of an instruction, and of a point.
    labels: Vec<Label>,
    resumptions: Vec<Label>,
    class: FrameClass,
    /// What has a slot in that class: variables, a point's stack by its depth and type, and results by their type.
    variables: Vec<usize>,
    spills: Vec<(usize, Type)>,
    results: Vec<Type>,
    /// The argument.
    link: usize,
    frame: usize,
    /// The number, from 1, of the point that it is on its way back to.
    state: usize,
    has_resumed: usize,
    /// CoreLib's helpers have none.
    contexts: Option<Contexts>,
    result: Option<usize>,
    returned: Label,
    suspended: Label,
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for each in all {
        if !found.contains(&each) {
            found.push(each);
        }
    }
    found
}

pub fn resumable(edition: &Edition) -> Made<(Arc<Body>, Outline)> {
    let code = Code::of(edition)?;
    let points = points::find(&code)?;
    let mut rewriter = Rewriter::new(&code, &points)?;
    let start = rewriter.begin();
    rewriter.copy()?;
    rewriter.end(start);
    let awaits = points.iter().map(|point| code.instructions[point.last].0).collect();
    let with_path = |&index: &usize| (index, rewriter.class.path(rewriter.slot_of(index)).to_vec());
    let kept = points.iter().map(|point| point.live.iter().map(with_path).collect()).collect();
    let outline = Outline { offsets: rewriter.stub.marks(), awaits, frame: rewriter.frame, kept };
    Ok((rewriter.stub.finish(), outline))
}

impl<'a> Rewriter<'a> {
    fn new(code: &'a Code, points: &'a [Point]) -> Made<Rewriter<'a>> {
        let (loader, result) = (code.method.loader(), result_of(code.method)?);
        let core = loader.core();
        let variables = distinct(points.iter().flat_map(|point| point.live.iter().copied()));
        let spills = distinct(points.iter().flat_map(|point| point.stack.iter().copied().enumerate()));
        let results =
            distinct(points.iter().filter(|point| !point.result.is_void()).map(|point| stored_as(point.result)));
        let kept =
            variables.iter().map(|&index| stored_as(code.variables[index])).chain(spills.iter().map(|spill| spill.1));
        let class = FrameClass::new(loader, &Vec::from_iter(kept), &results)?;

        let mut stub = Stub::copying(loader, code.body.clone());
        let has_await =
            |range: &Range<u32>| points.iter().any(|point| range.contains(&code.instructions[point.first].0));
        let mut ranges = distinct(code.body.clauses.iter().map(|clause| clause.try_range.clone()).filter(has_await));
        ranges.sort_by_key(|range| (range.start, !range.end));
        if code.body.clauses.iter().any(|clause| has_await(&clause.handler)) {
            return Err(code.invalid("there is an await in a handler"));
        }
        let mut object = || stub.local(core.object, false);
        let contexts =
            (!is_helper(code.method)).then(|| Contexts { thread: object(), flow: object(), synchronization: object() });
        Ok(Rewriter {
            code,
            points,
            regions: ranges.into_iter().map(|range| Region { range, entry: stub.label() }).collect(),
            labels: code.instructions.iter().map(|_| stub.label()).collect(),
            resumptions: points.iter().map(|_| stub.label()).collect(),
            link: code.argument_count,
            frame: stub.local(class.ty, false),
            state: stub.local(core.i32, false),
            has_resumed: stub.local(core.i32, false),
            contexts,
            result: (!result.is_void()).then(|| stub.local(result, false)),
            returned: stub.label(),
            suspended: stub.label(),
            class,
            variables,
            spills,
            results,
            stub,
        })
    }

    fn slot_of(&self, variable: usize) -> usize {
        self.variables.iter().position(|&other| other == variable).expect("each that is live has a slot")
    }

    fn load_link(&mut self) -> &mut Stub {
        self.stub.ldarg(self.link).op(op::LDIND_REF)
    }

    /// Returns the offset from which an exception must give the contexts back.
    fn begin(&mut self) -> u32 {
        let (fresh, begun) = (self.stub.label(), self.stub.label());
        if !self.points.is_empty() {
            self.load_link().branch(op::BRFALSE, fresh);
            let (frame, link, state) = (self.frame, self.link, self.state);
            self.load_link().stloc(frame).ldarg(link).op(op::LDNULL).op(op::STIND_REF);
            self.stub.ldloc(frame).field(op::LDFLD, &net11::Continuation::State).stloc(state);
            self.stub.ldloc(frame).ldc(0).field(op::STFLD, &net11::Continuation::State);
            self.stub.ldc(1).stloc(self.has_resumed).branch(op::BR, begun);
        }
        self.stub.bind(fresh);
        if let Some(Contexts { thread, flow, synchronization }) = self.contexts {
            self.stub.call(&net11::Thread::get_CurrentThreadAssumedInitialized).stloc(thread);
            self.stub.ldloc(thread).field(op::LDFLD, &known::Thread::_executionContext).stloc(flow);
            self.stub.ldloc(thread).field(op::LDFLD, &known::Thread::_synchronizationContext).stloc(synchronization);
        }
        let start = self.stub.bind(begun).offset();
        self.dispatch(None);
        start
    }

    fn restore_contexts(&mut self, Contexts { thread, flow, synchronization }: Contexts) {
        self.stub
            .ldloc(self.has_resumed)
            .ldloc(thread)
            .ldloc(flow)
            .ldloc(synchronization)
            .call(&net11::AsyncHelpers::RestoreContexts);
    }

    fn end(&mut self, start: u32) {
        if let Some(contexts) = self.contexts {
            let try_range = start..self.stub.offset();
            self.restore_contexts(contexts);
            let handler = try_range.end..self.stub.op(op::ENDFINALLY).offset();
            self.stub.add_clause(Clause { kind: ClauseKind::Fault, try_range, handler }).bind(self.returned);
            self.restore_contexts(contexts);
        } else {
            self.stub.bind(self.returned);
        }
        self.stub.bind(self.suspended);
        self.result.iter().for_each(|&result| _ = self.stub.ldloc(result));
        self.stub.op(op::RET);
    }

    /// At the start of a region, or of the method: goes on towards the point that is being resumed, if any.
    fn dispatch(&mut self, region: Option<usize>) {
        let next = self.stub.label();
        let mut targets = vec![next];
        for (point, &resumption) in self.points.iter().zip(&self.resumptions) {
            let has_point = |region: &Region| region.range.contains(&self.code.instructions[point.first].0);
            let inner = self.regions[region.map_or(0, |index| index + 1)..].iter().find(|region| has_point(region));
            let is_within = region.is_none_or(|index| has_point(&self.regions[index]));
            targets.push(if is_within { inner.map_or(resumption, |inner| inner.entry) } else { next });
        }
        if targets.len() > 1 {
            self.stub.ldloc(self.state).branch(op::BRFALSE, next).ldloc(self.state).switch(&targets);
        }
        self.stub.bind(next);
    }

    /// Where a branch from one offset to another must go: to the outermost region that it enters.
    fn target(&self, from: u32, to: u32) -> Made<Label> {
        let entered = self.regions.iter().find(|region| region.range.start == to && !region.range.contains(&from));
        Ok(entered.map_or(self.labels[self.code.position(to)?], |region| region.entry))
    }

    fn copy(&mut self) -> Made<()> {
        let (code, points) = (self.code, self.points);
        // Where all that comes before each instruction starts, and where each region does.
        let (mut offsets, mut region_starts) = (Vec::new(), vec![0; self.regions.len()]);
        let mut own_starts = Vec::new();
        let mut next_points = points.iter().enumerate().peekable();
        let mut skipped_to = 0;
        for (position, &(offset, _)) in code.instructions.iter().enumerate() {
            offsets.push(self.stub.offset());
            self.guard_finally(offset);
            for index in
                (0..self.regions.len()).filter(|&index| self.regions[index].range.start == offset).collect::<Vec<_>>()
            {
                region_starts[index] = self.stub.bind(self.regions[index].entry).offset();
                self.dispatch(Some(index));
            }
            own_starts.push(self.stub.bind(self.labels[position]).mark(offset).offset());
            if let Some((number, point)) = next_points.next_if(|(_, point)| point.first == position) {
                self.await_at(number, point)?;
                skipped_to = point.last + 1;
            } else if position >= skipped_to {
                self.copy_one(position)?;
            }
        }

        let end = self.stub.offset();
        let moved = |offset: u32| {
            if offset as usize == code.body.code.len() { Ok(end) } else { Ok(offsets[code.position(offset)?]) }
        };
        for clause in &code.body.clauses {
            let start = match self.regions.iter().position(|region| region.range == clause.try_range) {
                Some(index) => region_starts[index],
                None => own_starts[code.position(clause.try_range.start)?],
            };
            let moved: &dyn Fn(u32) -> Made<u32> = &moved;
            let kind = if let ClauseKind::Filter(filter) = clause.kind {
                ClauseKind::Filter(moved(filter)?)
            } else {
                clause.kind
            };
            let (try_range, handler) =
                (start..moved(clause.try_range.end)?, moved(clause.handler.start)?..moved(clause.handler.end)?);
            self.stub.add_clause(Clause { kind, try_range, handler });
        }
        Ok(())
    }

    /// Being suspended is no reason to run a `finally` block.
    fn guard_finally(&mut self, offset: u32) {
        let is_left = |clause: &Clause| self.regions.iter().any(|region| region.range == clause.try_range);
        if self
            .code
            .body
            .clauses
            .iter()
            .any(|it| it.handler.start == offset && it.kind == ClauseKind::Finally && is_left(it))
        {
            let runs = self.stub.label();
            self.load_link().branch(op::BRFALSE, runs).op(op::ENDFINALLY).bind(runs);
        }
    }

    fn copy_one(&mut self, position: usize) -> Made<()> {
        let code = self.code;
        let (offset, ref instruction) = code.instructions[position];
        let end = code.instructions.get(position + 1).map_or(code.body.code.len(), |next| next.0 as usize);
        let bytes = &code.body.code[offset as usize..end];
        let targets = instruction.targets().iter().map(|&to| self.target(offset, to)).collect::<Made<Vec<_>>>()?;
        match (instruction, code.called_name(position).filter(|_| is_helper(code.method))) {
            (Il::Switch(_), _) => _ = self.stub.switch(&targets),
            (Il::Leave(_), _) => _ = self.stub.branch(op::LEAVE, targets[0]),
            (Il::Branch(_) | Il::BranchIf(..) | Il::BranchCompare(..), _) => {
                let opcode = u16::from(bytes[0]);
                self.stub.branch(if opcode < op::BR { opcode + op::BR - op::BR_S } else { opcode }, targets[0]);
            }
            (Il::Ret, _) if self.contexts.is_some() => {
                self.result.iter().for_each(|&result| _ = self.stub.stloc(result));
                self.stub.branch(op::LEAVE, self.returned);
            }
            (Il::Tail | Il::Jmp(_) | Il::Localloc, _) => {
                return Err(code.invalid("an async method has a tail call or a localloc"));
            }
            (_, Some("TailAwait")) => {}
            (_, Some("AsyncSuspend")) => {
                let continuation = self.stub.local(code.method.loader().core().object, false);
                self.stub.stloc(continuation).ldarg(self.link).ldloc(continuation).op(op::STIND_REF);
            }
            _ => match points::helper_at(code, position)? {
                Some(helper) => _ = self.stub.ldarg(self.link).call(part(helper, Role::Resumable)?),
                None => _ = self.stub.bytes(bytes),
            },
        }
        Ok(())
    }

    /// Emits one of two instructions: that for an argument, or that for a local.
    fn variable(&mut self, index: usize, for_argument: u16, for_local: u16) -> &mut Stub {
        match index.checked_sub(self.code.argument_count) {
            Some(local) => self.stub.variable(for_local, local),
            None => self.stub.variable(for_argument, index),
        }
    }

    fn await_at(&mut self, number: usize, point: &Point) -> Made<()> {
        let call =
            if matches!(self.code.instructions[point.first].1, Il::Callvirt(_)) { op::CALLVIRT } else { op::CALL };
        self.stub.ldarg(self.link).method(call, part(point.callee, point.role)?);
        let value = (!point.result.is_void()).then(|| self.stub.local(point.result, false));
        value.iter().for_each(|&value| _ = self.stub.stloc(value));
        let done = self.stub.label();
        self.load_link().branch(op::BRFALSE, done);

        let slot_of = |found: Option<usize>| found.expect("all have been given slots");
        let variables = Vec::from_iter(point.live.iter().map(|&index| self.slot_of(index)));
        let spill = |each| self.variables.len() + slot_of(self.spills.iter().position(|&it| it == each));
        let spills = Vec::from_iter(point.stack.iter().copied().enumerate().map(spill));
        let result = value.map(|_| slot_of(self.results.iter().position(|&it| it == stored_as(point.result))));
        let result = result.map(|index| self.variables.len() + self.spills.len() + index);
        self.suspend(number, point, &variables, &spills, result)?;

        let frame = self.frame;
        self.stub.bind(self.resumptions[number]).ldc(0).stloc(self.state);
        for (&index, &slot) in point.live.iter().zip(&variables) {
            self.class.take(&mut self.stub, frame, slot)?;
            self.variable(index, op::STARG, op::STLOC);
        }
        self.stub.mark(self.code.instructions[point.last].0);
        // The exception's trace goes on from here.
        let (thrown, has_returned) = (self.class.ty.field("Thrown")?, self.stub.label());
        self.stub.ldloc(frame).field(op::LDFLD, thrown).branch(op::BRFALSE, has_returned);
        if !self.regions.iter().any(|region| region.range.contains(&self.code.instructions[point.first].0)) {
            let (here, throws) = (self.stub.offset(), self.stub.label());
            self.stub
                .ldloc(frame)
                .ldc(here as i32)
                .call(self.class.ty.method("PassOn", 1)?)
                .branch(op::BRFALSE, throws);
            self.stub.branch(op::LEAVE, self.suspended).bind(throws);
        }
        self.stub.ldloc(frame).field(op::LDFLD, thrown).ldloc(frame).op(op::LDNULL).field(op::STFLD, thrown);
        self.stub.call(&net11::Exception::PrepareForForeignExceptionRaise).op(op::THROW).bind(has_returned);
        for slot in spills.into_iter().chain(result) {
            self.class.take(&mut self.stub, frame, slot)?;
        }
        value.iter().for_each(|&value| _ = self.stub.stloc(value));
        self.stub.bind(done);
        value.iter().for_each(|&value| _ = self.stub.ldloc(value));
        Ok(())
    }

    /// The last three are slots.
    fn suspend(
        &mut self,
        number: usize,
        point: &Point,
        variables: &[usize],
        spills: &[usize],
        result: Option<usize>,
    ) -> Made<()> {
        let (frame, has_frame) = (self.frame, self.stub.label());
        let temporaries = Vec::from_iter(point.stack.iter().map(|&ty| self.stub.local(ty, false)));
        temporaries.iter().rev().for_each(|&local| _ = self.stub.stloc(local));
        self.stub.ldloc(frame).branch(op::BRTRUE, has_frame);
        self.stub.method(op::NEWOBJ, self.class.ty.method(".ctor", 0)?).stloc(frame).bind(has_frame);
        for (&local, &slot) in temporaries.iter().zip(spills) {
            let field = self.class.reach(&mut self.stub, frame, slot);
            self.stub.ldloc(local).field(op::STFLD, field);
        }
        for (&index, &slot) in point.live.iter().zip(variables) {
            let field = self.class.reach(&mut self.stub, frame, slot);
            self.variable(index, op::LDARG, op::LDLOC).field(op::STFLD, field);
        }

        self.stub
            .ldloc(frame)
            .ldarg(self.link)
            .ldc(number as i32 + 1)
            .method(op::LDFTN, self.code.edition.part(Role::Resumer)?);
        match result.map(|slot| self.class.reach(&mut self.stub, frame, slot)) {
            Some(field) => self.stub.field(op::LDFLDA, field),
            None => self.stub.ldc(0).op(op::CONV_U),
        };
        self.stub.ldc(point.goes_on as i32);
        match self.contexts {
            Some(contexts) => self.stub.ldloc(self.has_resumed).ldloc(contexts.flow).ldloc(contexts.synchronization),
            None => self.stub.ldc(1).op(op::LDNULL).op(op::LDNULL),
        };
        self.stub.call(self.class.ty.method("Suspend", 8)?);
        self.stub.mark(self.code.instructions[point.last].0).branch(op::LEAVE, self.suspended);
        Ok(())
    }
}
