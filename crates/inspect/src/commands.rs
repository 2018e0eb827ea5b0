//! The table of commands.

mod code;
mod disassembly;
mod heap;
mod loader;
mod objects;
mod roots;
mod threads;
mod types;
mod waiting;

use crate::session::Target;
use crate::{Answer, Refusal, Report};

pub struct Command {
    /// Then its other names.
    pub names: &'static [&'static str],
    /// Each option is in brackets, with the name of its value if it takes one. So is an operand that may be left out.
    usage: &'static str,
    about: &'static str,
    pub run: fn(&mut Target, &Arguments) -> Answer,
}

macro_rules! commands {
    ($($($name:literal)|+, $usage:literal, $run:path, $about:literal;)*) => {
        pub const COMMANDS: &[Command] = &[$(Command { names: &[$($name),+], usage: $usage, about: $about, run: $run }),*];
    };
}

commands! {
    "name2ee", "MODULE!NAME [NAME]", types::name2ee, "The type or the methods of a name, in each domain";
    "dumpmt", "[-md] TYPE", types::dumpmt, "A method table; with -md, its methods and their code";
    "dumpclass", "TYPE", types::dumpclass, "A type's fields, with the values of the static ones";
    "dumpmd", "METHOD", code::dumpmd, "A method, its tier and its code's address";
    "ip2md", "ADDRESS", code::ip2md, "The method whose code or entry holds an address";
    "dumpil", "METHOD", code::dumpil, "A method's IL";
    "u" | "clru", "METHOD", disassembly::unassemble, "The machine code of a method, or that around an address";
    "dumpobj" | "do", "ADDRESS", objects::dumpobj, "An object's fields";
    "dumpvc", "TYPE ADDRESS", objects::dumpvc, "A struct within an object";
    "dumparray" | "da", "[-start N] [-length N] [-details] ADDRESS", objects::dumparray, "An array's elements";
    "printexception" | "pe", "[-nested] [ADDRESS]", objects::printexception, "An exception and its stack trace";
    "dumpheap", "[-stat] [-short] [-type TEXT] [-mt TYPE] [-min BYTES] [-count N]", heap::dumpheap,
        "The heap's objects, and totals by type";
    "gcroot", "ADDRESS", roots::gcroot, "The shortest path to an object from each kind of root";
    "eeheap", "[-gc] [-loader]", heap::eeheap, "The memory that the collector and the compiler use";
    "syncblk", "[-all]", heap::syncblk, "The locks that are held or waited for";
    "dumpmodule", "[-mt] MODULE", loader::dumpmodule, "A module; with -mt, its loaded types";
    "dumpassembly", "MODULE", loader::dumpassembly, "An assembly";
    "dumpdomain", "[ID]", loader::dumpdomain, "The domains and their assemblies";
    "threads" | "clrthreads", "", threads::threads, "The managed threads";
    "setthread", "ID", threads::setthread, "Makes a thread the current one";
    "clrstack", "[-all] [-a]", threads::clrstack,
        "The current thread's managed frames, or every thread's; with -a, their arguments and locals";
    "dumpasync", "[-type TEXT]", waiting::dumpasync,
        "The async methods that are waiting, each followed by those that wait for it";
    "threadpool", "", threads::threadpool, "The thread pool's workers";
    "dumpic", "METHOD", code::dumpic, "The inline cache of each call and cast, with its counts";
    "dumpir", "METHOD", code::dumpir, "The optimized IR that a method's profile gives now";
    "dumptrace", "METHOD", code::dumptrace, "A method's trace trees, with their guards and exit counts";
    "why", "METHOD", code::why, "A method's changes of tier, deoptimizations and declined inlinings";
    "help" | "soshelp", "[COMMAND]", help, "This list, or one command's usage";
}

pub fn find(word: &str) -> Result<&'static Command, Refusal> {
    let name = word.trim_start_matches('!').to_lowercase();
    let found = COMMANDS.iter().find(|command| command.names.contains(&name.as_str()));
    found.ok_or_else(|| format!("There is no command '{word}'. `help` lists them.").into())
}

fn help(_: &mut Target, arguments: &Arguments) -> Answer {
    let wanted = arguments.operands.first().map(|name| find(name)).transpose()?;
    let commands = wanted.map_or(COMMANDS, std::slice::from_ref);
    let mut report = Report::new();
    let row =
        |command: &Command| [format!("{} {}", command.names.join("|"), command.usage).into(), command.about.into()];
    report.table("Commands", &["Usage", "Shows"], commands.iter().map(row));
    report.line("A TYPE or a METHOD is an address or Module!Name. `continue` goes on, and `quit` ends the session.");
    Ok(report)
}

pub struct Arguments<'a> {
    options: Vec<(String, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    pub fn parse(command: &Command, mut words: impl Iterator<Item = &'a str>) -> Result<Arguments<'a>, Refusal> {
        let misused = || Refusal(format!("Usage: {} {}", command.names[0], command.usage));
        let mut this = Arguments { options: Vec::new(), operands: Vec::new() };
        while let Some(word) = words.next() {
            let option = word.to_lowercase();
            if !word.starts_with('-') {
                this.operands.push(word);
            } else if command.usage.contains(&format!("[{option}]")) {
                this.options.push((option, ""));
            } else if command.usage.contains(&format!("[{option} ")) {
                this.options.push((option, words.next().ok_or_else(misused)?));
            } else {
                return Err(misused());
            }
        }
        let parts = || command.usage.split_whitespace();
        let required = parts().filter(|part| !part.contains(['[', ']'])).count();
        let optional = parts().filter(|part| part.starts_with('[') && !part.starts_with("[-")).count();
        if (required..=required + optional).contains(&this.operands.len()) { Ok(this) } else { Err(misused()) }
    }

    pub fn value(&self, option: &str) -> Option<&'a str> {
        self.options.iter().rfind(|given| given.0 == option).map(|given| given.1)
    }

    pub fn has(&self, option: &str) -> bool {
        self.value(option).is_some()
    }

    pub fn number(&self, option: &str) -> Result<Option<usize>, Refusal> {
        self.value(option).map(number).transpose()
    }
}

/// Decimal, or hexadecimal after `0x`.
fn number(word: &str) -> Result<usize, Refusal> {
    let parsed = word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| usize::from_str_radix(digits, 16));
    parsed.map_err(|_| format!("'{word}' is not a number.").into())
}

/// A part for each of the things that a name stands for.
fn each<T>(list: &'static str, things: Vec<T>, mut describe: impl FnMut(T) -> Answer) -> Answer {
    let mut report = Report::new();
    for thing in things {
        report.part(list, describe(thing)?);
    }
    Ok(report)
}
