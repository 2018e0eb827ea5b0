//! The state machines of async methods, and which of them waits for which.

use claret_engine::watch::Source;
use claret_types::{Method, Type, known};
use claret_vm::{Frame, Obj, StackFrame};

use crate::memory::{Contents, Place};
use crate::{resumable, symbols};

/// How many tasks and wrappers may lie between two state machines.
const MOST_LINKS: usize = 16;

#[derive(Clone, Copy)]
pub struct Machine {
    fields: Contents,
}

impl Machine {
    /// That of a frame of its `MoveNext`.
    pub fn of_frame(frame: &StackFrame) -> Option<Machine> {
        let method = Some(frame.frame.method).filter(|method| method.name() == "MoveNext")?;
        Machine::at(Place::of_variable(frame, 0, method.this_type())?)
    }

    /// That of a task which is an async method's.
    pub fn of_task(task: Obj) -> Option<Machine> {
        Machine::at(is_box(task.ty()).then(|| Place::contents(task).named("StateMachine"))??)
    }

    fn at(place: Place) -> Option<Machine> {
        let fields = place.referent().map(Place::contents).or_else(|| place.target().unwrap_or(place).fields())?;
        fields.named("<>t__builder").map(|_| Machine { fields })
    }

    pub fn class(self) -> Type {
        self.fields.owner()
    }

    pub fn builder(self) -> Option<Place> {
        self.fields.named("<>t__builder")
    }

    /// `None` until it has first waited.
    pub fn task(self) -> Option<Obj> {
        let mut builder = self.builder()?.fields()?;
        // Those of `async void` and of iterators wrap another.
        while let Some(inner) = builder.named("_builder").and_then(Place::fields) {
            builder = inner;
        }
        builder.named("m_task")?.referent()
    }

    /// Negative unless it is at an `await`.
    pub fn state(self) -> Option<i64> {
        self.fields.named("<>1__state")?.bits()
    }

    fn move_next(self) -> Option<Method> {
        self.class().find_method("MoveNext", 0).ok()?
    }

    /// Where it is waiting, or else its start.
    pub fn frame(self) -> Option<Frame> {
        let method = self.move_next()?;
        let yields = || {
            let source = Source::of(method)?;
            let awaits = symbols::of_method(source)?.awaits(source.token).ok()??;
            Some(awaits.get(usize::try_from(self.state()?).ok()?)?.yields)
        };
        Some(Frame { method, il_offset: yields().unwrap_or(0), code_offset: 0 })
    }
}

/// Whether it is the class of an async method's task.
pub fn is_box(class: Type) -> bool {
    class.ancestors().is_ok_and(|all| all.iter().any(|class| class.is(&known::AsyncStateMachineBox)))
}

/// What a running call of an async method is known by, once it has waited: its task, or [its frame](resumable).
pub fn call_of(live: &StackFrame) -> Option<Obj> {
    Machine::of_frame(live).map_or_else(|| resumable::frame_of(live), Machine::task)
}

/// Where such a call is waiting.
pub fn place_of(call: Obj) -> Option<Frame> {
    Machine::of_task(call).map_or_else(|| resumable::place(call), Machine::frame)
}

/// The call that is waiting for this one.
pub fn awaiter(call: Obj) -> Option<Obj> {
    let field = |object, name| Place::contents(object).named(name)?.referent();
    let mut next = match resumable::is_frame(call.ty()) {
        true => field(call, "Next").or_else(|| field(field(call, "Task")?, "m_continuationObject"))?,
        false => field(call, "m_continuationObject")?,
    };
    for _ in 0..MOST_LINKS {
        if Machine::of_task(next).is_some() || resumable::is_frame(next.ty()) {
            return Some(next);
        }
        if next.ty().name() == "RuntimeAsyncTask`1" {
            next = field(next, "m_stateObject")?;
            continue;
        }
        // It is a list, a delegate, a wrapper of one, or a task such as that of `WhenAll`.
        let fields = Place::contents(next);
        next = match fields.named("_items").and_then(Place::referent) {
            Some(items) => (0..items.length()).find_map(|index| Place::element(items, index)?.referent())?,
            None => ["Next", "_target", "_continuation", "m_action", "m_continuationObject"]
                .into_iter()
                .find_map(|name| fields.named(name)?.referent())?,
        };
    }
    None
}

/// The name that the programmer gave a state machine's method, such as `Shop.Buy` for `Shop+<Buy>d__3`.
fn written_name(class: Type) -> Option<String> {
    let (name, _) = class.name().strip_prefix('<')?.rsplit_once(">d")?;
    Some(format!("{}.{}", class.enclosing()?.plain_name(), local_name(name)))
}

/// With its class, for a method or for the `MoveNext` of its state machine.
pub fn name_of(method: Method) -> String {
    let name = written_name(method.owner()).filter(|_| method.name() == "MoveNext");
    name.unwrap_or_else(|| format!("{}.{}", method.owner().plain_name(), local_name(method.name())))
}

/// `Tax` for the local function `<Buy>g__Tax|3_0`. Other names stay as they are.
fn local_name(method: &str) -> &str {
    method.rsplit_once(">g__").and_then(|(_, rest)| rest.split_once('|')).map_or(method, |(name, _)| name)
}
