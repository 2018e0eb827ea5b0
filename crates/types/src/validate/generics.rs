//! The rules for generic parameters: constraints (II.9.11), variance (II.9.7) and recursive inheritance (II.9.2).

use claret_metadata::{Element, GenericParamFlags, MetadataError, SigReader, Table, Token, col};
use rustc_hash::FxHashSet;

use crate::error::Within;
use crate::{Method, ParameterOwner, Result, Type, TypeKind};

/// Which way values pass at a place in a signature, or may pass through a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Variance {
    Out,
    In,
    Both,
}

impl Variance {
    fn of(flags: GenericParamFlags) -> Variance {
        if flags.contains(GenericParamFlags::COVARIANT) {
            Variance::Out
        } else if flags.contains(GenericParamFlags::CONTRAVARIANT) {
            Variance::In
        } else {
            Variance::Both
        }
    }

    /// The way they pass through an argument for a parameter with this variance.
    fn through(self, parameter: Variance) -> Variance {
        match (self, parameter) {
            (Variance::Both, _) | (_, Variance::Both) => Variance::Both,
            _ if self == parameter => Variance::Out,
            _ => Variance::In,
        }
    }
}

fn is_variant(parameter: &Type) -> bool {
    Variance::of(parameter.parameter_flags()) != Variance::Both
}

/// Lists the generic parameters that a type is made of.
fn parameters_in(ty: Type, found: &mut Vec<Type>) {
    let ty = ty.innermost();
    if ty.is_parameter() {
        found.push(ty);
    } else if ty.is_open() {
        ty.arguments().iter().for_each(|&argument| parameters_in(argument, found));
    }
}

impl Type {
    pub(super) fn check_type_parameters(self, needs: &mut Vec<Type>) -> Result<()> {
        let parameters = self.arguments();
        if parameters.is_empty() {
            return Ok(());
        }
        if !self.has_variance() && parameters.iter().any(is_variant) {
            let reason = "it declares a covariant or contravariant type parameter and is not an interface or delegate";
            return Err(self.invalid(reason));
        }
        // A stand-in does not know its parameters.
        let inherits_all = |outer: Type| outer.is_stand_in() || outer.arguments().len() >= parameters.len();
        if self.is_enum() && !self.enclosing().is_some_and(inherits_all) {
            return Err(self.invalid("an enum can have only the generic parameters of its enclosing type"));
        }
        self.check_constraints_of(parameters, needs)?;
        for parameter in parameters {
            if parameter.expands()? {
                return Err(self.invalid("it has recursive generic definition"));
            }
        }
        let metadata = self.assembly().metadata();
        for row in metadata.find(col::interface_impl::class, self.token()) {
            let interface = metadata.get(col::interface_impl::interface, row).within(self.assembly())?;
            self.check_variance_of_token(interface, Variance::Out, "an inherited interface", "")?;
        }
        Ok(())
    }

    pub(super) fn check_method_parameters(self, method: Method, needs: &mut Vec<Type>) -> Result<()> {
        if method.arguments().iter().any(is_variant) {
            return Err(self.invalid(format_args!("the method '{}' has a variant type parameter", method.name())));
        }
        self.check_constraints_of(method.arguments(), needs)?;
        let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
        for parameter in method.arguments() {
            for row in metadata.find(col::generic_param_constraint::owner, parameter.token()) {
                let constraint = metadata.get(col::generic_param_constraint::constraint, row).within(assembly)?;
                let place = "a type parameter constraint";
                self.check_variance_of_token(constraint, Variance::In, place, method.name())?;
            }
        }
        Ok(())
    }

    fn check_constraints_of(self, parameters: &[Type], needs: &mut Vec<Type>) -> Result<()> {
        for &parameter in parameters {
            for &constraint in parameter.constraints()? {
                self.require_access_to(constraint, needs)?;
                // Its own type arguments are not held to any constraint.
                needs.push(constraint.definition());
            }
            let (mut pending, mut seen) = (parameter.constraints()?.to_vec(), FxHashSet::default());
            while let Some(constraint) = pending.pop() {
                if constraint == parameter {
                    return Err(self.invalid(format_args!("the constraints of '{parameter}' are circular")));
                }
                if seen.insert(constraint) {
                    pending.extend(constraint.constraints()?);
                }
            }
        }
        Ok(())
    }

    /// Whether following base types leads back to this parameter with something wrapped around it, as in
    /// `class A<T> : B<A<A<T>>>`.
    fn expands(self) -> Result<bool> {
        let (mut pending, mut seen) = (vec![(self, false)], FxHashSet::default());
        while let Some((parameter, has_grown)) = pending.pop() {
            if parameter == self && has_grown {
                return Ok(true);
            }
            // The class library's types cannot lead back here.
            let Some(owner) = parameter.parameter_owner_type().filter(|owner| !owner.assembly().is_trusted()) else {
                continue;
            };
            if !seen.insert((parameter, has_grown)) {
                continue;
            }
            let mut mentioned = Vec::from_iter(owner.declared_interfaces()?.chain(owner.parent()?));
            while let Some(ty) = mentioned.pop() {
                let ty = ty.innermost();
                for (&receiver, &argument) in ty.definition().arguments().iter().zip(ty.arguments()) {
                    let mut inside = Vec::new();
                    parameters_in(argument, &mut inside);
                    if inside.contains(&parameter) {
                        pending.push((receiver, has_grown || argument != parameter));
                        mentioned.push(argument);
                    }
                }
            }
        }
        Ok(false)
    }

    fn parameter_owner_type(self) -> Option<Type> {
        match *self.kind() {
            TypeKind::Parameter { owner: ParameterOwner::Type(owner), .. } => Some(owner),
            _ => None,
        }
    }

    /// Results must be covariant, and arguments contravariant.
    pub(super) fn check_variance_of_signature(self, name: &str, blob: &'static [u8]) -> Result<()> {
        let mut reader = SigReader::new(blob);
        let count = reader.method_header().within(self.assembly())?.param_count;
        self.check_variance(&mut reader, Variance::Out, "the signature for the result type", name)?;
        for _ in 0..count {
            self.check_variance(&mut reader, Variance::In, "the signature for an argument", name)?;
        }
        Ok(())
    }

    fn check_variance_of_token(self, token: Token, passing: Variance, place: &str, method: &str) -> Result<()> {
        if !self.has_variance() || !token.is(Table::TypeSpec) {
            return Ok(());
        }
        let blob = self.assembly().metadata().get(col::type_spec::signature, token).within(self.assembly())?;
        self.check_variance(&mut SigReader::new(blob), passing, place, method)
    }

    fn check_variance(self, reader: &mut SigReader<'_>, passing: Variance, place: &str, method: &str) -> Result<()> {
        if self.is_variance_safe(reader, passing, 0)? {
            return Ok(());
        }
        let method = if method.is_empty() { String::new() } else { format!(" in method '{method}'") };
        Err(self
            .invalid(format_args!("a covariant or contravariant type parameter was used illegally in {place}{method}")))
    }

    /// Reads one type. The signature is read as it is written, since the types that it names need not be loadable.
    fn is_variance_safe(self, reader: &mut SigReader<'_>, passing: Variance, depth: u32) -> Result<bool> {
        let assembly = self.assembly();
        if depth > SigReader::MAX_DEPTH {
            return Err(assembly.malformed(MetadataError::Malformed("a signature")));
        }
        let element = reader.unmodified_element().within(assembly)?;
        let parts = match element {
            Element::TypeParameter(index) => {
                let allowed = self.arguments().get(index as usize).map(|it| Variance::of(it.parameter_flags()));
                return Ok(allowed.is_none_or(|allowed| allowed == Variance::Both || allowed == passing));
            }
            Element::Instance { definition, count, is_value_type: false } if passing != Variance::Both => {
                let home = assembly.locate(definition)?;
                let rows = home.assembly.parameter_rows(home.token)?;
                let declared =
                    |index: usize| rows.get(index).map_or(Variance::Both, |(_, row)| Variance::of(row.flags));
                (0..count as usize).map(|index| passing.through(declared(index))).collect()
            }
            Element::Instance { count, .. } => vec![Variance::Both; count as usize],
            Element::Vector | Element::Array => vec![passing],
            Element::ByRef | Element::Pointer => vec![Variance::Both],
            Element::FnPointer => {
                vec![Variance::Both; reader.method_header().within(assembly)?.param_count as usize + 1]
            }
            _ => Vec::new(),
        };
        for passing in parts {
            if !self.is_variance_safe(reader, passing, depth + 1)? {
                return Ok(false);
            }
        }
        if element == Element::Array {
            reader.array_shape().within(assembly)?;
        }
        Ok(true)
    }
}
