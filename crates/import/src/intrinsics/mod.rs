//! Methods that the importer expands itself: those that CoreLib ships without a usable body,
//! and those that are much faster, or fold, this way. CoreLib's members are known by name.

#[cfg(target_arch = "aarch64")]
mod arm64;
mod delegates;
mod hardware;
mod memory;
mod numbers;
mod types;
mod vectors;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
use arm64::NAMESPACE;
use claret_isa::Processor;
use claret_metadata::MethodImplFlags;
use claret_types::CoreMethod;
use claret_types::known;
use claret_types::{Field, MethodKind};
#[cfg(target_arch = "x86_64")]
use x86::NAMESPACE;

use crate::Result;
use crate::calls::Call;
use crate::item::Item;
use crate::method::Importer;

/// What expanding a call came to.
enum Expansion {
    /// It is no intrinsic, or not with these arguments.
    No,
    /// It has no result, or has seen to that itself.
    Done,
    Result(Item),
}

impl<T: Into<Item>> From<T> for Expansion {
    fn from(result: T) -> Expansion {
        Expansion::Result(result.into())
    }
}

impl Importer<'_> {
    /// If it returns true, the result has been pushed, or the block has ended.
    pub fn intrinsic(&mut self, call: &Call) -> Result<bool> {
        let (method, owner) = (call.method, call.method.owner());
        let expansion = match method.kind() {
            MethodKind::Array(kind) => self.array_method(kind, call).map(|()| Expansion::Done)?,
            MethodKind::Synthetic => Expansion::No,
            _ if owner.is_delegate() && method.impl_flags().contains(MethodImplFlags::RUNTIME) => {
                self.delegate_method(call)?
            }
            _ if method.assembly() == owner.loader().corelib() => self.corelib_intrinsic(call)?,
            _ => Expansion::No,
        };
        let expanded = !matches!(expansion, Expansion::No);
        if let Expansion::Result(item) = expansion {
            self.stack.push(item);
        }
        Ok(expanded)
    }

    fn corelib_intrinsic(&mut self, call: &Call) -> Result<Expansion> {
        let owner = call.method.owner();
        let outermost = std::iter::successors(Some(owner), |ty| ty.enclosing()).last().unwrap_or(owner);
        match (outermost.namespace(), owner.name()) {
            ("System.Runtime.CompilerServices", "Unsafe") => self.unsafe_method(call),
            ("System.Runtime.CompilerServices", "RuntimeHelpers") => self.runtime_helper(call),
            ("System.Threading", "Interlocked") => self.interlocked(call),
            ("System", "Type" | "RuntimeType" | "RuntimeTypeHandle" | "Object") => self.type_method(call),
            ("System", "Math" | "MathF" | "Double" | "Single") => self.math(call),
            ("System.Numerics", "BitOperations") | ("System.Buffers.Binary", "BinaryPrimitives") => {
                self.bit_operation(call)
            }
            (NAMESPACE, _) => self.hardware_intrinsic(call),
            ("System.Runtime.Intrinsics", "Vector64" | "Vector128" | "Vector256" | "Vector512" | "Vector64`1")
            | ("System.Runtime.Intrinsics", "Vector128`1" | "Vector256`1" | "Vector512`1")
            | ("System.Numerics", "Vector" | "Vector`1") => self.vector_method(call),
            (_, class) => self.memory_method(class, call),
        }
    }

    pub fn intrinsic_field(&mut self, field: Field) -> Option<Item> {
        let owner = field.owner();
        match field.name() {
            "Empty" if owner == self.core().string => Some(self.literal(Vec::new())),
            "Zero" if owner == self.core().isize || owner == self.core().usize => Some(self.b.i64(0).into()),
            "IsLittleEndian" if owner.is(&known::BitConverter) => Some(self.b.i32(1).into()),
            _ => None,
        }
    }

    fn processor(&self) -> Processor {
        Processor::current()
    }

    /// What a program is told of some instruction sets.
    fn reports(&mut self, sets: Processor) -> bool {
        self.asks_for_uncommon_sets |= !Processor::COMMON.contains(sets);
        self.processor().contains(sets)
    }

    /// Whether there is a fused multiply-add.
    fn fuses(&self) -> bool {
        self.processor().fuses()
    }

    fn boolean(&mut self, value: bool) -> Expansion {
        self.b.i32(value.into()).into()
    }

    /// Calls one of CoreLib's ready-made throwers.
    fn throw_by(&mut self, thrower: &CoreMethod) -> Result<Expansion> {
        self.call_direct(self.core_method(thrower), Vec::new(), false)?;
        self.reachable = false;
        Ok(Expansion::Done)
    }
}
