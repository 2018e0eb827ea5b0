//! Serves an adapter's requests, in the program's process.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use claret_corelib::debugger::IS_ATTACHED;
use claret_vm::{Thread, runtime};
use emmy_dap_types::events::Event;
use emmy_dap_types::requests::{Command, SetBreakpointsArguments, SetExceptionBreakpointsArguments};
use emmy_dap_types::responses::{
    ContinueResponse, ResponseBody, SetBreakpointsResponse, SetExceptionBreakpointsResponse,
    SetFunctionBreakpointsResponse, ThreadsResponse,
};
use emmy_dap_types::types::{self as dap, FunctionBreakpoint, StoppedEventReason};

use crate::breakpoints::{self, ExceptionFilter, Target, Wanted};
use crate::client::{self, CONNECTION};
use crate::messages::Request;
use crate::observer::Debugger;
use crate::options::Options;
use crate::state::{self, CHANGED, STATE, State};
use crate::stepping::{Kind, Step};
use crate::stops::{self, Reason};
use crate::{Answer, values};

/// Returns when the adapter has gone, and leaves the program running as if there had been none.
pub fn serve(cx: &Thread, mut stream: &UnixStream) -> io::Result<()> {
    static FIRST: Once = Once::new();
    if std::mem::replace(&mut STATE.lock().is_attached, true) {
        return stream.write_all(b"it has a debugger already\n");
    }
    FIRST.call_once(|| {
        claret_vm::observe(Box::new(Debugger));
        claret_corelib::on_assembly_load(|assembly| {
            if IS_ATTACHED.load(Relaxed) {
                Thread::try_with_current(|cx| breakpoints::add_assembly(cx, assembly));
            }
        });
    });
    let outcome = serve_requests(cx, stream);
    IS_ATTACHED.store(false, Relaxed);
    cx.blocking(|| *CONNECTION.lock() = None);
    state::update(cx, |state| {
        let (stop, armed) = (state.stop.take(), std::mem::take(&mut state.armed));
        *state = State { is_configured: true, is_stopping: state.is_stopping, stop, armed, ..State::default() };
    });
    stops::resume(cx);
    outcome
}

fn serve_requests(cx: &Thread, mut stream: &UnixStream) -> io::Result<()> {
    let output = stream.try_clone()?;
    cx.blocking(|| {
        // An empty line accepts the adapter.
        stream.write_all(b"\n").map(|()| *CONNECTION.lock() = Some(output))
    })?;
    let mut lines = BufReader::new(stream).lines();
    while let Some(line) = cx.blocking(|| lines.next()) {
        let request: Request = serde_json::from_str(&line?)?;
        let command = request.command();
        let pauses = if let Ok(Command::Pause(arguments)) = &command { Some(arguments.thread_id as u32) } else { None };
        let answer = command.and_then(|command| answer(cx, command));
        let (begins, resumes) = match answer {
            Ok(ResponseBody::Launch | ResponseBody::Attach) => (true, false),
            Ok(ResponseBody::Continue(_) | ResponseBody::Next | ResponseBody::StepIn | ResponseBody::StepOut) => {
                (false, true)
            }
            _ => (false, false),
        };
        // The answer must come before the events that the request leads to.
        client::send(cx, &request.response(answer));
        if begins {
            client::tell(cx, Event::Initialized);
        } else if resumes {
            stops::resume(cx);
        } else if let Some(thread) = pauses {
            let pause = move |cx: &Thread| {
                stops::stop(cx, Reason { thread, ..Reason::new(cx, StoppedEventReason::Pause) }, |state| {
                    state.stop.is_none()
                });
            };
            stops::spawn(pause).map_err(io::Error::other)?;
        }
    }
    Ok(())
}

/// For the main thread of a program that is to be debugged from its start.
pub fn wait_until_configured(cx: &Thread) {
    cx.blocking(|| CHANGED.wait_while(&mut STATE.lock(), |state| !state.is_configured));
    // The program's own was opened before this thread could tell anyone, and perhaps after the editor had attached.
    add_loaded_assemblies(cx);
    if state::options().stop_at_entry {
        let limit = state::update(cx, |state| begin_step(state, Kind::Entry, cx.managed_id(), &[]));
        cx.context.step_limit.store(limit, Relaxed);
    }
}

fn answer(cx: &Thread, command: Command) -> Answer<ResponseBody> {
    Ok(match command {
        Command::Launch(arguments) => begin(cx, &arguments.additional_data).map(|()| ResponseBody::Launch)?,
        Command::Attach(arguments) => begin(cx, &arguments.additional_data).map(|()| ResponseBody::Attach)?,
        Command::ConfigurationDone => {
            state::update(cx, |state| state.is_configured = true);
            ResponseBody::ConfigurationDone
        }
        Command::SetBreakpoints(arguments) => ResponseBody::SetBreakpoints(set_breakpoints(cx, arguments)?),
        Command::SetFunctionBreakpoints(arguments) => {
            let wanted = |FunctionBreakpoint { name, condition, hit_condition }| Wanted {
                target: Target::Function(name),
                condition: given(condition),
                hit_condition: given(hit_condition),
                message: None,
            };
            let all = arguments.breakpoints.into_iter().map(wanted).collect();
            let breakpoints = breakpoints::set(cx, all, |target| matches!(target, Target::Function(_)));
            ResponseBody::SetFunctionBreakpoints(SetFunctionBreakpointsResponse { breakpoints })
        }
        Command::SetExceptionBreakpoints(arguments) => {
            STATE.lock().exception_filters = exception_filters(arguments);
            ResponseBody::SetExceptionBreakpoints(SetExceptionBreakpointsResponse { breakpoints: None })
        }
        Command::Threads => ResponseBody::Threads(threads(cx)),
        Command::Pause(_) => ResponseBody::Pause,
        Command::Continue(_) => {
            state::update(cx, |state| state.is_stepping = false);
            ResponseBody::Continue(ContinueResponse { all_threads_continued: Some(true) })
        }
        Command::Next(arguments) => step(cx, Kind::Over, arguments.thread_id).map(|()| ResponseBody::Next)?,
        Command::StepIn(arguments) => step(cx, Kind::In, arguments.thread_id).map(|()| ResponseBody::StepIn)?,
        Command::StepOut(arguments) => step(cx, Kind::Out, arguments.thread_id).map(|()| ResponseBody::StepOut)?,
        Command::StackTrace(arguments) => ResponseBody::StackTrace(values::stack_trace(&arguments)?),
        Command::Scopes(arguments) => ResponseBody::Scopes(values::scopes(cx, arguments.frame_id)?),
        Command::Variables(arguments) => ResponseBody::Variables(values::variables(cx, &arguments)?),
        Command::Evaluate(it) => ResponseBody::Evaluate(values::evaluate(cx, it.frame_id, it.expression)?),
        Command::SetVariable(arguments) => ResponseBody::SetVariable(values::set_variable(cx, arguments)?),
        Command::SetExpression(it) => {
            ResponseBody::SetExpression(values::set_expression(cx, it.frame_id, &it.expression, &it.value)?)
        }
        Command::ExceptionInfo(_) => ResponseBody::ExceptionInfo(values::exception_info(cx)?),
        Command::Source(_) => {
            return Err("The file is not on this machine. \"sourceFileMap\" can say where it is.".into());
        }
        _ => return Err("Claret's debugger does not support this request.".into()),
    })
}

fn begin(cx: &Thread, arguments: &Option<serde_json::Value>) -> Answer<()> {
    STATE.lock().options = Arc::new(Options::read(arguments)?);
    IS_ATTACHED.store(true, Relaxed);
    add_loaded_assemblies(cx);
    Ok(())
}

fn add_loaded_assemblies(cx: &Thread) {
    let all =
        Vec::from_iter(runtime().loader.assemblies().into_iter().map(|it| (it, claret_vm::Hold::new(it.lifetime()))));
    all.iter().for_each(|&(assembly, _)| breakpoints::add_assembly(cx, assembly));
}

/// Some editors send an empty text for none.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn set_breakpoints(cx: &Thread, arguments: SetBreakpointsArguments) -> Answer<SetBreakpointsResponse> {
    let file = PathBuf::from(arguments.source.path.ok_or("The source has no path.")?);
    let wanted = |each: dap::SourceBreakpoint| Wanted {
        target: Target::Line(file.clone(), each.line as u32, each.column.map(|column| column as u32)),
        condition: given(each.condition),
        hit_condition: given(each.hit_condition),
        message: given(each.log_message),
    };
    let all = arguments.breakpoints.unwrap_or_default().into_iter().map(wanted).collect();
    let breakpoints = breakpoints::set(cx, all, |target| matches!(target, Target::Line(own, ..) if *own == file));
    Ok(SetBreakpointsResponse { breakpoints })
}

fn exception_filters(arguments: SetExceptionBreakpointsArguments) -> Vec<ExceptionFilter> {
    let plain = arguments.filters.into_iter().map(|name| (name, None));
    let conditional = arguments.filter_options.into_iter().flatten().map(|each| (each.filter_id, each.condition));
    plain
        .chain(conditional)
        .map(|(name, condition)| ExceptionFilter { name, condition: condition.unwrap_or_default() })
        .collect()
}

fn threads(cx: &Thread) -> ThreadsResponse {
    let describe =
        |id: u32, name: String| dap::Thread { id: id.into(), name: if id == 1 { "Main Thread".into() } else { name } };
    let threads = match stops::current() {
        Ok(stop) => stop.stacks.threads.iter().map(|each| describe(each.id, each.name.clone())).collect(),
        Err(_) => cx.observe_world(|world| {
            world.threads().map(|it| describe(it.managed_id(), claret_inspect::thread_name(&it))).collect()
        }),
    };
    ThreadsResponse { threads }
}

/// Gives the thread's step limit.
fn begin_step(state: &mut State, kind: Kind, thread: u32, frames: &[claret_vm::StackFrame]) -> usize {
    let (step, limit) = Step::new(state, kind, thread, frames);
    (state.step, state.is_stepping) = (Some(step), true);
    limit
}

fn step(cx: &Thread, kind: Kind, thread: i64) -> Answer<()> {
    let stop = stops::current()?;
    let id = stop.stacks.of(thread as u32).ok_or("There is no such thread.")?.id;
    let limit = state::update(cx, |state| begin_step(state, kind, id, &stop.stacks.live(id)));
    cx.observe_world(|world| {
        world.threads().filter(|each| each.managed_id() == id).for_each(|it| it.set_step_limit(limit))
    });
    Ok(())
}
