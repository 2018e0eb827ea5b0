//! A method's way through the tiers. Every transition is here, as a function of plain values; docs/tiers.md draws them.
//!
//! A method that starts in general saved code has only a [`GeneralStage`], in a word of its image, so that linking it
//! allocates nothing. It gets a [`State`] along with its bytecode. The VM's cell only says where calls go, and
//! [`crate::Tiers`] points it as each [`Action`] asks.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// The times that a method's code may be dropped before it is compiled without exits.
const MOST_DROPS: u8 = 2;

/// How far a method has come in its general code. Saved optimized code is looked for at the end of each stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GeneralStage(pub u8);

impl GeneralStage {
    const CALLS: [u32; 5] = [8, 32, 128, 512, 1536];
    pub const FIRST: GeneralStage = GeneralStage(0);
    /// It is to be profiled, or has gone.
    pub const OVER: GeneralStage = GeneralStage(Self::CALLS.len() as u8);
    /// The turns that its loops may take before a frame leaves for the interpreter.
    pub const TURNS: usize = 1 << 15;

    /// How long it lasts.
    pub fn calls(self) -> Option<u32> {
        Self::CALLS.get(usize::from(self.0)).copied()
    }

    /// A caller that is being profiled will want this method's profile to inline it.
    pub fn next(self, is_profile_wanted: bool) -> GeneralStage {
        if is_profile_wanted { Self::OVER } else { GeneralStage((self.0 + 1).min(Self::OVER.0)) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Profiling,
    Queued,
    Compiled,
    /// The compiler has failed on it, and is not asked again.
    Failed,
}

/// Of a method that has bytecode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    stage: Stage,
    /// How often its code has been dropped, up to [`MOST_DROPS`].
    drops: u8,
    /// Compiling it may load an assembly or run managed code, which only a thread that calls it may do.
    needs_caller: bool,
    has_left_general_code: bool,
    has_given_up_saved_code: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Trigger {
    /// Its general code has run out of calls or turns.
    LeftGeneralCode,
    /// No better code was saved for it.
    NeedsProfile,
    /// It was called while hot. A deep stack cannot wait for the compiler's thread.
    Hot {
        is_deep: bool,
    },
    NeedsCaller,
    /// Quick code is in its cell, and it has yet to show that it is worth more.
    HasQuickCode,
    /// Optimized code for the whole method is in its cell.
    Installed,
    CompilerFailed,
    /// The code for the whole method, or for one of its loops, has guessed wrong too often.
    GuessesFailed {
        is_whole: bool,
    },
    /// One of its trace trees has changed.
    TreeChanged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    None,
    /// Send its calls from general code to saved optimized code, or else to the interpreter.
    TakeOver,
    Enqueue,
    CompileHere,
    InstallQuickCode,
    /// Send its calls to the interpreter, and let it cool.
    Demote,
}

impl State {
    fn after(mut self, trigger: Trigger) -> (State, Action) {
        let action = match (trigger, self.stage) {
            (Trigger::LeftGeneralCode, _) if self.has_left_general_code => Action::None,
            (Trigger::LeftGeneralCode, _) => {
                self.has_left_general_code = true;
                Action::TakeOver
            }
            (Trigger::NeedsProfile, _) => self.demote(),
            (Trigger::Hot { .. }, Stage::Compiled | Stage::Failed) => Action::None,
            (Trigger::Hot { is_deep }, _) if is_deep || self.needs_caller => Action::CompileHere,
            (Trigger::Hot { .. }, Stage::Queued) => Action::None,
            (Trigger::Hot { .. }, Stage::Profiling) => {
                self.stage = Stage::Queued;
                Action::Enqueue
            }
            (Trigger::NeedsCaller, _) => {
                self.needs_caller = true;
                Action::None
            }
            (Trigger::HasQuickCode, Stage::Queued) => {
                self.stage = Stage::Profiling;
                Action::InstallQuickCode
            }
            (Trigger::HasQuickCode, _) => Action::None,
            (Trigger::Installed, _) => {
                self.move_to(Stage::Compiled);
                Action::None
            }
            (Trigger::CompilerFailed, _) => {
                self.stage = Stage::Failed;
                Action::None
            }
            (Trigger::GuessesFailed { is_whole }, _) => {
                self.drops = (self.drops + 1).min(MOST_DROPS);
                self.has_given_up_saved_code = true;
                if is_whole { self.demote() } else { Action::None }
            }
            (Trigger::TreeChanged, _) => {
                self.has_given_up_saved_code = true;
                self.demote()
            }
        };
        (self, action)
    }

    fn move_to(&mut self, stage: Stage) {
        if self.stage != Stage::Failed {
            self.stage = stage;
        }
    }

    fn demote(&mut self) -> Action {
        self.move_to(Stage::Profiling);
        Action::Demote
    }

    pub fn has_left_general_code(self) -> bool {
        self.has_left_general_code
    }

    pub fn is_profiling(self) -> bool {
        self.stage == Stage::Profiling
    }

    pub fn may_use_saved_code(self) -> bool {
        !self.has_given_up_saved_code
    }

    pub fn may_be_compiled(self) -> bool {
        self.stage != Stage::Failed
    }

    pub fn may_speculate(self) -> bool {
        self.drops < MOST_DROPS
    }

    fn to_bits(self) -> u8 {
        self.stage as u8
            | self.drops << 2
            | u8::from(self.needs_caller) << 4
            | u8::from(self.has_left_general_code) << 5
            | u8::from(self.has_given_up_saved_code) << 6
    }

    fn from_bits(bits: u8) -> State {
        State {
            stage: [Stage::Profiling, Stage::Queued, Stage::Compiled, Stage::Failed][usize::from(bits & 3)],
            drops: bits >> 2 & 3,
            needs_caller: bits & 1 << 4 != 0,
            has_left_general_code: bits & 1 << 5 != 0,
            has_given_up_saved_code: bits & 1 << 6 != 0,
        }
    }
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.stage {
            Stage::Profiling => "profiling",
            Stage::Queued if self.needs_caller => "waiting for its next caller to compile it",
            Stage::Queued => "queued",
            Stage::Compiled => "compiled",
            Stage::Failed => "interpreted for good",
        })
    }
}

/// Of the threads that race with one trigger, only one is told to act on it. The state publishes nothing else.
#[derive(Default)]
pub struct SharedState(AtomicU8);

impl SharedState {
    pub fn get(&self) -> State {
        State::from_bits(self.0.load(Relaxed))
    }

    pub fn apply(&self, trigger: Trigger) -> Action {
        // Most triggers change nothing, and then write nothing.
        let changed = |bits| Some(State::from_bits(bits).after(trigger).0.to_bits()).filter(|&new| new != bits);
        let (Ok(before) | Err(before)) = self.0.fetch_update(Relaxed, Relaxed, changed);
        State::from_bits(before).after(trigger).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOT: Trigger = Trigger::Hot { is_deep: false };

    fn actions(triggers: &[Trigger]) -> (Vec<Action>, State) {
        let state = SharedState::default();
        (triggers.iter().map(|&trigger| state.apply(trigger)).collect(), state.get())
    }

    #[test]
    fn a_hot_method_is_queued_once_for_each_time_that_it_is_profiled() {
        let dropped = Trigger::GuessesFailed { is_whole: true };
        let (taken, state) = actions(&[HOT, HOT, Trigger::Installed, dropped, HOT]);
        assert_eq!(taken, [Action::Enqueue, Action::None, Action::None, Action::Demote, Action::Enqueue]);
        assert!(state.may_speculate() && !state.may_use_saved_code());
    }

    #[test]
    fn a_caller_compiles_what_cannot_wait_or_cannot_be_done_in_the_background() {
        assert_eq!(actions(&[Trigger::Hot { is_deep: true }]).0, [Action::CompileHere]);
        assert_eq!(actions(&[HOT, Trigger::NeedsCaller, HOT]).0, [Action::Enqueue, Action::None, Action::CompileHere]);
    }

    #[test]
    fn a_method_with_quick_code_is_queued_again_but_never_loses_better_code_to_it() {
        let (taken, _) = actions(&[HOT, Trigger::HasQuickCode, HOT, Trigger::Installed, Trigger::HasQuickCode]);
        assert_eq!(taken, [Action::Enqueue, Action::InstallQuickCode, Action::Enqueue, Action::None, Action::None]);
    }

    #[test]
    fn guessing_ends_after_two_drops() {
        let dropped = Trigger::GuessesFailed { is_whole: false };
        let (taken, state) = actions(&[dropped; 5]);
        assert_eq!(taken, [Action::None; 5]);
        assert!(!state.may_speculate());
    }

    #[test]
    fn a_failure_of_the_compiler_is_final() {
        let (taken, state) = actions(&[Trigger::CompilerFailed, Trigger::TreeChanged, Trigger::Hot { is_deep: true }]);
        assert_eq!(taken, [Action::None, Action::Demote, Action::None]);
        assert!(!state.may_be_compiled());
    }

    #[test]
    fn general_code_is_left_once() {
        assert_eq!(actions(&[Trigger::LeftGeneralCode; 2]).0, [Action::TakeOver, Action::None]);
        let stages = std::iter::successors(Some(GeneralStage::FIRST), |stage| Some(stage.next(false)));
        assert_eq!(stages.map_while(GeneralStage::calls).sum::<u32>(), 2216);
        assert_eq!(GeneralStage::FIRST.next(true), GeneralStage::OVER);
    }
}
