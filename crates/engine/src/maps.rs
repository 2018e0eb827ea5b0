//! Describing a method's code for stack walks.

use std::sync::OnceLock;

use claret_codegen::Code;
use claret_import::{Imported, VariablePlace};
use claret_types::{ClauseKind, Member};
use claret_vm as vm;

pub fn describe(imported: &Imported, code: &Code) -> vm::CodeMap {
    let mut landings = Vec::new();
    let site = |site: &claret_codegen::CodeSite| {
        let origin = imported.sites[site.site.index()];
        let landing = site.landing.as_ref().zip(origin.clause);
        vm::CodeSite {
            return_offset: site.offset,
            frame: origin.frame,
            il_offset: origin.il_offset,
            landing: landing.map_or(0, |(landing, clause)| {
                vm::Landing { offset: landing.offset, frame_size: landing.frame_size, clause }.number_in(&mut landings)
            }),
        }
    };
    let place = |place: &VariablePlace| match *place {
        VariablePlace::Slot(slot, offset) => code.slot_offsets[slot.index()].map(|start| start + offset as i32),
        VariablePlace::Param(_) | VariablePlace::Unknown => None,
    };
    vm::CodeMap {
        variables: imported.variables.iter().map(|it| place(it).unwrap_or(vm::CodeMap::NOWHERE)).collect(),
        debuggable: imported.body.clone().filter(|_| imported.is_debuggable),
        sites: code.sites.iter().map(site).collect(),
        landings: landings.into(),
        home: imported.home.and_then(|slot| code.slot_offsets[slot.index()]).unwrap_or(0),
        ..outline(imported)
    }
}

/// The part of a map that does not depend on the code: its frames and clauses.
pub fn outline(imported: &Imported) -> vm::CodeMap {
    let own = imported.body.iter().flat_map(|body| {
        body.clauses.iter().map(|clause| match clause.kind {
            ClauseKind::Catch(token) => vm::ClauseKind::Catch(body.scope.member(token).ok().and_then(Member::as_type)),
            ClauseKind::Filter(_) => vm::ClauseKind::Filter(OnceLock::new()),
            ClauseKind::Finally | ClauseKind::Fault => vm::ClauseKind::Cleanup,
        })
    });
    let kinds = own.chain(std::iter::repeat_with(|| vm::ClauseKind::Cleanup));
    let clauses = kinds.zip(&imported.outer_clauses).map(|(kind, &next)| vm::Clause { kind, next });
    vm::CodeMap {
        frames: imported
            .frames
            .iter()
            .map(|frame| vm::InlineFrame { method: frame.method.as_shown(), caller: frame.caller })
            .collect(),
        sites: [].into(),
        landings: [].into(),
        clauses: clauses.collect(),
        home: 0,
        variables: [].into(),
        debuggable: None,
    }
}
