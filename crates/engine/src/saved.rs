//! What the engine asks of the code that earlier runs have saved.

use claret_codegen::Code;
use claret_import::{Imported, Profile, StaticValue};
use claret_types::{Field, Lifetime, Method, Sharing};
use claret_vm::{Prepared, Thread, Throws};

use crate::refusal::Refusal;

/// The images for one kind of code: that for the default domain alone, or domain-neutral code.
pub trait SavedCode: Sync {
    /// The same program's images for another kind, or these.
    fn for_sharing(&'static self, sharing: Sharing) -> &'static dyn SavedCode;

    /// Links what a method starts in. If it has nothing, the next run will.
    ///
    /// Only the program knows what a name will mean in a load context of its own, or through its handlers. Code that
    /// depends on such a name is [`Refusal::AssemblyPending`] until it is bound. Importing the method binds what a run
    /// without saved code would, so the engine then asks once more, with `is_imported`.
    fn prepare(&'static self, cx: &Thread, method: Method, is_imported: bool) -> Throws<Result<Prepared, Refusal>>;

    /// Whether an image has a record for a method or a template, which is not checked. It loads nothing.
    fn may_have(&'static self, method: Method) -> bool;

    /// The method's template is of no use, so the next run will have code for the method itself.
    fn want_unshared(&'static self, method: Method);

    /// Links the filter of one of a method's clauses. If it has none, the next run will.
    fn filter(&'static self, cx: &Thread, method: Method, clause: usize) -> Throws<Result<usize, Refusal>>;

    /// Links optimized code for the whole method or from one of its loops, if all that it assumes holds.
    fn optimized(&'static self, cx: &Thread, method: Method, loop_offset: Option<u32>) -> Result<Prepared, Refusal>;

    fn profile(&'static self, method: Method) -> Option<&'static dyn Profile>;

    /// Whether code that is to be saved may hold the field's value.
    fn may_fold(&'static self, field: Field, value: StaticValue) -> bool;

    /// Offers code for the next run.
    fn compiled(&'static self, loop_offset: Option<u32>, imported: &Imported, code: &Code) -> Result<(), Refusal>;

    /// The next run is not to start with that code, which kept guessing wrong.
    fn dropped(&'static self, method: Method, loop_offset: Option<u32>);

    /// As [`claret_vm::Engine::unloading`], for all kinds of code.
    fn unloading(&self, has_ended: &dyn Fn(Lifetime) -> bool);
}
