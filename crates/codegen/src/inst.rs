//! The instructions that selection makes for any processor. Some stand for several, with a slow path out of line, so that no block is split.

use claret_ir::{Helper, Site, Slot};
use claret_isa::Size;

use crate::Target;
use crate::target::{Condition, Own};

/// One of an instruction's operands, by its position among them.
#[derive(Clone, Copy, Debug)]
pub struct Arg(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(target_arch = "aarch64", expect(dead_code, reason = "its addresses need a register"))]
pub enum Base<V> {
    None,
    Value(V),
    Thread,
    Slot(Slot),
    /// An entry of the function's pool. It takes no index or displacement.
    Pool(u32),
    /// This function's stack arguments, and those of the call that is being prepared.
    Incoming,
    Outgoing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<V> {
    pub base: Base<V>,
    /// With the logarithm of its scale.
    pub index: Option<(V, u8)>,
    pub displacement: i32,
}

impl<V> Address<V> {
    pub fn new(base: Base<V>, displacement: i32) -> Address<V> {
        Address { base, index: None, displacement }
    }

    pub fn plus(self, offset: i32) -> Address<V> {
        Address { displacement: self.displacement + offset, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Known(Target),
    /// Its address is in the register in which a thunk passes its cell.
    Computed,
}

/// The length of an array or a string that is allocated inline.
#[derive(Clone, Copy, Debug)]
pub struct Length {
    pub value: Arg,
    /// `None` if the size is known, and so is the whole of `Allocate::size`.
    pub element_size: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Inst {
    /// Only its operands matter.
    Nothing,
    Own(Own),
    Copy {
        size: Size,
        result: Arg,
        from: Arg,
    },
    ThrowIf {
        condition: Condition,
        helper: Helper,
        site: Site,
    },

    /// The write barrier, for `length` bytes.
    MarkCards {
        address: Address<Arg>,
        length: u32,
        may_be_outside: bool,
        temporary: Arg,
    },
    Poll {
        site: Site,
    },
    Allocate {
        helper: Helper,
        site: Site,
        size: u32,
        ty: Arg,
        length: Option<Length>,
        result: Arg,
        temporary: Arg,
    },
    InitializeType {
        site: Site,
        ty: Arg,
    },
    /// Those of a thread or a domain, whose index is at this offset in the method table.
    Statics {
        helper: Helper,
        site: Site,
        index_offset: u32,
        ty: Arg,
        result: Arg,
    },

    /// Adds to the stack pointer.
    MoveStack(i32),
    Call {
        callee: Callee,
        site: Site,
        throws: bool,
    },

    // The rest end a block, and go along its edges.
    Jump,
    Branch(Condition),
    /// `table` is the number of a list of edges. The block's first is for any index beyond it.
    Switch {
        index: Arg,
        table: u32,
        temporaries: [Arg; 2],
    },
    Return,
    /// Its stack arguments have been stored as a call's would be.
    TailCall {
        callee: Callee,
        stack_size: u32,
    },
    Trap,
}

impl From<Own> for Inst {
    fn from(own: Own) -> Inst {
        Inst::Own(own)
    }
}
