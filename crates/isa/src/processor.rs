//! The processor that code is compiled for: the one that this process runs on, or a lower level.

use std::sync::OnceLock;

use crate::Processor;
use crate::target::SWITCHES;

static CHOSEN: OnceLock<Processor> = OnceLock::new();

pub(crate) fn setting(name: &str) -> Option<u32> {
    let value = ["DOTNET_", "COMPlus_"].into_iter().find_map(|prefix| std::env::var(format!("{prefix}{name}")).ok())?;
    value.parse().ok()
}

impl Processor {
    pub const LEVEL_NAMES: [&str; Processor::LEVELS.len()] = {
        let (mut names, mut index) = ([""; _], 0);
        while index < Processor::LEVELS.len() {
            names[index] = Processor::LEVELS[index].0;
            index += 1;
        }
        names
    };

    /// What the host has, less what the environment turns off.
    pub(crate) fn permitted() -> Processor {
        let mut processor = Processor::possible();
        for (name, dependents) in SWITCHES {
            if setting(name) == Some(0) {
                processor -= dependents;
            }
        }
        processor
    }

    /// That for which this process compiles. It cannot change afterwards.
    pub fn current() -> Processor {
        *CHOSEN.get_or_init(Processor::of_host)
    }

    /// Makes it the current one, and says whether it is. That fails if the host lacks some of it, or one has been chosen.
    pub fn choose(self) -> bool {
        Processor::possible().contains(self) && *CHOSEN.get_or_init(|| self) == self
    }

    /// The highest that it contains, or else the lowest.
    pub fn level(self) -> (&'static str, Processor) {
        Processor::LEVELS.into_iter().rfind(|&(_, level)| self.contains(level)).unwrap_or(Processor::LEVELS[0])
    }
}
