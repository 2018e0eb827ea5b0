//! Rust code keeps no reference in its own heap, where the collector would not see it.
//!
//! The type system cannot say that, but a debug build's symbols name every container that it has, with its elements.

use libtest_mimic::Trial;

const CONTAINERS: [&str; 5] = [
    "alloc::raw_vec::RawVec<",
    "hashbrown::raw::RawTable<",
    "alloc::boxed::Box<",
    "alloc::sync::Arc<",
    "alloc::rc::Rc<",
];
const REFERENCES: [&str; 3] = ["claret_vm::object::Obj", "claret_vm::call::Word", "claret_vm::exception::Thrown"];

fn containers(executable: &[u8]) -> impl Iterator<Item = &str> {
    let names = executable.split(|&byte| byte == 0).filter_map(|name| name.strip_prefix(b"drop_in_place<"));
    let names = names.filter_map(|name| str::from_utf8(name).ok());
    names.filter(|name| CONTAINERS.iter().any(|container| name.starts_with(container)))
}

pub fn trials() -> Vec<Trial> {
    let check = || {
        let executable = std::fs::read(env!("CARGO_BIN_EXE_claret"))?;
        assert!(containers(&executable).any(|name| name.contains("claret_vm::object::Root")), "there are no symbols");
        // A function that is boxed holds none of its arguments.
        let holds_reference = |name: &&str| !name.contains("dyn ") && REFERENCES.iter().any(|it| name.contains(it));
        assert_eq!(Vec::from_iter(containers(&executable).filter(holds_reference)), [""; 0], "these need `Root`s");
        Ok(())
    };
    vec![Trial::test("roots/no_container_holds_a_reference", check).with_ignored_flag(!cfg!(debug_assertions))]
}
