//! Rust closures that managed code calls as delegates.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use claret_corelib::hosted::{self, exception};
use claret_types::known;
use claret_types::{Signature, Type};
use claret_vm::{Interpreted, Obj, Outcome, Registers, Thread, Throws};

use super::values::sealed::ToManaged;
use super::values::{Reference, to_references};
use super::{Output, Parameter, Received};

/// An error becomes a `System.Exception` with its text as the message.
pub type ClosureResult<R> = Result<R, Box<dyn std::error::Error + Send + Sync>>;

/// A Rust function that can be passed for any delegate which takes the tuple `P` and returns `R`.
///
/// Any managed thread may call it. It may block, and may call managed code, but cannot be aborted. A panic in it
/// becomes an `InvalidOperationException`. It is dropped, by whichever thread collects garbage, once its delegates
/// and this handle have all gone.
pub struct Closure<P, R>(Arc<dyn Fn(P) -> ClosureResult<R> + Send + Sync>);

impl<P: Received, R: Parameter + Output> Closure<P, R> {
    /// Wraps a function, which takes its arguments as one tuple.
    pub fn new(function: impl Fn(P) -> ClosureResult<R> + Send + Sync + 'static) -> Closure<P, R> {
        Closure(Arc::new(function))
    }
}

impl<P, R> Clone for Closure<P, R> {
    fn clone(&self) -> Self {
        Closure(self.0.clone())
    }
}

fn fits<P: Received, R: Parameter>(ty: Type) -> bool {
    let invoke = ty.is_delegate().then(|| ty.methods_named("Invoke").ok()?.first()?.signature().ok()).flatten();
    invoke.is_some_and(|signature| P::fit(&signature.params) && R::fits(signature.ret))
}

to_references! {
    [P: Received + 'static, R: Parameter + Output + 'static] &Closure<P, R> as &'a Closure<P, R>: fits::<P, R>,
        |closure, cx, ty| hosted::delegate(cx, ty, |signature| Box::new(Bound { closure: closure.clone(), signature }));
}

/// The code of one delegate.
struct Bound<P, R> {
    closure: Closure<P, R>,
    signature: &'static Signature,
}

impl<P: Received, R: Parameter> Bound<P, R> {
    fn call(&self, cx: &Thread, arguments: P) -> Throws<R::Raw> {
        match cx.blocking(|| {
            catch_unwind(AssertUnwindSafe(|| self.closure.0(arguments).map_err(|error| error.to_string())))
        }) {
            Ok(Ok(result)) => result.lower(cx, self.signature.ret),
            Ok(Err(message)) => Err(exception(&known::Exception, &message)),
            Err(panic) => {
                let text = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
                let message = format!("A Rust closure panicked: {}", text.unwrap_or("its reason is no text"));
                Err(exception(&known::InvalidOperationException, &message))
            }
        }
    }
}

impl<P: Received + 'static, R: Parameter + 'static> Interpreted for Bound<P, R> {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        // SAFETY: a delegate of this signature made the call, and the types fit it.
        let outcome = unsafe {
            cx.receive(self.signature, registers, |call| {
                let result = self.call(cx, P::lift(cx, call.arguments)?)?;
                (call.result as *mut R::Raw).write_unaligned(result);
                Ok(())
            })
        };
        outcome.map_or_else(Outcome::Throw, |()| Outcome::Return)
    }
}
