//! Running one line of input against the stopped program.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use claret_engine::Tiers;
use claret_gc::Survey;
use claret_types::without_loading;
use claret_vm::{Obj, Stopped};
use serde_json::{Value, json};

use crate::commands::{self, Arguments};
use crate::{Answer, Refusal, names};

/// What lasts from one command to the next.
pub struct Session {
    pub tiers: &'static Tiers,
    /// The managed id of the current thread.
    pub thread: u32,
    /// The exception that the program has stopped for.
    pub exception: Option<Obj>,
}

/// What a command works on.
pub struct Target<'a> {
    pub session: &'a mut Session,
    pub world: &'a Stopped<'a>,
    survey: OnceCell<Survey<'a>>,
}

impl Target<'_> {
    pub fn heap(&self) -> &Survey<'_> {
        self.survey.get_or_init(|| self.world.survey())
    }
}

impl Session {
    /// The world must not be stopped yet.
    pub fn new(tiers: &'static Tiers, thread: u32, exception: Option<Obj>) -> Session {
        // Saved code can run before the facade that defines `Object` is bound, and no class can be read without that.
        let main = claret_corelib::entry_assembly().and_then(|assembly| assembly.entry_point().ok()?);
        main.into_iter().for_each(|main| _ = main.owner().ancestors());
        Session { tiers, thread, exception }
    }

    /// A request is `{"command", "json"}`, which gives `{"output"}` or `{"error"}`, or `{"complete"}`, which gives
    /// `{"names"}`.
    pub fn respond(&mut self, world: &Stopped, request: &Value) -> Value {
        if let Some(prefix) = request["complete"].as_str() {
            return json!({"names": names::completions(prefix)});
        }
        let line = request["command"].as_str().unwrap_or_default();
        let answer = catch_unwind(AssertUnwindSafe(|| without_loading(|| self.execute(world, line))));
        match answer.unwrap_or_else(|_| Err("The command failed because of a fault in Claret.".into())) {
            Ok(report) if request["json"] == true => json!({"output": report.json()}),
            Ok(report) => json!({"output": report.to_string()}),
            Err(Refusal(message)) => json!({"error": message}),
        }
    }

    fn execute(&mut self, world: &Stopped, line: &str) -> Answer {
        let mut words = line.split_whitespace();
        let command = commands::find(words.next().unwrap_or("help"))?;
        let arguments = Arguments::parse(command, words)?;
        (command.run)(&mut Target { session: self, world, survey: OnceCell::new() }, &arguments)
    }
}
