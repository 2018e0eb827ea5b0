//! Machine code, and what the runtime needs to link it and to walk its frames.

use claret_abi::Leftovers;
use claret_ir::{Helper, Site, Symbol};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{self, ExternalName, UserExternalName};
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{Context, FinalizedMachExceptionHandler, FinalizedMachReloc, FinalizedRelocTarget};

use crate::Error;
use crate::lower::Notes;

#[derive(Clone, Debug)]
pub struct Code {
    /// Position-independent apart from the relocations. Must be placed at a multiple of 16.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// By ascending offset.
    pub sites: Vec<CodeSite>,
    /// By slot, from the frame pointer. `None` for a slot that is neither used nor observed.
    pub slot_offsets: Vec<Option<i32>>,
    pub leftovers: Leftovers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Target,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// `target + addend`
    Absolute8,
    /// `target + addend - the address of the four bytes`
    Relative4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Symbol(Symbol),
    Helper(Helper),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeSite {
    /// A call's return address, or one more than the first byte of an instruction that may fault on null.
    pub offset: u32,
    pub site: Site,
    pub landing: Option<Landing>,
}

/// Where an exception continues. Only the frame, stack and thread registers need to be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landing {
    pub offset: u32,
    /// The stack pointer there is the frame pointer less this.
    pub frame_size: u32,
}

impl Target {
    pub(crate) fn name(self) -> UserExternalName {
        match self {
            Target::Symbol(symbol) => UserExternalName::new(0, symbol.0),
            Target::Helper(helper) => UserExternalName::new(1, helper as u32),
        }
    }

    fn named(name: &UserExternalName) -> Target {
        match name.namespace {
            0 => Target::Symbol(Symbol(name.index)),
            _ => Target::Helper(Helper::ALL[name.index as usize]),
        }
    }
}

impl Relocation {
    fn new(func: &ir::Function, reloc: &FinalizedMachReloc) -> Result<Relocation, Error> {
        let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = reloc.target else {
            return Err(Error::UnsupportedOperation(reloc.target.display(None)));
        };
        let kind = match reloc.kind {
            Reloc::Abs8 => RelocationKind::Absolute8,
            Reloc::X86CallPCRel4 | Reloc::X86PCRel4 => RelocationKind::Relative4,
            other => return Err(Error::Backend(format!("unexpected relocation {other}"))),
        };
        let target = Target::named(&func.params.user_named_funcs()[name]);
        Ok(Relocation { offset: reloc.offset, kind, target, addend: reloc.addend })
    }
}

impl Code {
    pub(crate) fn new(context: &Context, notes: &Notes) -> Result<Code, Error> {
        let buffer = &context.compiled_code().expect("the function has been compiled").buffer;
        let ranges = buffer.get_srclocs_sorted();
        let location = |offset: u32| {
            let range = ranges.get(ranges.partition_point(|range| range.end <= offset));
            range.filter(|range| range.start <= offset).expect("every lowered instruction has a location").loc
        };

        let calls = buffer.call_sites().map(|call| {
            let landing = match (call.exception_handlers, call.frame_offset) {
                (&[FinalizedMachExceptionHandler::Default(offset)], Some(frame_size)) => {
                    Some(Landing { offset, frame_size })
                }
                _ => None,
            };
            CodeSite { offset: call.ret_addr, site: notes.site(location(call.ret_addr - 1)), landing }
        });
        let faults = buffer.traps().iter().filter(|trap| Notes::is_null_check(trap.code)).map(|trap| CodeSite {
            offset: trap.offset + 1,
            site: notes.null_check_site(location(trap.offset), trap.code),
            landing: None,
        });
        let mut sites: Vec<_> = calls.chain(faults).collect();
        sites.sort_by_key(|site| site.offset);

        let frame = buffer.frame_layout().expect("the backend describes its frames");
        let slot_offset = |slot| frame.stackslots[slot].offset as i32 - frame.frame_to_fp_offset as i32;
        let relocations = buffer.relocs().iter().map(|reloc| Relocation::new(&context.func, reloc));
        Ok(Code {
            bytes: buffer.data().to_vec(),
            relocations: relocations.collect::<Result<_, _>>()?,
            sites,
            slot_offsets: notes.slots.iter().map(|slot| slot.map(slot_offset)).collect(),
            leftovers: leftovers(context),
        })
    }
}

/// From the frame pointer down, a frame has its caller's registers, its spill slots, and the slots of the IR.
fn leftovers(context: &Context) -> Leftovers {
    let buffer = &context.compiled_code().expect("the function has been compiled").buffer;
    let frame = buffer.frame_layout().expect("the backend describes its frames");
    let (mut saved_size, mut registers) = (0, 0);
    for (_, step) in &buffer.unwind_info {
        match *step {
            UnwindInst::DefineNewFrame { offset_downward_to_clobbers, .. } => saved_size = offset_downward_to_clobbers,
            UnwindInst::SaveReg { reg, .. } => registers |= 1 << reg.hw_enc(),
            _ => {}
        }
    }
    let slot_ends = context.func.sized_stack_slots.iter().map(|(slot, data)| frame.stackslots[slot].offset + data.size);
    let Some(slots_end) = slot_ends.max() else {
        // It has no buffer, and so no exit.
        return Leftovers::default();
    };
    let spills_below_fp = frame.frame_to_fp_offset - slots_end;
    Leftovers { spills_below_fp, spills_size: spills_below_fp - saved_size, registers }
}
