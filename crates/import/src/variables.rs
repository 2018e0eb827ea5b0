//! Arguments and locals.

use claret_ir::{Access, Barrier, Mem, Op, SlotData, Ty, Value};
use claret_types::{Shape, Type};
use smallvec::SmallVec;

use crate::exits::{Buffer, SavedVariable};
use crate::flow::Usage;
use crate::item::{Item, Place, slot_for};
use crate::method::{Importer, Tier};
use crate::{Error, Result, VariablePlace};

#[derive(Clone)]
pub struct Variable {
    ty: Type,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    /// An argument that never changes.
    Fixed(Item),
    /// Only `stloc` and `starg` change it, so its last value can be remembered.
    Tracked(Value),
    /// A filter may change it.
    InHome(Value),
    Exposed(Value),
    Unused,
}

/// The most variables whose values are remembered at once, which bounds the cost of an edge.
const MOST_KNOWN: usize = 12;

impl Importer<'_> {
    /// Each variable's type and usage, and whether it is pinned.
    fn declarations(&self, arguments: &[Type]) -> SmallVec<[(Type, Usage, bool); 16]> {
        let frame = self.frame();
        let arguments = arguments.iter().enumerate().map(|(index, &ty)| (ty, frame.flow.argument(index), false));
        let locals = frame.body.locals.iter().enumerate();
        let all = arguments.chain(locals.map(|(index, local)| (local.ty, frame.flow.local(index), local.pinned)));
        // A debugger finds them where a filter would, and may change them as it may.
        let is_debuggable = self.is_debuggable();
        all.map(|(ty, usage, pinned)| (ty, Usage { in_filter: usage.in_filter || is_debuggable, ..usage }, pinned))
            .collect()
    }

    /// Where the variables that filters use lie in the home area, and its size.
    fn home_layout(declarations: &[(Type, Usage, bool)]) -> Result<(Vec<Option<u32>>, u32)> {
        let (mut offsets, mut size) = (Vec::new(), 0u32);
        for &(ty, usage, _) in declarations {
            offsets.push(usage.in_filter.then_some(size));
            if usage.in_filter {
                size = size.checked_add(ty.storage()?.0.next_multiple_of(16)).ok_or(Error::Invalid("huge locals"))?;
            }
        }
        Ok((offsets, size))
    }

    /// Makes the home area, and gives the address of each variable that is in it.
    fn declare_home(&mut self, declarations: &[(Type, Usage, bool)]) -> Result<SmallVec<[Option<Value>; 16]>> {
        if !declarations.iter().any(|(_, usage, _)| usage.in_filter) && !self.is_debuggable() {
            return Ok(SmallVec::from_elem(None, declarations.len()));
        }
        let (offsets, size) = Self::home_layout(declarations)?;
        // Its address also tells a debuggable frame from others.
        let size = if self.is_debuggable() { size.max(16) } else { size };
        let mut data = SlotData { observed: true, ..SlotData::plain(size, 16) };
        for (&(ty, _, pinned), start) in declarations.iter().zip(&offsets) {
            if let Some(start) = start {
                data.tracked.extend(ty.shape()?.tracked().map(|(offset, ty)| (start + offset, ty)));
                data.pins |= pinned;
            }
        }
        let home = (size > 0).then(|| self.b.slot(data));
        if let Some(Op::SlotAddress(slot)) = home.map(|home| self.b.function[home].op) {
            self.home = Some(slot);
        }
        Ok(offsets.into_iter().map(|offset| Some(self.b.offset(home?, offset?))).collect())
    }

    pub fn declare_variables(&mut self, types: &[Type], arguments: Vec<Item>) -> Result<()> {
        let declarations = self.declarations(types);
        let in_home = self.declare_home(&declarations)?;
        let mut arguments = arguments.into_iter();
        self.frame_mut().variables.reserve_exact(declarations.len());
        for ((ty, usage, pinned), shared) in declarations.into_iter().zip(in_home) {
            let storage = self.declare(ty, usage, pinned, shared, arguments.next())?;
            self.frame_mut().variables.push(Variable { ty, storage });
        }
        self.frame_mut().argument_count = types.len();
        Ok(())
    }

    fn declare(
        &mut self,
        ty: Type,
        usage: Usage,
        pinned: bool,
        shared: Option<Value>,
        argument: Option<Item>,
    ) -> Result<Storage> {
        // Code that takes over at a loop finds every variable in memory.
        let is_handed_over = self.tier == Tier::Interpreted && self.frame().flow.has_loop;
        let changes =
            usage.assigned || usage.address_taken || is_handed_over && (usage.mentioned || self.outlasts_loops(ty));
        // The optimizer would see through a pointer to it, and stop storing there.
        let is_observed = pinned || usage.address_taken && ty.is_reference() && self.keeps_in_code(ty);
        if shared.is_none() && !is_observed && (argument.is_some() || usage.mentioned) {
            self.declare_kept(ty, argument.as_ref())?;
        }
        let address = match (&argument, shared) {
            (_, Some(address)) => address,
            // A wide vector is worth a slot of its own, which can become a register.
            (Some(Item::Memory(_, address)), None) if !self.copies_argument(ty, usage) => {
                return Ok(Storage::Exposed(*address));
            }
            (Some(item), None) if !changes && !matches!(item, Item::Memory(..)) => {
                return Ok(Storage::Fixed(item.clone()));
            }
            (None, None) if !usage.mentioned => return Ok(Storage::Unused),
            (_, None) => self.b.slot(SlotData { observed: is_observed, pins: pinned, ..slot_for(ty)? }),
        };
        match argument {
            Some(item) => self.store(ty, Place::in_frame(address), item)?,
            // The interpreter starts with a frame of zeros.
            None if self.tier == Tier::Interpreted && !self.is_inlining() => {}
            // The collector must never see a stale reference, whatever the method asks for.
            None if self.frame().body.init_locals || ty.shape()?.has_tracked() => self.zero(ty, address)?,
            None => {}
        }
        Ok(match usage {
            Usage { address_taken: true, .. } => Storage::Exposed(address),
            Usage { in_filter: true, .. } => Storage::InHome(address),
            _ => Storage::Tracked(address),
        })
    }

    fn copies_argument(&self, ty: Type, usage: Usage) -> bool {
        self.tier != Tier::Interpreted && !self.is_inlining() && usage.assigned && ty.as_simd_vector().is_some()
    }

    pub fn declare_filter_variables(&mut self, home: Value) -> Result<()> {
        let types = self.root().argument_types()?;
        let declarations = self.declarations(&types);
        for ((ty, ..), offset) in declarations.iter().zip(Self::home_layout(&declarations)?.0) {
            let storage = offset.map_or(Storage::Unused, |offset| Storage::Exposed(self.b.offset(home, offset)));
            self.frame_mut().variables.push(Variable { ty: *ty, storage });
        }
        self.frame_mut().argument_count = types.len();
        Ok(())
    }

    /// The address of each variable, or 0, and then that of the result.
    pub fn variable_addresses(&mut self) -> Vec<Value> {
        let none = self.b.i64(0);
        let addresses = (0..self.frame().variables.len()).map(|index| self.variable_address(index).ok());
        addresses.chain([self.result_buffer]).map(|address| address.unwrap_or(none)).collect()
    }

    pub fn variable_places(&self) -> Vec<VariablePlace> {
        if !matches!(self.tier, Tier::Interpreted | Tier::Debuggable) {
            return Vec::new();
        }
        let place = |variable: &Variable| match variable.storage {
            Storage::Tracked(address) | Storage::InHome(address) | Storage::Exposed(address) => {
                self.place_in_slot(address)
            }
            Storage::Fixed(Item::Scalar(value, _)) if self.b.function[value].op == Op::Param => {
                VariablePlace::Param(value)
            }
            Storage::Fixed(_) | Storage::Unused => VariablePlace::Unknown,
        };
        self.frame().variables.iter().map(place).collect()
    }

    /// Takes over an interpreted frame's variables, given the array of [`Self::variable_addresses`].
    /// One whose address is taken stays where it is, since something may point to it.
    pub fn adopt_variables(&mut self, array: Value, offset: u32) -> Result<()> {
        let types = self.root().argument_types()?;
        let declarations = self.declarations(&types);
        let address_at = |this: &mut Self, index: usize| this.b.load(Mem::I64, array, 8 * index as u32, Access::Plain);
        if let Shape::Memory(_) = self.root().signature()?.ret.shape()? {
            self.result_buffer = Some(address_at(self, declarations.len()));
        }
        // The optimizer finds the dead ones for itself.
        let live = (self.tier == Tier::Interpreted).then(|| self.frame().live_at(offset, types.len()));
        let in_home = self.declare_home(&declarations)?;
        for (index, (ty, usage, pinned)) in declarations.into_iter().enumerate() {
            let is_dead = live.as_ref().is_some_and(|live| !live[index]) && !pinned && !self.outlasts_loops(ty);
            let address = address_at(self, index);
            let storage = match usage {
                Usage { mentioned: false, .. } => Storage::Unused,
                Usage { address_taken: true, .. } => Storage::Exposed(address),
                _ => {
                    if is_dead {
                        self.zero(ty, address)?;
                    }
                    let item = self.take_from(ty, address)?;
                    self.declare(ty, usage, pinned, in_home[index], Some(item))?
                }
            };
            self.frame_mut().variables.push(Variable { ty, storage });
        }
        self.frame_mut().argument_count = types.len();
        Ok(())
    }

    /// Writes a variable of the frame at this depth, or its address, to an exit's buffer.
    pub fn save_variable(&mut self, depth: usize, index: usize, buffer: &mut Buffer) -> Result<SavedVariable> {
        let Variable { ty, storage } = self.active[depth].variables[index].clone();
        let item = match storage {
            Storage::Unused => return Ok(SavedVariable::Dead),
            Storage::Fixed(item) => item,
            Storage::Tracked(address) | Storage::InHome(address) => self.load(ty, Place::in_frame(address))?,
            Storage::Exposed(address) => {
                let offset = buffer.take(SlotData::scalar(Ty::I64));
                self.b.store(Mem::I64, buffer.address, offset, address, Barrier::None);
                return Ok(SavedVariable::Address(offset));
            }
        };
        let offset = buffer.take(slot_for(ty)?);
        self.store(ty, Place::new(buffer.address, offset, Barrier::None), item)?;
        Ok(SavedVariable::Value(offset))
    }

    /// Moves a value out of a frame that stays on the stack, where it must not go on keeping objects alive.
    pub fn take_from(&mut self, ty: Type, address: Value) -> Result<Item> {
        let item = self.load(ty, Place::in_frame(address))?;
        if ty.shape()?.has_tracked() {
            self.zero(ty, address)?;
        }
        Ok(item)
    }

    /// A continuation takes its variables from the exit's buffer, apart from those that something may point to.
    pub fn restore_variables(&mut self, saved: &[SavedVariable], buffer: Value) -> Result<()> {
        let types = self.root().argument_types()?;
        let declarations = self.declarations(&types);
        let in_home = self.declare_home(&declarations)?;
        for (((ty, usage, pinned), &saved), shared) in declarations.into_iter().zip(saved).zip(in_home) {
            let storage = match saved {
                SavedVariable::Dead => self.declare(ty, usage, pinned, shared, None)?,
                SavedVariable::Address(offset) => {
                    Storage::Exposed(self.b.load(Mem::I64, buffer, offset, Access::Plain))
                }
                SavedVariable::Value(offset) => {
                    let address = self.b.offset(buffer, offset);
                    let item = self.take_from(ty, address)?;
                    // As if assigned, it gets a slot, which lasts as long as the frame.
                    let assigned = usage.mentioned || self.outlasts_loops(ty);
                    self.declare(ty, Usage { assigned, ..usage }, pinned, shared, Some(item))?
                }
            };
            self.frame_mut().variables.push(Variable { ty, storage });
        }
        self.frame_mut().argument_count = types.len();
        Ok(())
    }

    pub fn clear_exposed_locals(&mut self) -> Result<()> {
        let locals = self.frame().variables[self.frame().argument_count..].to_vec();
        for Variable { ty, storage } in locals {
            if let Storage::Exposed(address) = storage
                && !ty.shape()?.references().is_empty()
            {
                self.zero(ty, address)?;
            }
        }
        Ok(())
    }

    /// Whether a value is known to be what the current method was called on.
    pub fn is_this(&self, value: Value) -> bool {
        let frame = self.frame();
        let first = frame.variables.first().map(|variable| &variable.storage);
        !frame.method.is_static() && matches!(first, Some(&Storage::Fixed(Item::Scalar(this, _))) if this == value)
    }

    pub fn argument(&self, index: u16) -> Result<usize> {
        Some(index.into())
            .filter(|&index| index < self.frame().argument_count)
            .ok_or(Error::Invalid("no such argument"))
    }

    pub fn local(&self, index: u16) -> Result<usize> {
        let frame = self.frame();
        Some(frame.argument_count + usize::from(index))
            .filter(|&index| index < frame.variables.len())
            .ok_or(Error::Invalid("no such local"))
    }

    pub fn variable_address(&self, index: usize) -> Result<Value> {
        match self.frame().variables[index].storage {
            Storage::Tracked(address) | Storage::InHome(address) | Storage::Exposed(address) => Ok(address),
            Storage::Fixed(_) | Storage::Unused => Err(Error::Invalid("a filter runs on into other code")),
        }
    }

    /// `field_follows` says that only a field of the value is wanted, for which its address will do.
    pub fn load_variable(&mut self, index: usize, field_follows: bool) -> Result<Item> {
        let Variable { ty, storage } = &self.frame().variables[index];
        let ty = *ty;
        if let Storage::Fixed(item) = storage {
            return Ok(item.clone());
        }
        if let Some(&(_, value, class)) = self.known.iter().find(|known| known.0 == index as u32) {
            return Ok(Item::Scalar(value, class));
        }
        let address = self.variable_address(index)?;
        if field_follows && matches!(ty.shape()?, Shape::Parts(_) | Shape::Memory(_)) {
            return Ok(address.into());
        }
        if matches!(ty.shape()?, Shape::Memory(_)) && self.is_last_use(index) {
            return Ok(Item::Memory(ty, address));
        }
        self.load(ty, Place::in_frame(address))
    }

    /// Whether the current instruction is the last to need a large argument, which can then be handed on without a
    /// copy.
    fn is_last_use(&self, index: usize) -> bool {
        let frame = self.frame();
        let usage = frame.flow.argument(index);
        index < frame.argument_count
            && !(usage.assigned || usage.address_taken || self.keeps_variable(self.active.len() - 1, index))
            && self.tier != Tier::Interpreted
            && frame.is_dead_after(self.b.site.il_offset, index)
    }

    pub fn store_variable(&mut self, index: usize, item: Item) -> Result<()> {
        let (ty, address) = (self.frame().variables[index].ty, self.variable_address(index)?);
        let item = self.coerce(item, ty)?;
        self.known.retain(|known| known.0 != index as u32);
        if let (Storage::Tracked(_), Item::Scalar(value, class)) = (&self.frame().variables[index].storage, &item) {
            if self.known.len() == MOST_KNOWN {
                self.known.remove(0);
            }
            self.known.push((index as u32, *value, *class));
        }
        self.keep_variable(index, &item)?;
        self.store(ty, Place::in_frame(address), item)
    }
}
