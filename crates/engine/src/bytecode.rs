//! A method's or a template's bytecode, and the store of what has been made but belongs to no method yet.

use std::sync::Arc;

use claret_import::{Imported, Name, VariablePlace};
use claret_interp::{Code, Layout};
use claret_ir::Site;
use claret_types::{LoadError, Method, Sharing};
use claret_vm::CodeMap;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::{maps, watch};

#[derive(Clone)]
pub struct Bytecode {
    pub code: Arc<Code>,
    pub names: Arc<[Name]>,
    /// As [`Imported::failures`]. What is in the store has none.
    pub failures: Vec<LoadError>,
    pub has_closed_loop: bool,
    pub sharing: Sharing,
}

impl Bytecode {
    pub fn new(imported: Imported) -> Bytecode {
        let origin = |site: Site| {
            let site = imported.sites[site.index()];
            (site.frame, site.il_offset, site.clause)
        };
        let outline = |mut layout: Layout| {
            let place = |place: &VariablePlace| match *place {
                VariablePlace::Slot(slot, offset) => layout.slot(slot) + offset as i32,
                VariablePlace::Param(param) => layout.param(param),
                VariablePlace::Unknown => CodeMap::NOWHERE,
            };
            let variables = imported.variables.iter().map(place).collect();
            CodeMap { variables, home: imported.home.map_or(0, |home| layout.slot(home)), ..maps::outline(&imported) }
        };
        let code = claret_interp::lower(&imported.function, imported.names.len(), &origin, outline);
        Bytecode {
            code: Arc::new(code),
            names: imported.names.into(),
            failures: imported.failures,
            has_closed_loop: imported.has_closed_loop,
            sharing: imported.sharing,
        }
    }
}

pub enum Stored {
    /// Nothing has called it yet.
    Foreseen(Bytecode),
    /// A template's, which stays for its other instantiations.
    Shared(Bytecode),
    /// Of a template that does not import.
    Refused,
}

pub enum Found {
    Nothing,
    Refused,
    Foreseen(Bytecode),
    Shared(Bytecode),
}

#[derive(Default)]
pub struct Store(Mutex<FxHashMap<Method, Stored>>);

impl Store {
    pub fn has(&self, method: Method) -> bool {
        self.0.lock().contains_key(&method)
    }

    /// For a first call of the method, or of an instantiation of the template.
    pub fn take(&self, method: Method) -> Found {
        let mut all = self.0.lock();
        match all.get(&method) {
            None => return Found::Nothing,
            Some(Stored::Refused) => return Found::Refused,
            Some(Stored::Foreseen(known) | Stored::Shared(known))
                if known.sharing != claret_vm::sharing() || watch::is_in(&known.code.map) =>
            {
                all.remove(&method);
                return Found::Nothing;
            }
            Some(Stored::Shared(known)) => return Found::Shared(known.clone()),
            Some(Stored::Foreseen(_)) => {}
        }
        let Some(Stored::Foreseen(bytecode)) = all.remove(&method) else { unreachable!("it has just been seen") };
        if method.has_placeholders() {
            all.insert(method, Stored::Shared(bytecode.clone()));
        }
        Found::Foreseen(bytecode)
    }

    /// It does nothing if the method has an entry.
    pub fn put(&'static self, method: Method, stored: Stored) {
        self.0.lock().entry(method).or_insert(stored);
        method.lifetime().at_end(move || drop(self.0.lock().remove(&method)));
    }

    /// Frees what was foreseen in vain. The threads that take bytecode do not wait for that.
    pub fn drop_foreseen(&self) {
        let unused = Vec::from_iter(self.0.lock().extract_if(|_, stored| matches!(stored, Stored::Foreseen(_))));
        drop(unused);
    }
}

/// What a name in its template stands for in a method.
pub fn bind(name: &Name, method: Method) -> Result<Name, LoadError> {
    let name = name.bound(&method.bindings())?;
    // The importer could not check the constraints.
    if let Some(subject) = name.subject().filter(|_| !method.assembly().is_trusted()) {
        subject.validate()?;
    }
    Ok(name)
}
