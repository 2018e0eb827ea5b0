//! The user's side of a session: a list of commands, or a prompt with history and completion.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;

use claret_engine::Tiers;
use claret_vm::{Obj, Observer, Thread};
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};
use serde_json::{Value, json};

use crate::commands::COMMANDS;
use crate::session::Session;

/// What to do at a stop.
pub struct Script {
    /// Without any, there is a prompt.
    pub commands: Vec<String>,
    pub json: bool,
    pub history: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Ending {
    Continue,
    /// One of the listed commands had no answer.
    Failed,
    Quit,
}

type Ask<'a> = RefCell<&'a mut dyn FnMut(&Value) -> io::Result<Value>>;

struct Completion<'a, 'b>(&'a Ask<'b>);

impl Completer for Completion<'_, '_> {
    type Candidate = String;

    fn complete(&self, line: &str, end: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<String>)> {
        let Some((_, word)) = line[..end].trim_start().rsplit_once(' ') else {
            let word = line[..end].trim_start().trim_start_matches('!');
            let names = COMMANDS.iter().map(|command| command.names[0]).chain(["continue", "quit"]);
            let matching = names.filter(|name| name.starts_with(&word.to_lowercase()));
            return Ok((end - word.len(), matching.map(|name| format!("{name} ")).collect()));
        };
        let names = self.0.borrow_mut()(&json!({"complete": word}))?;
        let names = names["names"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Ok((end - word.len(), names.map(String::from).collect()))
    }
}

impl rustyline::Helper for Completion<'_, '_> {}
impl rustyline::highlight::Highlighter for Completion<'_, '_> {}
impl rustyline::validate::Validator for Completion<'_, '_> {}
impl rustyline::hint::Hinter for Completion<'_, '_> {
    type Hint = String;
}

fn ending(line: &str) -> Option<Ending> {
    match line.trim().to_lowercase().as_str() {
        "continue" | "c" | "g" => Some(Ending::Continue),
        "quit" | "q" | "exit" => Some(Ending::Quit),
        _ => None,
    }
}

impl Script {
    pub(crate) fn run(&self, ask: &mut dyn FnMut(&Value) -> io::Result<Value>) -> io::Result<Ending> {
        let ask: Ask = RefCell::new(ask);
        if self.commands.is_empty() {
            return self.prompt(&ask).map_err(|error| match error {
                ReadlineError::Io(error) => error,
                error => io::Error::other(error),
            });
        }
        let mut outcome = Ending::Continue;
        for line in &self.commands {
            match ending(line) {
                Some(ending) => return Ok(ending),
                None if !self.execute(&ask, line)? => outcome = Ending::Failed,
                None => {}
            }
        }
        Ok(outcome)
    }

    /// Returns whether the command had an answer.
    fn execute(&self, ask: &Ask, line: &str) -> io::Result<bool> {
        let mut response = ask.borrow_mut()(&json!({"command": line, "json": self.json}))?;
        let error = response["error"].as_str().map(String::from);
        if self.json {
            response["command"] = line.into();
            writeln!(io::stdout(), "{response}")?;
        } else if let Some(error) = &error {
            writeln!(io::stderr(), "{error}")?;
        } else {
            write!(io::stdout(), "{}", response["output"].as_str().unwrap_or_default())?;
        }
        io::stdout().flush().map(|()| error.is_none())
    }

    fn prompt(&self, ask: &Ask) -> rustyline::Result<Ending> {
        let config = Config::builder().completion_type(CompletionType::List).auto_add_history(true).build();
        let mut editor = Editor::<Completion, DefaultHistory>::with_config(config)?;
        editor.set_helper(Some(Completion(ask)));
        // A session works without its history.
        let _ = self.history.as_ref().map(|path| editor.load_history(path));
        let ending = loop {
            match editor.readline(if self.json { "" } else { "> " }) {
                Ok(line) if let Some(ending) = ending(&line) => break ending,
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => _ = self.execute(ask, &line)?,
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => break Ending::Continue,
                Err(error) => return Err(error),
            }
        };
        if let Some(path) = &self.history {
            let _ = path.parent().map(std::fs::create_dir_all);
            let _ = editor.append_history(path);
        }
        Ok(ending)
    }
}

struct Stops {
    tiers: &'static Tiers,
    script: Script,
}

/// Runs the script in this process at each `Debugger.Break()` and at an unhandled exception.
pub fn stop_at_breaks(tiers: &'static Tiers, script: Script) {
    claret_vm::observe(Box::new(Stops { tiers, script }));
}

impl Observer for Stops {
    fn broke(&self, cx: &Thread, exception: Option<Obj>) {
        let mut session = Session::new(self.tiers, cx.managed_id(), exception);
        let ending = cx.observe_world(|world| {
            if self.script.commands.is_empty() {
                let cause =
                    exception.map_or("Debugger.Break()".into(), |exception| format!("an unhandled {}", exception.ty()));
                writeln!(io::stderr(), "Stopped at {cause} on thread {}. Type `help` or `continue`.", cx.managed_id())?;
            }
            self.script.run(&mut |request| Ok(session.respond(world, request)))
        });
        // Whatever else happens to the session, the program goes on.
        if ending.is_ok_and(|ending| ending == Ending::Quit) {
            std::process::exit(0);
        }
    }
}
