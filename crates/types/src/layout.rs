//! Places fields. Programs can see sizes and offsets, through `sizeof`, unsafe code and interop, so these rules give
//! the same ones as CoreCLR on 64-bit targets.

use std::cmp::Reverse;

use claret_metadata::{Reader, TypeFlags, col};

use crate::cache::cached_box;
use crate::error::Within;
use crate::field::{Content, Home};
use crate::known;
use crate::recursion::{Query, enter};
use crate::{Field, LoadError, Result, Type};

const WORD: u64 = 8;
/// No field may start beyond this offset, and no inline array be larger.
const MAX_OFFSET: u64 = (1 << 27) - 8;
const MAX_SIZE: u64 = i32::MAX as u64;

/// A block of fields. For an object, offsets start after the method table pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// A struct's `sizeof`. For a class it is where the fields end, which need not be a multiple of anything.
    pub size: u32,
    pub align: u32,
    /// The offsets of object references, ascending.
    pub references: Box<[u32]>,
    /// The offsets of byrefs, ascending.
    pub byrefs: Box<[u32]>,
    pub has_byrefs: bool,
    /// Whether the type states its fields' offsets, so that they may overlap.
    pub explicit: bool,
    /// Whether the fields are in their declared order. A type that asks for that does not get it if it has references.
    pub sequential: bool,
    /// Whether the type's own fields do not describe it: it is explicit, has a declared size beyond them, or is an
    /// inline array. Such a struct must be copied as bytes.
    pub opaque: bool,
    /// How many times an inline array repeats its field.
    pub inline_length: Option<u32>,
    /// By the index of each declared field. Those kept elsewhere have 0.
    pub(crate) offsets: Box<[u32]>,
}

/// One field on its way to an offset.
struct Item {
    field: Field,
    size: u64,
    align: u64,
    references: &'static [u32],
    byrefs: &'static [u32],
    is_struct: bool,
    offset: u64,
}

impl Item {
    fn new(field: Field) -> Result<Item> {
        let word = Item { field, size: WORD, align: WORD, references: &[], byrefs: &[], is_struct: false, offset: 0 };
        let (item, is_stack_only) = match field.content()? {
            Content::Reference => (Item { references: &[0], ..word }, false),
            Content::ByRef => (Item { byrefs: &[0], ..word }, true),
            Content::Pointer => (word, false),
            Content::Value(ty) => {
                let (size, align) = ty.storage()?;
                let mut item = Item { size: size.into(), align: align.into(), ..word };
                if ty.primitive().is_none() {
                    let layout = ty.layout()?;
                    item = Item { references: &layout.references, byrefs: &layout.byrefs, is_struct: true, ..item };
                }
                (item, ty.is_byref_like())
            }
        };
        if is_stack_only {
            field.check_stays_on_stack()?;
        }
        Ok(item)
    }

    /// Puts the item at or after `position`, and gives its end.
    fn place(&mut self, position: u64, align: u64) -> u64 {
        self.offset = position.next_multiple_of(align);
        self.offset + self.size
    }
}

/// What a `ClassLayout` row asks for.
struct Declared {
    packing: u64,
    size: u64,
}

struct Builder {
    ty: Type,
    inherited: Option<&'static Layout>,
    items: Vec<Item>,
    size: u64,
    align: u64,
}

impl Builder {
    fn new(ty: Type, home: Home, inherited: Option<&'static Layout>) -> Result<Builder> {
        let items = ty.fields()?.iter().filter(|field| field.home() == home).map(|&field| Item::new(field));
        let (size, align) = inherited.map_or((0, 1), |layout| (layout.size.into(), layout.align.into()));
        Ok(Builder { ty, inherited, items: items.collect::<Result<_>>()?, size, align })
    }

    fn has_references(&self) -> bool {
        self.inherited.is_some_and(|layout| !layout.references.is_empty())
            || self.items.iter().any(|item| !item.references.is_empty())
    }

    /// References, then primitives from the largest down, then structs in order.
    fn automatic(&mut self) {
        self.items.sort_by_key(|item| match item.is_struct {
            true => (true, Reverse(0), false),
            false => (false, Reverse(item.size), item.references.is_empty()),
        });
        let filled = self.fill_inherited_gap();
        for item in &mut self.items[filled..] {
            let align = if item.references.is_empty() { item.align } else { WORD };
            self.size = item.place(self.size, align);
            self.align = self.align.max(if item.is_struct { align } else { WORD });
        }
        if self.ty.is_value_type() {
            self.align = match self.size {
                0..=WORD => self.size.next_power_of_two(),
                _ if self.has_references() => WORD,
                _ => self.align,
            };
            self.size = self.size.max(1).next_multiple_of(self.align);
        }
    }

    /// Puts small primitives in the padding between a base class's fields and the first large one. Moves them to the
    /// front of the list, and says how many there are.
    fn fill_inherited_gap(&mut self) -> usize {
        let mut filled = 0;
        while !self.size.is_multiple_of(WORD) {
            let room = 1 << self.size.trailing_zeros();
            let rest = &mut self.items[filled..];
            // The list is in descending order, so this is the largest that fits. At index 0 nothing needs more room.
            let Some(index @ 1..) = rest.iter().position(|item| !item.is_struct && item.size <= room) else { break };
            rest[..=index].rotate_right(1);
            self.size = rest[0].place(self.size, 1);
            filled += 1;
        }
        filled
    }

    fn sequential(&mut self, declared: &Declared) {
        self.align = self.align.min(declared.packing);
        for item in &mut self.items {
            let align = item.align.min(declared.packing);
            self.size = item.place(self.size, align);
            self.align = self.align.max(align);
        }
    }

    fn explicit(&mut self, declared: &Declared) -> Result<()> {
        let (assembly, start) = (self.ty.assembly(), self.size);
        self.align = self.align.min(declared.packing);
        for item in &mut self.items {
            let stated =
                assembly.metadata().lookup(col::field_layout::field, item.field.token(), col::field_layout::offset);
            let missing =
                || self.ty.invalid(format_args!("field '{}' was not given an explicit offset", item.field.name()));
            let offset = stated.within(assembly)?.ok_or_else(missing)?;
            self.size = self.size.max(item.place(start + u64::from(offset), 1));
            self.align = self.align.max(item.align.min(declared.packing));
        }
        self.check_overlaps()
    }

    /// A reference may share its place only with references, and a byref only with byrefs.
    fn check_overlaps(&self) -> Result<()> {
        let kinds: [fn(&Item) -> &'static [u32]; 2] = [|item| item.references, |item| item.byrefs];
        for pointers in kinds {
            let places = |item: &Item| {
                let base = item.offset;
                pointers(item).iter().map(move |&offset| base + u64::from(offset))
            };
            let mut all: Vec<u64> = self.items.iter().flat_map(places).collect();
            all.sort_unstable();
            all.dedup();
            let clash = |item: &Item| {
                let first = all.partition_point(|&place| place + WORD <= item.offset);
                let mut touched = all[first..].iter().copied().take_while(|&place| place < item.offset + item.size);
                let mut own = places(item);
                touched.find(|&place| own.next() != Some(place))
            };
            let misaligned = all.iter().copied().find(|place| !place.is_multiple_of(WORD));
            if let Some(offset) = misaligned.or_else(|| self.items.iter().find_map(clash)) {
                return Err(self.ty.invalid(format_args!(
                    "it contains an object field at offset {offset} that is incorrectly aligned or overlapped by a non-object field"
                )));
            }
        }
        Ok(())
    }

    /// Pads a sequential or explicit layout, and says whether its declared size reaches beyond its fields.
    fn pad(&mut self, declared: &Declared) -> bool {
        let natural = self.size.next_multiple_of(self.align);
        let inherited = self.inherited.map_or(0, |layout| layout.size.into());
        self.size = if declared.size > 0 { self.size.max(inherited + declared.size) } else { natural };
        if self.has_references() || self.items.iter().any(|item| !item.byrefs.is_empty()) {
            self.align = self.align.max(WORD);
            self.size = self.size.next_multiple_of(WORD);
        }
        if self.ty.is_value_type() {
            self.size = self.size.max(1);
        }
        self.size > natural.max(1)
    }

    fn too_large(&self) -> LoadError {
        let (name, assembly) = (self.ty.plain_name(), self.ty.assembly());
        self.ty.error(format!("Size of field of type '{name}' from assembly '{assembly}' is too large."))
    }

    /// `repeat` is the length of an inline array, or 1.
    fn finish(self, repeat: u32) -> Result<Layout> {
        let size = self.size.saturating_mul(repeat.into());
        if size > if repeat > 1 { MAX_OFFSET } else { MAX_SIZE }
            || self.items.iter().any(|item| item.offset > MAX_OFFSET)
        {
            return Err(self.too_large());
        }
        let gather = |inherited: &[u32], pointers: fn(&Item) -> &'static [u32]| {
            let mut all = inherited.to_vec();
            for item in self.items.iter().filter(|item| !pointers(item).is_empty()) {
                for base in (0..repeat).map(|index| index * self.size as u32 + item.offset as u32) {
                    all.extend(pointers(item).iter().map(|offset| base + offset));
                }
            }
            all.sort_unstable();
            all.dedup();
            all.into_boxed_slice()
        };
        let references = gather(self.inherited.map_or(&[], |layout| &layout.references), |item| item.references);
        let byrefs = gather(&[], |item| item.byrefs);
        let mut offsets: Box<[u32]> = vec![0; self.ty.fields()?.len()].into();
        for item in &self.items {
            offsets[item.field.index()] = item.offset as u32;
        }
        let (size, align, has_byrefs) = (size as u32, self.align as u32, !byrefs.is_empty());
        Ok(Layout { size, align, references, byrefs, has_byrefs, offsets, ..Layout::default() })
    }
}

impl Type {
    /// Its instance fields, inherited ones included.
    #[inline]
    pub fn layout(self) -> Result<&'static Layout> {
        cached_box(&self.0.lazy.layout, || self.lay_out_instance())
    }

    /// Its static fields, but for literals, thread statics and those in the image. Structs are held inline.
    pub fn static_layout(self) -> Result<&'static Layout> {
        self.0.lazy.rarer().static_layout.get_or_try_init(|| self.lay_out_statics(Home::Static))
    }

    pub fn thread_static_layout(self) -> Result<&'static Layout> {
        self.0.lazy.rarer().thread_static_layout.get_or_try_init(|| self.lay_out_statics(Home::ThreadStatic))
    }

    /// The size and alignment of a value of this type in a field, local or array element.
    #[inline]
    pub fn storage(self) -> Result<(u32, u32)> {
        match self.primitive() {
            Some(primitive) => Ok((primitive.size(), primitive.size().max(1))),
            None if self.is_value_type() || self.is_parameter() => {
                self.layout().map(|layout| (layout.size, layout.align))
            }
            None => Ok((WORD as u32, WORD as u32)),
        }
    }

    /// Whether a value of this type is or holds an object reference or a byref.
    pub fn contains_references(self) -> Result<bool> {
        if !self.is_value_type() || self.primitive().is_some() {
            return Ok(self.is_reference() || self.is_byref());
        }
        self.layout().map(|layout| !layout.references.is_empty() || layout.has_byrefs)
    }

    fn lay_out_statics(self, home: Home) -> Result<Box<Layout>> {
        let mut builder = Builder::new(self, home, None)?;
        builder.items.sort_by_key(|item| (item.references.is_empty(), Reverse(item.align)));
        builder.sequential(&Declared { packing: u64::MAX, size: 0 });
        builder.finish(1).map(Box::new)
    }

    fn lay_out_instance(self) -> Result<Layout> {
        if self.is_parameter() {
            return Err(self.invalid("a generic parameter has no size"));
        }
        self.check_layout_kind()?;
        let _running = enter(Query::Layout, self)?;
        let inherited = self.parent()?.filter(|_| !self.is_value_type()).map(Type::layout).transpose()?;
        let mut builder = Builder::new(self, Home::Instance, inherited)?;
        let explicit = self.flags().contains(TypeFlags::EXPLICIT_LAYOUT);
        let mut opaque = explicit;
        let sequential = self.flags().contains(TypeFlags::SEQUENTIAL_LAYOUT)
            && !builder.has_references()
            && inherited.is_none_or(|base| base.sequential || base.size == 0);
        if explicit || sequential {
            let declared = self.declared_layout()?;
            if explicit {
                builder.explicit(&declared)?
            } else {
                builder.sequential(&declared)
            }
            if sequential || self.is_value_type() || declared.size > 0 && !builder.has_references() {
                opaque |= builder.pad(&declared);
            }
        } else {
            builder.automatic();
        }
        builder.align = self.required_alignment().unwrap_or(builder.align);
        let inline_length = self.inline_length()?;
        if inline_length.is_some() && (explicit || builder.items.len() != 1) {
            return Err(self.invalid("an inline array must have one field and no explicit layout"));
        }
        opaque |= inline_length.is_some();
        Ok(Layout { explicit, sequential, opaque, inline_length, ..builder.finish(inline_length.unwrap_or(1))? })
    }

    pub(crate) fn check_layout_kind(self) -> Result<()> {
        if self.flags().contains(TypeFlags::EXPLICIT_LAYOUT) && !self.arguments().is_empty() {
            return Err(self.invalid("generic types cannot have explicit layout"));
        }
        Ok(())
    }

    fn declared_layout(self) -> Result<Declared> {
        let metadata = self.assembly().metadata();
        let row = metadata.find(col::class_layout::parent, self.token()).next().map(|row| metadata.class_layout(row));
        let (packing, size) = row.transpose().within(self.assembly())?.map_or((0, 0), |row| (row.packing, row.size));
        // The library declares the smallest.
        let size = if self.is(&known::VectorOfT) { claret_isa::Processor::current().vector_size() } else { size };
        match packing {
            0 => Ok(Declared { packing: u64::MAX, size: size.into() }),
            1..=128 if packing.is_power_of_two() => Ok(Declared { packing: packing.into(), size: size.into() }),
            _ => Err(self.invalid(format_args!("its packing size of {packing} is not valid"))),
        }
    }

    /// The alignment that the native ABI gives the types it has a counterpart for.
    fn required_alignment(self) -> Option<u64> {
        known::ALIGNED.iter().find(|(class, _)| self.is(class)).map(|&(_, alignment)| alignment)
    }

    fn inline_length(self) -> Result<Option<u32>> {
        let class = "System.Runtime.CompilerServices.InlineArrayAttribute";
        let value = self.is_value_type().then(|| self.assembly().metadata().attribute(self.token(), class));
        let Some(value) = value.flatten() else { return Ok(None) };
        let length = Reader::attribute(value).and_then(|mut value| value.u32()).within(self.assembly())?;
        if length as i32 > 0 {
            Ok(Some(length))
        } else {
            Err(self.invalid("an inline array's length must be positive"))
        }
    }
}
