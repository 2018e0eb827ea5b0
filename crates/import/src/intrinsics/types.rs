//! Questions about types that have a constant answer in specialized code.

use claret_ir::{Binary, Cond};
use claret_types::CoreType;
use claret_types::known;
use claret_types::{Method, Primitive, Type};

use super::Expansion;
use crate::calls::Call;
use crate::item::{Class, Item};
use crate::method::Importer;
use crate::{Name, Result};

/// `System.TypeCode`, for the primitives that have their own.
fn type_code(primitive: Primitive) -> Option<i32> {
    use Primitive::*;
    let codes = [Bool, Char, I8, U8, I16, U16, I32, U32, I64, U64, F32, F64];
    codes.iter().position(|&other| other == primitive).map(|index| index as i32 + 3)
}

impl Importer<'_> {
    /// The type that a constant `Type` or `RuntimeTypeHandle` stands for.
    fn constant_type(&self, item: &Item) -> Option<Type> {
        if let Some(&Name::RuntimeType(ty)) = self.b.name(*item.registers().first()?) { Some(ty) } else { None }
    }

    fn type_object(&mut self, ty: Type) -> Expansion {
        Item::Scalar(self.b.symbol(Name::RuntimeType(ty)), Class::exactly(self.core().runtime_type)).into()
    }

    pub(super) fn type_method(&mut self, call: &Call) -> Result<Expansion> {
        let name = call.method.name();
        let runtime_type = Class::exactly(self.core().runtime_type);
        match (name, call.arguments) {
            (".ctor", [_]) if call.method.owner() == self.core().object => return Ok(Expansion::Done),
            ("GetTypeFromHandle", [handle]) => return Ok(Item::Scalar(handle.registers()[0], runtime_type).into()),
            ("GetType", [Item::Scalar(object, Some(Class { ty, exact: true }))]) if !call.method.is_static() => {
                self.b.null_check(*object);
                return Ok(self.type_object(*ty));
            }
            // A `RuntimeType` equals only itself, and so does null.
            ("op_Equality" | "op_Inequality", [a @ Item::Scalar(left, _), b @ Item::Scalar(right, _)])
                if [a, b].iter().any(|item| item.class() == runtime_type) || self.b.integer(*right) == Some(0) =>
            {
                return Ok(self
                    .b
                    .compare(if name == "op_Equality" { Cond::Eq } else { Cond::Ne }, *left, *right)
                    .into());
            }
            _ => {}
        }
        // These answers are `RuntimeType`'s, not those of the methods that it overrides.
        let may_be_overridden = call.method.is_virtual() && !call.method.is_final() && !call.method.owner().is_sealed();
        if may_be_overridden && !call.is_virtual {
            return Ok(Expansion::No);
        }
        let Some(ty) = call.arguments.first().and_then(|item| self.constant_type(item)).filter(|ty| !ty.is_open())
        else {
            return Ok(Expansion::No);
        };
        let other = call.arguments.get(1).and_then(|item| self.constant_type(item)).filter(|ty| !ty.is_open());

        Ok(match (name, other) {
            ("get_IsValueType", _) => self.boolean(ty.is_value_type()),
            ("get_IsEnum" | "get_IsActualEnum", _) => self.boolean(ty.is_enum()),
            ("get_IsPrimitive", _) => {
                self.boolean(!ty.is_enum() && ty.primitive().is_some_and(|primitive| primitive != Primitive::Void))
            }
            ("get_IsByRefLike", _) => self.boolean(ty.is_byref_like()),
            ("get_IsGenericType", _) if !ty.is_placeholder() => self.boolean(!ty.arguments().is_empty()),
            ("IsAssignableFrom", Some(other)) => self.is_assignable(other, ty)?,
            ("IsAssignableTo", Some(other)) => self.is_assignable(ty, other)?,
            ("GetGenericTypeDefinition", _) if !ty.arguments().is_empty() => self.type_object(ty.definition()),
            ("GetEnumUnderlyingType", _) if ty.is_enum() => self.type_object(ty.underlying()),
            ("GetTypeCode", _) if let Some(code) = ty.primitive().and_then(type_code) => self.b.i32(code).into(),
            ("get_TypeHandle", _) => {
                Item::Parts(call.method.signature()?.ret, call.arguments[0].registers().into()).into()
            }
            ("ToIntPtr", _) => self.b.symbol(Name::TypeHandle(ty)).into(),
            _ => Expansion::No,
        })
    }

    fn is_assignable(&mut self, from: Type, to: Type) -> Result<Expansion> {
        let holds = to.nullable_value() == Some(from) || from.can_cast_to(to)?;
        let is_settled = holds || !from.has_placeholders() && !to.has_placeholders();
        Ok(if is_settled { self.boolean(holds) } else { Expansion::No })
    }

    /// Calls that are cheap only while their operands' boxes have not been allocated.
    pub fn intrinsic_on_boxes(&mut self, method: Method) -> Result<bool> {
        if let [.., Item::Boxed(ty, value), Item::Boxed(flag_type, flag)] = &self.stack[..]
            && ty == flag_type
            && method.owner() == self.core().enum_
            && method.name() == "HasFlag"
        {
            let (value, flag) = (value.value()?, flag.value()?);
            self.stack.truncate(self.stack.len() - 2);
            let common = self.b.binary(Binary::And, value, flag);
            let has_flag = self.b.compare(Cond::Eq, common, flag);
            self.stack.push(has_flag.into());
            return Ok(true);
        }
        Ok(false)
    }

    /// Adds what is known of a result's class beyond its method's signature.
    pub fn refine_result(&mut self, method: Method) {
        let owner = method.owner();
        let class = match method.name() {
            _ if !self.reachable || method.assembly() != owner.loader().corelib() => None,
            "GetType" if owner == self.core().object => Some(self.core().runtime_type),
            "get_Default" => default_comparer(owner),
            _ => None,
        };
        if let (Some(class), Some(Item::Scalar(_, known))) = (class, self.stack.last_mut()) {
            *known = Class::exactly(class);
        }
    }
}

/// The class of `EqualityComparer<T>.Default` or `Comparer<T>.Default`, as CoreLib's `ComparerHelpers` choose it.
fn default_comparer(owner: Type) -> Option<Type> {
    let (interface, of_enums, generic) = if owner.is(&known::EqualityComparer) {
        (&known::IEquatable, &known::EnumEqualityComparer, &known::GenericEqualityComparer)
    } else if owner.is(&known::Comparer) {
        (&known::IComparable, &known::EnumComparer, &known::GenericComparer)
    } else {
        return None;
    };
    let &[ty] = owner.arguments() else { return None };
    let instantiate = |class: &CoreType| class.get_in(ty.loader()).instantiate(&[ty]).ok();
    if ty.is_enum() {
        instantiate(of_enums)
    } else if ty.is_value_type() && ty.can_cast_to(instantiate(interface)?).ok()? {
        instantiate(generic)
    } else {
        None
    }
}
