//! How the engine is to behave.

use claret_interp::CALL_HEAT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Adaptive,
    Jit,
    Interpret,
    /// Every hand-over happens as early as it can, on whatever little has been profiled.
    Stress,
}

impl Policy {
    /// The heat at which a method is compiled. A turn of a loop adds 1, and a call [`CALL_HEAT`].
    pub fn promotion_heat(self) -> u32 {
        match self {
            Policy::Interpret => u32::MAX,
            Policy::Stress => CALL_HEAT + 1,
            Policy::Adaptive | Policy::Jit => 400 * CALL_HEAT,
        }
    }

    /// How much hotter a method that is waiting for the compiler gets before it is looked at again.
    pub fn review_heat(self) -> u32 {
        if self == Policy::Stress { 0 } else { 32 * CALL_HEAT }
    }

    /// The calls after which a block that has not run is taken to be rare.
    pub fn enough_calls(self) -> u32 {
        if self == Policy::Stress { 1 } else { 100 }
    }

    /// The failed guards that code survives. A few cost less than compiling it again.
    pub fn tolerated_failures(self) -> u32 {
        if self == Policy::Stress { 3 } else { 100 }
    }

    /// The turns of its loops after which a running frame moves to code that starts at the loop.
    pub fn replacement_turns(self) -> u32 {
        if self == Policy::Stress { 2 } else { 8192 }
    }
}

#[derive(Clone)]
pub struct Options {
    pub policy: Policy,
    /// These four can be switched off, to measure what each is worth or to rule one out as a fault's cause.
    pub inline_caches: bool,
    pub speculation: bool,
    pub escape_analysis: bool,
    pub traces: bool,
    /// Whether to measure the time that each phase takes.
    pub times_phases: bool,
    /// Print the IR of the methods whose names contain this; for `names`, list every method.
    pub dump: Option<String>,
    /// For testing: panic while compiling the methods whose names contain this.
    pub break_compiler: Option<String>,
    /// Makes the global allocator return free memory to the system. A host's allocator may have no such function.
    pub trim_allocator: Option<fn()>,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            policy: Policy::Adaptive,
            inline_caches: true,
            speculation: true,
            escape_analysis: true,
            traces: true,
            times_phases: false,
            dump: None,
            break_compiler: None,
            trim_allocator: None,
        }
    }
}

impl Options {
    /// Whether it makes the code that it would by default.
    pub fn compiles_as_usual(&self) -> bool {
        self.policy == Policy::Adaptive && self.inline_caches && self.speculation && self.escape_analysis && self.traces
    }

    pub fn optimizer(&self) -> claret_opt::Options {
        // What is left after the last whole vector is done one by one, so the widest would lose on short loops.
        let vector = claret_ir::Ty::vector(claret_isa::Processor::current().vector_size().min(32));
        claret_opt::Options { escape_analysis: self.escape_analysis, vector }
    }
}
