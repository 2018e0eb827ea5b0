//! Machine code for the single operations that the interpreter does not perform itself: hardware intrinsics, and those on
//! wide vectors. They thus mean the same in every tier.

use claret_ir::Operation;
use claret_vm::Throws;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Operations(Mutex<FxHashMap<Operation, usize>>);

impl Operations {
    /// The address of the code of [`Operation::function`].
    pub fn entry(&self, operation: &Operation) -> Throws<usize> {
        let mut known = self.0.lock();
        if let Some(&address) = known.get(operation) {
            return Ok(address);
        }
        let code = claret_codegen::compile(&operation.function()).expect("one operation can be compiled");
        let address = claret_vm::install_routine(&code.bytes)?;
        known.insert(operation.clone(), address);
        Ok(address)
    }
}
