//! Which calls are inlined, and how.
//!
//! A callee is translated straight into its caller, seeing its constant arguments. If that fails for any
//! reason the caller is rolled back and makes an ordinary call. Inlining never loads an assembly.

use claret_metadata::MethodImplFlags;
use claret_types::{Method, NoLoading, Sharing, without_loading};

use crate::flow::is_straight_leaf;
use crate::item::Item;
use crate::method::{Importer, Tier};
use crate::profile::Frequency;
use crate::regions::is_cleanup;
use crate::{Error, InlinedFrame, Result, TraceTree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoInline {
    NoIl,
    Forbidden,
    TooLarge,
    ColdCall,
    TooDeep,
    Recursive,
    OverBudget,
    HasHandlers,
    HasTailCall,
    NeverReturns,
    Localloc,
    Unresolved,
    InvalidIl,
    Watched,
}

impl NoInline {
    pub const ALL: [NoInline; 14] = [
        NoInline::NoIl,
        NoInline::Forbidden,
        NoInline::TooLarge,
        NoInline::ColdCall,
        NoInline::TooDeep,
        NoInline::Recursive,
        NoInline::OverBudget,
        NoInline::HasHandlers,
        NoInline::HasTailCall,
        NoInline::NeverReturns,
        NoInline::Localloc,
        NoInline::Unresolved,
        NoInline::InvalidIl,
        NoInline::Watched,
    ];

    pub fn explanation(self) -> &'static str {
        match self {
            NoInline::NoIl => "it has no IL",
            NoInline::Forbidden => "its attributes forbid it",
            NoInline::TooLarge => "too large for how often it is called",
            NoInline::ColdCall => "the call is cold",
            NoInline::TooDeep => "inlining is too deep here",
            NoInline::Recursive => "it is recursive",
            NoInline::OverBudget => "the caller has grown too large",
            NoInline::HasHandlers => "it catches exceptions",
            NoInline::HasTailCall => "it makes a tail call",
            NoInline::NeverReturns => "it only throws",
            NoInline::Localloc => "it allocates on the stack",
            NoInline::Unresolved => "it needs something that is not loaded",
            NoInline::InvalidIl => "its IL is invalid",
            NoInline::Watched => "it is being debugged, or may be edited",
        }
    }
}

/// Sizes of IL, in bytes. Up to the first, a body is no larger than its call.
const TRIVIAL: u32 = 16;
const SMALL: u32 = 40;
const BONUS_IF_HOT: u32 = 80;
/// For a call that is made many times in each run of its caller, as a look-up in a dictionary often is.
const BONUS_IF_VERY_HOT: u32 = 280;
/// Wide vectors are passed through memory, and the constants of what takes them are best loaded outside the loop.
const WITH_WIDE_VECTORS: u32 = 1500;
const BONUS_FOR_INSIGHT: u32 = 24;
/// Throw helpers are no larger than this.
const THROW_HELPER: u32 = 128;

/// Beyond these, no more are inlined.
const MOST_CLAUSES: usize = 64;
const MOST_DEPTH: usize = 20;
/// The instructions that a function may have before it stops inlining what merely seems worthwhile,
/// and before it stops altogether.
const BUDGET: usize = 4_000;
const BUDGET_WITH_WIDE_VECTORS: usize = 20_000;
const HARD_BUDGET: usize = 30_000;
const RECURSION_BUDGET: usize = 600;

/// The interpreter inlines only these, which have nothing to profile.
fn is_trivial_leaf(method: Method) -> bool {
    method.il().is_some_and(|code| code.len() <= TRIVIAL as usize && is_straight_leaf(code))
}

impl Importer<'_> {
    /// If it returns true, the result has been pushed, or the block has ended.
    pub fn try_inline(&mut self, method: Method, arguments: &[Item]) -> bool {
        // Most calls are turned down here, and nobody asks why.
        if self.tier == Tier::Interpreted && !is_trivial_leaf(method) {
            return false;
        }
        let outcome = self
            .judge(method, arguments)
            .and_then(|()| NoLoading::scope(|proof| self.inline(proof, method, arguments)));
        outcome.map_err(|reason| self.declined.push((method, reason))).is_ok()
    }

    fn judge(&self, method: Method, arguments: &[Item]) -> Result<(), NoInline> {
        let is_slight =
            || method.unsafe_accessor().is_some() || method.source().is_some_and(|source| source.is_slight());
        let size = method.il_size().or_else(|| is_slight().then_some(TRIVIAL)).ok_or(NoInline::NoIl)?;
        let flags = method.impl_flags();
        let size_so_far = self.b.function.insts.len();
        let refusal = if flags.intersects(MethodImplFlags::NO_INLINING | MethodImplFlags::SYNCHRONIZED)
            || self.may_call_proxy(method, arguments)
        {
            NoInline::Forbidden
        } else if self.resolver.is_watched(method) || self.may_step_into(method) {
            NoInline::Watched
        } else if self.active.len() > MOST_DEPTH {
            NoInline::TooDeep
        } else if self.active.iter().filter(|frame| frame.method == method).count() > self.most_unrolled(size) {
            NoInline::Recursive
        } else if size_so_far > HARD_BUDGET {
            NoInline::OverBudget
        } else if self.frequency == Frequency::Throwing {
            NoInline::ColdCall
        } else if self.tactics.is_hurried && !is_trivial_leaf(method) {
            NoInline::TooLarge
        } else if size <= TRIVIAL
            || flags.contains(MethodImplFlags::AGGRESSIVE_INLINING)
            || self.suits_wide_vectors(size, arguments)
        {
            return Ok(());
        } else if self.untraced_size() > BUDGET {
            NoInline::OverBudget
        } else if self.root().is_static() && self.root().is_constructor() {
            NoInline::ColdCall
        } else if size > self.size_limit(method, arguments) {
            NoInline::TooLarge
        } else {
            return Ok(());
        };
        Err(refusal)
    }

    /// How many times a method may be inlined within itself. Each level saves a share of its calls.
    fn most_unrolled(&self, size: u32) -> usize {
        let is_worthwhile = self.is_hot() && self.b.function.insts.len() < RECURSION_BUDGET;
        if is_worthwhile { 1 + usize::from(size <= SMALL) } else { 0 }
    }

    fn size_limit(&self, method: Method, arguments: &[Item]) -> u32 {
        // Constants fold, and a struct stays in registers only if no call takes its address.
        let is_constant = |item: &Item| item.value().is_ok_and(|value| self.b.integer(value).is_some());
        let insight = method.owner().is_value_type() || method.is_constructor() || arguments.iter().any(is_constant);
        let usual = match self.frequency {
            Frequency::Never | Frequency::Throwing => TRIVIAL,
            _ if self.traced_callee(method).is_some() => TraceTree::LARGEST_CALLEE,
            _ if self.is_very_hot() => SMALL + BONUS_IF_VERY_HOT,
            _ if self.is_hot() => SMALL + BONUS_IF_HOT,
            Frequency::Measured(_) | Frequency::Unknown => SMALL,
        };
        usual + if insight { BONUS_FOR_INSIGHT } else { 0 }
    }

    /// Whether it is a hot call with a wide vector among its arguments, and within the limits for those.
    fn suits_wide_vectors(&self, size: u32, arguments: &[Item]) -> bool {
        let is_wide = |item: &Item| matches!(item, Item::Memory(ty, _) if ty.as_simd_vector().is_some());
        let has_room = size <= WITH_WIDE_VECTORS && self.b.function.insts.len() <= BUDGET_WITH_WIDE_VECTORS;
        self.has_run() && self.is_hot() && has_room && arguments.iter().any(is_wide)
    }

    /// False for a method that can only throw.
    pub fn may_return(&self, method: Method) -> bool {
        let never = || {
            method.il_size().filter(|&size| size <= THROW_HELPER && !self.resolver.sharing().forwards(method))?;
            let body = without_loading(|| self.resolver.body(method)).ok()??;
            (!self.resolver.flows().get(&body).ok()?.returns).then_some(())
        };
        self.tier == Tier::Interpreted || self.resolver.is_watched(method) || never().is_none()
    }

    fn inline(&mut self, _: &NoLoading, method: Method, arguments: &[Item]) -> Result<(), NoInline> {
        let checkpoint = self.b.checkpoint();
        let (stack, known) = (std::mem::take(&mut self.stack), std::mem::take(&mut self.known));
        let (depth, site, cold, in_loop) = (self.active.len(), self.b.site, self.b.cold, self.in_loop);
        let (frequency, handler, regions) = (self.frequency, self.b.handler, self.regions.len());
        let outcome = self.translate_callee(method, arguments, &stack);
        self.active.truncate(depth);
        (self.b.site, self.b.cold, self.in_loop, self.frequency) = (site, cold, in_loop, frequency);
        self.b.handler = handler;
        let result = std::mem::replace(&mut self.stack, stack).pop();
        self.known = known;
        let Err(error) = outcome else {
            self.stack.extend(result);
            return Ok(());
        };
        self.b.restore(checkpoint);
        self.regions.truncate(regions);
        self.reachable = true;
        Err(match error {
            Error::Declined(reason) => reason,
            Error::Load(_) => NoInline::Unresolved,
            Error::Invalid(_) => NoInline::InvalidIl,
        })
    }

    fn translate_callee(&mut self, method: Method, arguments: &[Item], stack: &[Item]) -> Result<()> {
        let (cold, id) = (self.b.cold, self.frames.len() as u32);
        let body = self.resolver.body(method)?.ok_or(Error::Declined(NoInline::NoIl))?;
        // A poll cannot abort a frame that has handlers, so where threads are aborted a frame is given no more.
        let may_have_handlers = self.tier != Tier::Interpreted
            && self.resolver.sharing() == Sharing::Alone
            && self.regions.len() + body.clauses.len() <= MOST_CLAUSES;
        if !(body.clauses.is_empty() || may_have_handlers && body.clauses.iter().all(is_cleanup)) {
            return Err(Error::Declined(NoInline::HasHandlers));
        }
        self.frames.push(InlinedFrame { method, caller: Some((self.b.site.frame, self.b.site.il_offset)) });
        let activity = self.traced_callee(method);
        self.begin_frame(method, body, id)?;
        self.frame_mut().activity = activity;
        if self.speculates {
            self.frame_mut().caller_stack = stack.to_vec();
        }
        self.b.site.il_offset = 0;
        let flow = &self.frame().flow;
        if flow.has_tail_call || !flow.returns {
            return Err(Error::Declined(if flow.returns { NoInline::HasTailCall } else { NoInline::NeverReturns }));
        }
        let types = method.argument_types()?;
        let arguments = arguments.iter().zip(&types).map(|(item, &ty)| item.clone().declared_as(ty)).collect();
        self.initialize_for_call(method)?;
        self.declare_variables(&types, arguments)?;
        self.declare_regions();
        self.run(0)?;
        self.finish_regions();
        let returns = std::mem::take(&mut self.frame_mut().returns);
        self.b.cold = cold;
        if !returns.is_empty() {
            self.join(returns, false)?;
            self.end_lifetimes()?;
        }
        Ok(())
    }
}
