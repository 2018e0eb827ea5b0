//! What lowering records so that machine instructions can be traced back to their sites.

use claret_ir::Site;
use cranelift_codegen::ir::{SourceLoc, StackSlot, TrapCode};

/// Cranelift may merge a load into its user, and then gives it the user's location. It never moves a load
/// past another access, so a fault belongs to one of the two latest null checks at that location. The checks
/// take these codes in turn, which tells the two apart.
const NULL_CODES: [TrapCode; 2] = [TrapCode::unwrap_user(1), TrapCode::unwrap_user(2)];

pub(super) const UNREACHABLE: TrapCode = TrapCode::unwrap_user(3);

pub(crate) struct Notes {
    /// By source location: its site, and how many null checks there are up to it.
    locations: Vec<(Site, usize)>,
    null_checks: Vec<Site>,
    pub(crate) slots: Vec<Option<StackSlot>>,
}

impl Notes {
    pub(super) fn new(slots: usize) -> Notes {
        Notes { locations: Vec::new(), null_checks: Vec::new(), slots: vec![None; slots] }
    }

    pub(super) fn location(&mut self, site: Site) -> SourceLoc {
        let location = (site, self.null_checks.len());
        if self.locations.last() != Some(&location) {
            self.locations.push(location);
        }
        SourceLoc::new(self.locations.len() as u32 - 1)
    }

    /// The code for an access that checks for null. Its location must be taken after this.
    pub(super) fn add_null_check(&mut self, site: Site) -> TrapCode {
        self.null_checks.push(site);
        NULL_CODES[(self.null_checks.len() - 1) % 2]
    }

    pub(crate) fn site(&self, location: SourceLoc) -> Site {
        self.locations[location.bits() as usize].0
    }

    pub(crate) fn is_null_check(code: TrapCode) -> bool {
        NULL_CODES.contains(&code)
    }

    pub(crate) fn null_check_site(&self, location: SourceLoc, code: TrapCode) -> Site {
        let latest = self.locations[location.bits() as usize].1 - 1;
        self.null_checks[latest - usize::from(NULL_CODES[latest % 2] != code)]
    }
}
