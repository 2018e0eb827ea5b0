//! The assemblies that a name mentions, on which a record that holds it depends.

use claret_types::{Assembly, Member, Method, Type, TypeKind};

fn add_type(ty: Type, found: &mut Vec<Assembly>) {
    if let Some(element) = ty.element() {
        add_type(element, found);
    } else if matches!(ty.kind(), TypeKind::Instance) {
        add_type(ty.definition(), found);
        for &argument in ty.arguments() {
            add_type(argument, found);
        }
    } else if !found.contains(&ty.assembly().saved_as()) {
        found.push(ty.assembly().saved_as());
    }
}

pub fn add_member(member: Member, found: &mut Vec<Assembly>) {
    match member {
        Member::Type(ty) => add_type(ty, found),
        Member::Field(field) => add_type(field.owner(), found),
        Member::Method(method) => {
            add_type(method.owner(), found);
            for &argument in method.arguments().iter().chain(claret_stubs::stub_arguments(method)) {
                add_type(argument, found);
            }
        }
    }
}

pub fn assemblies_of(method: Method) -> Vec<Assembly> {
    let mut found = Vec::new();
    add_member(Member::Method(method), &mut found);
    found
}
