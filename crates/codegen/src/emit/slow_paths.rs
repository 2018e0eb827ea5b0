//! A slow path saves the live registers around its call, so the fast path has no call to pay for.

use claret_ir::{Helper, Site};
use claret_isa::Size;
use smallvec::SmallVec;

use super::{Aside, Emitter};
use crate::assembler::Label;
use crate::machine::{Class, Register, Registers};
use crate::references::Spilled;
use crate::target::registers::FILE;

pub struct SlowPath {
    pub helper: Helper,
    pub site: Site,
    pub pad: Option<u32>,
    /// `None` in a prologue.
    pub inst: Option<u32>,
    pub args: SmallVec<[Register; 2]>,
    pub result: Option<Register>,
    pub saved: Registers,
    pub resume: Label,
}

impl Emitter<'_> {
    /// Gives the labels of the slow path and of where it resumes, which has yet to be bound.
    pub fn slow_call(
        &mut self,
        helper: Helper,
        site: Site,
        args: &[Register],
        result: Option<Register>,
    ) -> (Label, Label) {
        let (saved, resume) = (self.allocation.survivors(self.inst) & FILE.volatile(), self.a.label());
        let path =
            SlowPath { helper, site, pad: self.pad(), inst: self.stopping(), args: args.into(), result, saved, resume };
        (self.aside(Aside::SlowPath(path)), resume)
    }

    /// The same for a helper that keeps the registers by itself, apart from `saved`.
    pub fn slow_poll(
        &mut self,
        helper: Helper,
        site: Site,
        pad: Option<u32>,
        inst: Option<u32>,
        saved: Registers,
    ) -> (Label, Label) {
        let resume = self.a.label();
        let path = SlowPath { helper, site, pad, inst, args: SmallVec::new(), result: None, saved, resume };
        (self.aside(Aside::SlowPath(path)), resume)
    }

    /// Notes the stop at a slow path's call, which has added so many bytes to the frame.
    pub fn stop_on(&mut self, path: &SlowPath, size: u32) {
        let integers = path.saved & FILE.of_class(Class::Integer);
        let leaves_scratch = path.helper == Helper::Poll && path.inst.is_some();
        self.add_stop(path.inst, 0, Spilled { integers, size, leaves_scratch });
    }

    /// The helper preserves every register but the upper parts of wide vectors.
    pub fn poll(&mut self, site: Site) {
        let vectors = self.allocation.survivors(self.inst) & FILE.of_class(Class::Vector);
        self.check_stack(site, self.stopping(), if self.code.widest > Size::V128 { vectors } else { Registers::NONE });
    }
}
