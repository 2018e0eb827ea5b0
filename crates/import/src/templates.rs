//! Importing a [template](Method::template), whose code serves all of its instantiations.
//!
//! The importer treats a placeholder as a class of which little is known, and folds only what holds under any bindings.
//! What remains particular to an instantiation is in the symbols. Bytecode has a table of those anyway. Machine code loads
//! them from a *dictionary*, which it finds through the cell that it was called by.

use claret_abi::{Auxiliary, MethodTable, dictionary};
use claret_ir::{Access, Binary, Callee, Cond, Function, Helper, Inst, Mem, Op, Site, Symbol, Terminator, Ty, Value};
use claret_types::{ClauseKind, Member, Method, MethodKind, Type};

use crate::method::Importer;
use crate::structure::require;
use crate::{Imported, Name, Result};

/// Refuses what only an instantiation's own code can do.
pub(crate) fn check(imported: &Imported) -> Result<()> {
    require(imported.failures.is_empty(), "a token resolves only for some type arguments, if any")?;
    for subject in imported.names.iter().filter_map(Name::subject) {
        let is_stub = subject.as_method().is_some_and(|method| method.kind() != MethodKind::Metadata);
        require(!(is_stub && subject.has_placeholders()), "it needs a stub for its type arguments")?;
    }
    // The unwinder does not know which instantiation a frame belongs to.
    if let Some(body) = &imported.body {
        for clause in &body.clauses {
            match clause.kind {
                ClauseKind::Filter(_) => require(false, "it has a filter")?,
                ClauseKind::Catch(token) => {
                    let depends = body.scope.member(token).is_ok_and(Member::has_placeholders);
                    require(!depends, "what it catches depends on its type arguments")?;
                }
                ClauseKind::Finally | ClauseKind::Fault => {}
            }
        }
    }
    Ok(())
}

impl Importer<'_> {
    /// What a call of the method runs for exactly this type.
    pub fn implementation(ty: Type, method: Method) -> Result<Method> {
        require(ty.resolves_alike(method), "what it calls depends on its type arguments")?;
        Ok(ty.resolve_virtual(method)?)
    }

    /// [`Op::InitializeType`] for machine code that has no symbol of the type to go by.
    pub fn initialize_through_dictionary(&mut self, ty: Type) {
        let (table, done) = (self.b.symbol(Name::TypeHandle(ty)), self.b.new_block());
        let flags = self.b.load(Mem::I32, table, MethodTable::AUXILIARY_FLAGS_OFFSET as u32, Access::Volatile);
        let flag = self.b.binary_with(Binary::And, flags, Auxiliary::INITIALIZED.into());
        let is_initialized = self.b.compare_with(Cond::Ne, flag, 0);
        self.b.exit_if(is_initialized, done, &[]);
        self.b.mark_cold();
        self.b.call_helper(Helper::InitializeType, &[table]);
        self.finish_at(done, &[]);
    }
}

struct Dictionary<'a> {
    names: &'a [Name],
    address: Value,
    entries: Vec<Symbol>,
}

impl Dictionary<'_> {
    /// The instruction that gives a symbol's value, unless all instantiations have the same.
    fn load(&mut self, symbol: Symbol, site: Site) -> Option<Inst> {
        let name = &self.names[symbol.index()];
        if !name.has_placeholders() && !matches!(name, Name::Turns | Name::Exit(_)) {
            return None;
        }
        let index = self.entries.iter().position(|&known| known == symbol).unwrap_or(self.entries.len());
        if index == self.entries.len() {
            self.entries.push(symbol);
        }
        let mem = if name.is_object() { Mem::Ref } else { Mem::I64 };
        Some(load(mem, self.address, dictionary::ENTRIES_OFFSET + 8 * index as u32, site))
    }

    /// The same for the address that a call goes to.
    fn load_callee(&mut self, callee: Callee, site: Site) -> Option<Inst> {
        if let Callee::Direct(symbol) = callee { self.load(symbol, site) } else { None }
    }
}

fn load(mem: Mem, address: Value, offset: u32, site: Site) -> Inst {
    Inst { op: Op::Load(mem, offset as i32, Access::Invariant), args: [address][..].into(), ty: Some(mem.ty()), site }
}

/// Makes a template's IR fit to be compiled. Returns the symbols whose values its dictionaries hold, in order.
pub fn use_dictionary(imported: &mut Imported) -> Vec<Symbol> {
    let f = &mut imported.function;
    f.takes_type_arguments = true;
    let cell = f.add_param(Function::ENTRY, Ty::I64);
    let address = f.create(load(Mem::I64, cell, dictionary::OFFSET_IN_CELL, Site::default()));
    f[Function::ENTRY].insts.insert(0, address);
    let mut dictionary = Dictionary { names: &imported.names, address, entries: Vec::new() };
    for block in (0..f.blocks.len() as u32).map(claret_ir::Block) {
        for value in std::mem::take(&mut f[block].insts) {
            match (f[value].op, f[value].site) {
                (Op::Symbol(symbol) | Op::Statics(symbol), site) if let Some(load) = dictionary.load(symbol, site) => {
                    f[value] = load;
                }
                (Op::Call(callee, signature), site) if let Some(load) = dictionary.load_callee(callee, site) => {
                    let code = f.append(block, load);
                    f[value].op = Op::Call(Callee::Indirect, signature);
                    f[value].args.insert(0, code);
                }
                _ => {}
            }
            f[block].insts.push(value);
        }
        if let Terminator::TailCall(callee, signature, mut args) = f[block].terminator.clone()
            && let Some(load) = dictionary.load_callee(callee, Site::default())
        {
            args.insert(0, f.append(block, load));
            f[block].terminator = Terminator::TailCall(Callee::Indirect, signature, args);
        }
    }
    dictionary.entries
}
