//! Where a call's arguments and result go, in managed code's convention and in C's. This is the one description, for
//! calls that Rust makes or takes and for those to C. Compiled code gives each [`Shape::registers`] in the same order.

use claret_abi::{Mem, Place, Places, SPARE_REGISTER, Ty};
use smallvec::{SmallVec, smallvec};

use crate::c_shape::CShape;
use crate::{Result, Shape, Signature, Type};

/// A scalar of a value, and the register or stack word that carries it. A small integer is widened there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub offset: u32,
    pub mem: Mem,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Way {
    /// None for `void`. C's last part may reach past the value, to the end of its word.
    Parts(SmallVec<[Part; 2]>),
    /// An argument's place has the address of a copy that the callee owns, and a result's that of room for it.
    Address(Place),
    /// C's way with a struct that gets no registers: its bytes are among the stack arguments, from this offset on.
    OnStack(usize),
}

#[derive(Debug)]
pub struct Passed {
    pub size: u32,
    pub way: Way,
}

#[derive(Debug)]
pub struct Passing {
    pub arguments: SmallVec<[Passed; 4]>,
    pub result: Passed,
    /// Where C gives back the address of a large result.
    pub returned_address: Option<Place>,
    /// The bytes of stack arguments, a multiple of 16.
    pub stack_size: usize,
}

fn parts(pieces: impl Iterator<Item = (u32, Mem)>, mut place: impl FnMut(Ty) -> Place) -> Way {
    Way::Parts(pieces.map(|(offset, mem)| Part { offset, mem, place: place(mem.ty()) }).collect())
}

fn pieces_of(types: &[Ty]) -> impl Iterator<Item = (u32, Mem)> {
    (0..).zip(types).map(|(index, ty)| (index * ty.size(), ty.mem()))
}

impl Passing {
    /// `parameters` includes `this`.
    pub fn managed(parameters: impl IntoIterator<Item = Type>, result: Type) -> Result<Passing> {
        let (mut places, mut arguments) = (Places::default(), SmallVec::new());
        for parameter in parameters {
            let shape = parameter.shape()?;
            let way = match shape {
                Shape::Memory(_) => Way::Address(places.argument(Ty::I64)),
                _ => parts(shape.parts(), |ty| places.argument(ty)),
            };
            arguments.push(Passed { size: shape.size(), way });
        }
        let (shape, mut returned) = (result.shape()?, Places::default());
        let way = match shape {
            Shape::Memory(_) => Way::Address(places.argument(Ty::I64)),
            _ => parts(shape.parts(), |ty| returned.managed_result(ty)),
        };
        let result = Passed { size: shape.size(), way };
        Ok(Passing { arguments, result, returned_address: None, stack_size: places.stack_size() })
    }

    /// The types must be blittable.
    pub fn c(parameters: impl IntoIterator<Item = Type>, result: Type) -> Result<Passing> {
        const IS_AAPCS: bool = cfg!(target_arch = "aarch64");
        let (mut places, mut returned, mut returned_address) = (Places::default(), Places::default(), None);
        let way = match result.c_shape()? {
            CShape::Void => Way::Parts(smallvec![]),
            CShape::Scalar(mem) => Way::Parts(smallvec![Part { offset: 0, mem, place: returned.c_result(mem.ty()) }]),
            CShape::Registers(types) => parts(pieces_of(types), |ty| returned.c_result(ty)),
            CShape::Memory if IS_AAPCS => Way::Address(Place::Integer(SPARE_REGISTER)),
            CShape::Memory => {
                returned_address = Some(returned.c_result(Ty::I64));
                Way::Address(places.argument(Ty::I64))
            }
        };
        let result = Passed { size: result.shape()?.size(), way };
        let mut arguments = SmallVec::new();
        for parameter in parameters {
            let size = parameter.shape()?.size();
            let way = match parameter.c_shape()? {
                CShape::Void => Way::Parts(smallvec![]),
                CShape::Scalar(mem) => Way::Parts(smallvec![Part { offset: 0, mem, place: places.argument(mem.ty()) }]),
                CShape::Registers(types) if places.fit(types) => parts(pieces_of(types), |ty| places.argument(ty)),
                CShape::Registers(types) if IS_AAPCS => {
                    places.exhaust(types[0]);
                    Way::OnStack(places.words_on_stack(size as usize))
                }
                CShape::Memory if IS_AAPCS => Way::Address(places.argument(Ty::I64)),
                CShape::Registers(_) | CShape::Memory => Way::OnStack(places.words_on_stack(size as usize)),
            };
            arguments.push(Passed { size, way });
        }
        Ok(Passing { arguments, result, returned_address, stack_size: places.stack_size() })
    }

    /// Whether an argument or the result has a vector register.
    pub fn uses_vectors(&self) -> bool {
        self.arguments.iter().chain([&self.result]).any(|passed| match &passed.way {
            Way::Parts(parts) => parts.iter().any(|part| matches!(part.place, Place::Vector(_))),
            Way::Address(_) | Way::OnStack(_) => false,
        })
    }
}

impl Signature {
    /// The types of the arguments, with a native integer for `this`.
    pub fn arguments(&self) -> impl Iterator<Item = Type> {
        let this = self.has_this.then(|| self.ret.loader().core().isize);
        this.into_iter().chain(self.params.iter().copied())
    }

    /// How managed code makes such a call.
    pub fn passing(&self) -> Result<Passing> {
        Passing::managed(self.arguments(), self.ret)
    }
}
