//! Keeping objects alive past their last use, where CoreCLR's unoptimized code would.
//!
//! No specification promises that, but programs hold timers, locks and watchers in variables that they never read
//! again. Unoptimized code keeps its variables until it returns, and with them the temporaries that it makes for
//! `newobj`, `dup` and most arguments that calls have returned, which are all that an optimizing C# compiler leaves of
//! many locals.
//!
//! The interpreter keeps its variables anyway. Compiled code also stores each value in an observed slot, which nothing
//! reads, so the variable itself is optimized as usual.

use claret_ir::{Block, Op, Slot, SlotData, Ty, Value};
use claret_metadata::MethodImplFlags;
use claret_metadata::il::Il;
use claret_types::known;
use claret_types::{Body, Member, Method, Type, without_loading};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::flow::Flow;
use crate::item::{Item, Place, slot_for};
use crate::method::{Importer, Tier};

/// CoreCLR optimizes a method after this many calls.
const UNOPTIMIZED_CALLS: u32 = 30;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Keeping {
    /// CoreCLR would have optimized it.
    #[default]
    Nothing,
    /// It has had few calls, but this code may run a loop for good. CoreCLR keeps everything until the loop has run for
    /// a while, and then nothing. So this keeps what has effects when it dies, and lets the rest go.
    Resources,
    /// It has had few calls. A loop that runs long moves to other code.
    Everything,
    /// It is built for debugging, and CoreCLR never optimizes it.
    Always,
}

#[derive(Clone, Copy)]
struct Keeper {
    slot: Slot,
    ty: Type,
}

/// What one frame keeps.
#[derive(Default)]
pub struct Kept {
    keeping: Keeping,
    /// By variable.
    variables: FxHashMap<usize, Keeper>,
    /// By IL offset.
    temporaries: FxHashMap<u32, Keeper>,
    /// The offsets of the temporaries that hold these values.
    values: FxHashMap<Value, u32>,
    /// The blocks that lead to the exits of its loops.
    exits: Vec<Block>,
}

/// Enumerators are disposable only for the sake of `foreach`.
fn is_resource(ty: Type) -> bool {
    let test = || {
        let interfaces = ty.interfaces().ok()?;
        let is = |class| [ty].iter().chain(interfaces).any(|each| each.is(class));
        let is_disposable = is(&known::IDisposable) || is(&known::IAsyncDisposable);
        // One that refers to nothing, and has no subclass that might, takes nothing with it when it dies.
        let may_hold = !ty.is_exact() || !ty.layout().ok()?.references.is_empty();
        Some(is_disposable && may_hold && !is(&known::IEnumerator) || ty.finalizer().ok()?.is_some())
    };
    ty.is_placeholder() || ty.is_reference() && without_loading(test) == Some(true)
}

impl Importer<'_> {
    pub fn plan_lifetimes(&self, method: Method, body: &Body, flow: &Flow, is_inlined: bool) -> Kept {
        Kept { keeping: self.keeping(method, body, flow, is_inlined), ..Kept::default() }
    }

    fn keeping(&self, method: Method, body: &Body, flow: &Flow, is_inlined: bool) -> Keeping {
        let (assembly, flags) = (method.assembly(), method.impl_flags());
        // Without a call or a loop, nothing can wait to see an object die.
        if !flow.has_calls && !flow.has_loop {
            return Keeping::Nothing;
        }
        if flags.contains(MethodImplFlags::NO_OPTIMIZATION) {
            return Keeping::Always;
        }
        // Precompiled and dynamic methods are optimized from their first call.
        if assembly.metadata().image().is_some_and(|image| image.is_ready_to_run()) || !body.scope.is_portable() {
            return Keeping::Nothing;
        }
        if assembly.metadata().disables_optimization() {
            return Keeping::Always;
        }
        if flags.contains(MethodImplFlags::AGGRESSIVE_OPTIMIZATION) {
            return Keeping::Nothing;
        }
        if self.tier == Tier::Interpreted || self.tactics.counts_turns {
            return Keeping::Everything;
        }
        let calls = |method| self.resolver.profile(method).and_then(|profile| profile.count(0));
        match calls(method).max(calls(self.root())) {
            Some(UNOPTIMIZED_CALLS..) => Keeping::Nothing,
            None if !is_inlined && !flow.has_loop => Keeping::Everything,
            _ => Keeping::Resources,
        }
    }

    fn keeps(&self, ty: Type) -> bool {
        match self.frame().kept.keeping {
            Keeping::Nothing => false,
            Keeping::Resources => is_resource(ty),
            Keeping::Everything | Keeping::Always => {
                !ty.is_byref() && !ty.is_byref_like() && ty.shape().is_ok_and(|shape| !shape.references().is_empty())
            }
        }
    }

    /// Whether compiled code has to see to a variable of this type.
    pub fn keeps_in_code(&self, ty: Type) -> bool {
        self.tier != Tier::Interpreted && self.keeps(ty)
    }

    /// Whether it is still kept once the frame has moved to the code for a long loop.
    pub fn outlasts_loops(&self, ty: Type) -> bool {
        self.keeps(ty) && (self.frame().kept.keeping == Keeping::Always || is_resource(ty))
    }

    pub fn keeps_variable(&self, depth: usize, index: usize) -> bool {
        self.active[depth].kept.variables.contains_key(&index)
    }

    fn new_keeper(&mut self, ty: Type, observed: bool) -> Result<Keeper> {
        Ok(Keeper { slot: self.b.function.add_slot(SlotData { observed, ..slot_for(ty)? }), ty })
    }

    fn fill(&mut self, Keeper { slot, ty }: Keeper, item: Option<&Item>) -> Result<()> {
        let address = self.b.emit(Op::SlotAddress(slot), &[], Ty::I64);
        match item {
            Some(item) => self.store(ty, Place::in_frame(address), item.clone()),
            None => self.zero(ty, address),
        }
    }

    /// In the order of their slots, so that the code is the same each time.
    fn clear(&mut self, mut keepers: Vec<Keeper>) -> Result<()> {
        keepers.sort_by_key(|keeper| keeper.slot);
        keepers.into_iter().try_for_each(|keeper| self.fill(keeper, None))
    }

    /// For the frame's next variable, which starts with this value.
    pub fn declare_kept(&mut self, ty: Type, value: Option<&Item>) -> Result<()> {
        // What a caller passes on from its variables and fields outlasts an inlined method anyway.
        let is_made = |item: &Item| {
            let op = item.value().map(|value| self.b.function[value].op);
            matches!(op, Ok(Op::Call(..) | Op::Result(_) | Op::New(_)))
        };
        let is_callers = self.is_inlining()
            && self.frame().kept.keeping != Keeping::Always
            && value.is_some_and(|item| !is_made(item));
        if is_callers || !self.keeps_in_code(ty) {
            return Ok(());
        }
        let (index, keeper) = (self.frame().variables.len(), self.new_keeper(ty, true)?);
        self.frame_mut().kept.variables.insert(index, keeper);
        if value.is_some() { self.fill(keeper, value) } else { Ok(()) }
    }

    /// At a store to a variable, which takes the value over from any temporary.
    pub fn keep_variable(&mut self, index: usize, item: &Item) -> Result<()> {
        if self.frame().kept.keeping == Keeping::Nothing {
            return Ok(());
        }
        let kept = &self.frame().kept;
        let variable = kept.variables.get(&index).copied();
        let temporary =
            item.value().ok().and_then(|value| kept.values.get(&value)).map(|offset| kept.temporaries[offset]);
        if let Some(variable) = variable {
            self.fill(variable, Some(item))?;
        }
        match temporary {
            Some(temporary) if variable.is_some() || self.tier == Tier::Interpreted => self.fill(temporary, None),
            _ => Ok(()),
        }
    }

    /// Whether unoptimized code would put what an instruction has pushed in a temporary, and leave it there.
    fn is_spilled(&self, instruction: &Il, next: Option<&Il>) -> bool {
        let takes_it_alone = |token, is_dispatched: bool| {
            let Ok(Member::Method(callee)) = self.frame().body.scope.member(token) else { return false };
            let count = callee.signature().map(|signature| signature.params.len() + usize::from(signature.has_this));
            count.is_ok_and(|count| count == 1) && !(is_dispatched && callee.is_virtual())
        };
        match (instruction, next) {
            (_, Some(Il::Stloc(_) | Il::Stfld(_) | Il::Stsfld(_) | Il::Stelem(_) | Il::Ret | Il::Throw)) => false,
            (_, Some(Il::BranchIf(..))) => false,
            (Il::Newobj(_) | Il::Dup, _) => true,
            (_, Some(Il::Pop | Il::Ldfld(_))) => false,
            (_, Some(&Il::Call(token))) => !takes_it_alone(token, false),
            (_, Some(&Il::Callvirt(token))) => !takes_it_alone(token, true),
            _ => true,
        }
    }

    /// After the instruction at this offset, whose IR began with `first_new`.
    pub fn keep_temporary(&mut self, offset: u32, instruction: &Il, next: Option<&Il>, first_new: Value) -> Result<()> {
        if self.frame().kept.keeping == Keeping::Nothing {
            return Ok(());
        }
        let Some(&Item::Scalar(value, Some(class))) = self.stack.last() else { return Ok(()) };
        let is_candidate = match instruction {
            Il::Newobj(_) | Il::Dup => true,
            // What an inlined getter has loaded is held by its owner.
            Il::Call(_) | Il::Callvirt(_) => value >= first_new && !matches!(self.b.function[value].op, Op::Load(..)),
            _ => false,
        };
        if !is_candidate
            || class.ty == self.core().string
            || self.frame().kept.values.contains_key(&value)
            || !self.is_spilled(instruction, next)
            || !self.keeps(class.ty)
        {
            return Ok(());
        }
        let keeper = match self.frame().kept.temporaries.get(&offset) {
            Some(&known) => known,
            None => {
                // The interpreter clears the slots that are not observed when it hands a loop over.
                let observed =
                    self.tier != Tier::Interpreted || self.frame().flow.has_loop && self.outlasts_loops(class.ty);
                // A box is held by reference, though its class is a value type.
                self.new_keeper(if class.ty.is_value_type() { self.core().object } else { class.ty }, observed)?
            }
        };
        let kept = &mut self.frame_mut().kept;
        kept.temporaries.insert(offset, keeper);
        kept.values.insert(value, offset);
        self.fill(keeper, Some(&Item::Scalar(value, Some(class))))
    }

    /// Where an inlined method returns.
    pub fn end_lifetimes(&mut self) -> Result<()> {
        // The frame may go on for long, and its slots are scanned for as long.
        if self.active[0].flow.has_loop && !self.frame().in_loop {
            self.clear_exposed_locals()?;
        }
        let kept = &self.frame().kept;
        self.clear(kept.variables.values().chain(kept.temporaries.values()).copied().collect())
    }

    /// At an exit, which has saved the variables for its continuation to keep.
    pub fn hand_lifetimes_over(&mut self) -> Result<()> {
        self.clear(self.active.iter().flat_map(|frame| frame.kept.variables.values()).copied().collect())?;
        if !self.is_inlining() && self.frame().kept.keeping == Keeping::Everything {
            let block = self.b.current();
            self.frame_mut().kept.exits.push(block);
            self.b.split_cold();
        }
        Ok(())
    }

    /// Once all temporaries are known, makes the exits clear those that a long loop does not keep.
    pub fn finish_exits(&mut self) -> Result<()> {
        let exits = std::mem::take(&mut self.frame_mut().kept.exits);
        if exits.is_empty() {
            return Ok(());
        }
        let mut passing = Vec::from_iter(self.frame().kept.temporaries.values().copied());
        passing.retain(|keeper| !self.outlasts_loops(keeper.ty));
        for block in exits {
            self.b.switch_to(block);
            self.clear(passing.clone())?;
        }
        Ok(())
    }
}
