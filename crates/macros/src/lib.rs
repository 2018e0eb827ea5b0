//! Attributes that declare CoreLib's native calls. Each registers the function that it marks,
//! under one name or several, in `claret-corelib`'s table.

use proc_macro::{TokenStream, TokenTree};

/// A P/Invoke to the library `QCall`, by its entry point: `#[qcall("Buffer_MemMove")]`.
#[proc_macro_attribute]
pub fn qcall(names: TokenStream, function: TokenStream) -> TokenStream {
    register(names, function, "native")
}

/// An internal call, by class and name: `#[fcall("GC::GetMaxGeneration")]`.
#[proc_macro_attribute]
pub fn fcall(names: TokenStream, function: TokenStream) -> TokenStream {
    register(names, function, "native")
}

/// Either kind, as an `extern "C"` function that compiled code calls directly.
/// It must not throw, allocate or block, and must return small integers as `i32`.
#[proc_macro_attribute]
pub fn leaf(names: TokenStream, function: TokenStream) -> TokenStream {
    register(names, function, "leaf")
}

fn register(names: TokenStream, mut function: TokenStream, kind: &str) -> TokenStream {
    let mut tokens = function.clone().into_iter();
    tokens.find(|token| matches!(token, TokenTree::Ident(word) if word.to_string() == "fn"));
    let name = tokens.next().expect("the attribute is for functions");
    let registration = format!("claret_corelib::natives::register!({kind}, {name}, {names});");
    function.extend(registration.parse::<TokenStream>().expect("it is valid Rust"));
    function
}
