//! Records: what an image says about a method.

use std::hash::{BuildHasher, Hash, Hasher};

use claret_types::{Context, Method, Type, TypeKind};
use rustc_hash::{FxBuildHasher, FxHasher};

use crate::{Ref, Writer, is_nameable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variant {
    /// Code that assumes nothing about the run. Without code, the record says that there can be none.
    General,
    /// The same for the filter of this clause.
    Filter(u32),
    /// Code with assumptions.
    Optimized,
    /// The same, from the loop at this IL offset on.
    Loop(u32),
    Profile,
    /// Of a type initializer: the field in this row gets another value in each run.
    Varies(u32),
}

impl Variant {
    /// Optimized code for the whole method, or from one of its loops on.
    pub fn starting_at(loop_offset: Option<u32>) -> Variant {
        loop_offset.map_or(Variant::Optimized, Variant::Loop)
    }
}

/// A hash of a variant and a method, the same in every process. It finds a record; the record's method confirms it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u64);

/// What the keys of one method have in common.
#[derive(Clone, Copy)]
pub struct MethodKey {
    hash: u64,
    /// The youngest context among those of the assemblies in the method's name. Its records are read as from there.
    pub scope: Context,
}

impl MethodKey {
    /// `stub` tells apart the methods that the runtime makes for one type.
    /// `None` if the method's name mentions something that another process could not have.
    pub(crate) fn new(method: Method, stub: u32, arguments: &[Type]) -> Option<MethodKey> {
        let (mut hasher, mut scope) = (FxHasher::default(), method.assembly().context());
        (method.token().0, stub, method.kind()).hash(&mut hasher);
        for &ty in [method.owner()].iter().chain(arguments) {
            hash_type(ty, &mut hasher, &mut scope)?;
        }
        Some(MethodKey { hash: hasher.finish(), scope })
    }

    pub fn key(self, variant: Variant) -> Key {
        let is_general = matches!(variant, Variant::General | Variant::Filter(_));
        Key(FxBuildHasher.hash_one((self.hash, variant)) & !1 | u64::from(is_general))
    }
}

impl Key {
    /// Whether its record is one that the saver compiles.
    pub fn is_general(self) -> bool {
        self.0 & 1 == 1
    }

    /// The order in which an index of this length, a power of two, is searched.
    pub(crate) fn buckets(self, length: usize) -> impl Iterator<Item = usize> {
        (0..length).map(move |step| ((self.0 >> 1 ^ self.0 >> 32) as usize).wrapping_add(step) & (length - 1))
    }
}

/// Deeper names come only from recursions, and hashing each level of one would take quadratic time.
const MOST_NESTING: u32 = 64;

fn hash_type(ty: Type, hasher: &mut FxHasher, scope: &mut Context) -> Option<()> {
    let (assembly, context) = (ty.assembly(), ty.assembly().context());
    if !is_nameable(assembly.saved_as()) || ty.nesting() > MOST_NESTING {
        return None;
    }
    if context.id() > scope.id() {
        *scope = context;
    }
    (std::mem::discriminant(ty.kind()), ty.rank(), ty.token().0, context.is_default()).hash(hasher);
    hasher.write(&assembly.mvid());
    match ty.kind() {
        TypeKind::Instance => ty.arguments().iter().try_for_each(|&argument| hash_type(argument, hasher, scope)),
        &TypeKind::Placeholder(number) => {
            hasher.write_u32(number);
            Some(())
        }
        TypeKind::FnPointer(_) | TypeKind::Parameter { .. } => None,
        _ => ty.element().map_or(Some(()), |element| hash_type(element, hasher, scope)),
    }
}

/// A record apart from any file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub key: Key,
    pub method: Ref,
    /// An entry of kind [`crate::Kind::Needs`].
    pub needs: Ref,
    /// Its meaning depends on the variant.
    pub body: Writer,
    pub code: Option<Mapped>,
    /// Its code would be another for the commonest level of processor.
    pub is_uncommon: bool,
}

/// Code that runs where the file is mapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapped {
    /// As the code generator made them, or as another image holds them.
    pub bytes: Vec<u8>,
    pub uses: Vec<Use>,
    /// It is a template's, and counts its calls in the dictionary of the instantiation.
    pub is_shared: bool,
}

/// A place in code that refers to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// Of the instruction's operand, as the code generator placed it.
    pub offset: u32,
    pub symbol: Ref,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A call or jump whose target is found when it is first made.
    LazyCall,
    /// One whose target is found when the method is linked.
    Call,
    /// A load of the symbol's value, which is found when the method is linked.
    Value,
    /// A load of the address of the method's own counter of loop turns. The symbol is unused.
    Counter,
}

impl Access {
    pub(crate) const ALL: [Access; 4] = [Access::LazyCall, Access::Call, Access::Value, Access::Counter];
}
