//! The process that an editor starts. It outlives the program, so that it can report how that ended.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Command as Program;
use std::sync::Arc;

use emmy_dap_types::events::Event;
use emmy_dap_types::requests::{Command, InitializeArguments};
use emmy_dap_types::responses::ResponseBody;
use emmy_dap_types::types::{Capabilities, ExceptionBreakpointsFilter, OutputEventCategory};
use parking_lot::Mutex;
use serde_json::Value;

use crate::Answer;
use crate::breakpoints::{ALL_EXCEPTIONS, USER_UNHANDLED};
use crate::messages::{self, Request};
use crate::options::Options;
use crate::process::Launched;

/// Standard output, with the count of the messages that have gone there.
#[derive(Clone, Default)]
pub struct Editor(Arc<Mutex<i64>>);

impl Editor {
    /// If the editor has gone, the end of its requests will say so.
    pub fn send(&self, mut message: Value) {
        let mut count = self.0.lock();
        *count += 1;
        message["seq"] = (*count).into();
        let (text, mut out) = (message.to_string(), io::stdout());
        let _ = write!(out, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| out.flush());
    }

    pub fn tell(&self, event: Event) {
        self.send(messages::event(event));
    }

    pub fn print(&self, category: OutputEventCategory, output: String) {
        self.tell(messages::output(category, output));
    }
}

struct Adapter {
    editor: Editor,
    runtime: fn() -> Program,
    /// The program's process, and whether this one has started it.
    process: Option<(u32, bool)>,
    connection: Option<UnixStream>,
}

/// Serves one session on standard input and output. `runtime` gives the command that runs a program.
pub fn adapt(runtime: fn() -> Program) -> io::Result<()> {
    let mut adapter = Adapter { editor: Editor::default(), runtime, process: None, connection: None };
    let outcome = adapter.serve();
    adapter.leave(None);
    outcome
}

impl Adapter {
    fn serve(&mut self) -> io::Result<()> {
        while let Some(request) = Request::read(&mut io::stdin().lock())? {
            let Some(answer) = self.answer(&request).transpose() else { continue };
            let is_last = matches!(answer, Ok(ResponseBody::Disconnect));
            self.editor.send(request.response(answer));
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// `None` if the program's process will answer.
    fn answer(&mut self, request: &Request) -> Answer<Option<ResponseBody>> {
        match &request.command()? {
            Command::Initialize(arguments) => capabilities(arguments).map(|it| Some(ResponseBody::Initialize(it))),
            Command::Launch(_) | Command::Attach(_) if self.process.is_some() => {
                Err("There is a program already.".into())
            }
            Command::Launch(arguments) => {
                self.launch(request, &arguments.additional_data, arguments.no_debug == Some(true))
            }
            Command::Attach(arguments) => self.attach(&arguments.additional_data).and_then(|()| self.forward(request)),
            Command::Terminate(_) => {
                // A program that is stopped could not handle the signal.
                self.hang_up();
                self.process.inspect(|&(id, _)| claret_sys::process::terminate(id, false));
                Ok(Some(ResponseBody::Terminate))
            }
            Command::Disconnect(arguments) => {
                self.leave(arguments.terminate_debuggee);
                Ok(Some(ResponseBody::Disconnect))
            }
            _ => self.forward(request),
        }
    }

    fn forward(&self, request: &Request) -> Answer<Option<ResponseBody>> {
        let mut connection = self.connection.as_ref().ok_or("No program is being debugged.")?;
        let line = serde_json::to_string(request).map_err(|error| error.to_string())? + "\n";
        connection.write_all(line.as_bytes()).map(|()| None).map_err(|_| "The program has ended.".into())
    }

    fn launch(
        &mut self,
        request: &Request,
        arguments: &Option<serde_json::Value>,
        only_runs: bool,
    ) -> Answer<Option<ResponseBody>> {
        let launched = Launched::start((self.runtime)(), &Options::read(arguments)?, only_runs, &self.editor)?;
        self.process = Some((launched.id, true));
        if only_runs {
            return Ok(Some(ResponseBody::Launch));
        }
        self.relay(launched.connect()?, false)?;
        self.forward(request)
    }

    fn attach(&mut self, arguments: &Option<serde_json::Value>) -> Answer<()> {
        let id = Options::read(arguments)?.process_id().ok_or("The configuration needs a \"processId\".")?;
        self.relay(claret_inspect::connect(id)?, true)?;
        self.process = Some((id, false));
        Ok(())
    }

    /// Passes the program's messages on from now on. With `reports_end`, their end is that of the session.
    fn relay(&mut self, mut connection: UnixStream, reports_end: bool) -> Answer<()> {
        let mut open = || {
            connection.write_all(claret_inspect::DEBUG_REQUEST.as_bytes())?;
            let mut lines = BufReader::new(connection.try_clone()?).lines();
            let refusal = lines.next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))?;
            if refusal.is_empty() { Ok(lines) } else { Err(io::Error::other(refusal)) }
        };
        let (lines, editor) =
            (open().map_err(|error| format!("The program cannot be debugged: {error}."))?, self.editor.clone());
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                match serde_json::from_str(&line) {
                    Ok(message) => editor.send(message),
                    Err(error) => editor
                        .print(OutputEventCategory::Console, format!("The program's message is unreadable: {error}\n")),
                }
            }
            if reports_end {
                editor.tell(Event::Terminated(None));
            }
        });
        self.connection = Some(connection);
        Ok(())
    }

    /// The program then runs on without a debugger.
    fn hang_up(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = connection.shutdown(std::net::Shutdown::Both);
        }
    }

    /// Unless the editor says, a program is ended if it was launched.
    fn leave(&mut self, ends_program: Option<bool>) {
        if let Some((id, is_launched)) = self.process.take()
            && ends_program.unwrap_or(is_launched)
        {
            claret_sys::process::terminate(id, true);
        }
        self.hang_up();
    }
}

fn capabilities(editor: &InitializeArguments) -> Answer<Capabilities> {
    if editor.lines_start_at1 == Some(false) || editor.columns_start_at1 == Some(false) {
        return Err("Claret's debugger numbers lines and columns from 1.".into());
    }
    let filter = |filter: &str, label: &str, is_default| ExceptionBreakpointsFilter {
        filter: filter.into(),
        label: label.into(),
        default: Some(is_default),
        supports_condition: Some(true),
        condition_description: Some("Full names of classes, separated by commas. After a '!', all but those.".into()),
        ..Default::default()
    };
    Ok(Capabilities {
        supports_configuration_done_request: Some(true),
        supports_function_breakpoints: Some(true),
        supports_conditional_breakpoints: Some(true),
        supports_hit_conditional_breakpoints: Some(true),
        supports_log_points: Some(true),
        supports_evaluate_for_hovers: Some(true),
        supports_set_variable: Some(true),
        supports_set_expression: Some(true),
        supports_exception_info_request: Some(true),
        supports_exception_filter_options: Some(true),
        supports_delayed_stack_trace_loading: Some(true),
        supports_terminate_request: Some(true),
        support_terminate_debuggee: Some(true),
        exception_breakpoint_filters: Some(vec![
            filter(ALL_EXCEPTIONS, "All Exceptions", false),
            filter(USER_UNHANDLED, "User-Unhandled Exceptions", false),
        ]),
        ..Default::default()
    })
}
