//! The requests that are about a stopped program's frames and values.

use claret_vm::{Obj, Thread, Throws};
use emmy_dap_types::requests::{SetVariableArguments, StackTraceArguments, VariablesArguments};
use emmy_dap_types::responses::{
    EvaluateResponse, ExceptionInfoResponse, ScopesResponse, SetExpressionResponse, SetVariableResponse,
    StackTraceResponse, VariablesResponse,
};
use emmy_dap_types::types::{ExceptionDetails, Scope, ScopePresentationhint, Variable, VariablesArgumentsFilter};

use crate::agent::{self, Page, Row};
use crate::frames::Shown;
use crate::stops::{self, Stop};
use crate::{Answer, time_limit};

/// Editors take 0 for no frame.
const FIRST_FRAME: usize = 1;

fn count(number: Option<i64>) -> i32 {
    number.unwrap_or(0).clamp(0, i32::MAX.into()) as i32
}

pub fn stack_trace(arguments: &StackTraceArguments) -> Answer<StackTraceResponse> {
    let stop = stops::current()?;
    let thread = stop.stacks.of(arguments.thread_id as u32).ok_or("There is no such thread.")?;
    let most = Some(count(arguments.levels) as usize).filter(|&levels| levels > 0).unwrap_or(usize::MAX);
    let wanted = thread.frames.clone().skip(count(arguments.start_frame) as usize).take(most);
    let stack_frames = wanted.map(|index| stop.stacks.frames[index].describe((FIRST_FRAME + index) as i64)).collect();
    Ok(StackTraceResponse { stack_frames, total_frames: Some(thread.frames.len() as i64) })
}

/// The agent's view of a frame.
fn frame(cx: &Thread, stop: &Stop, id: Option<i64>) -> Throws<Obj> {
    let index = (count(id) as usize).wrapping_sub(FIRST_FRAME);
    let frame = match stop.stacks.frames.get(index) {
        Some(Shown::Live(frame)) => agent::live_frame(cx, frame)?,
        Some(Shown::Awaiting(frame, task)) => agent::awaiting_frame(cx, *frame, task.get())?,
        Some(Shown::Label) | None => agent::no_frame(cx)?,
    };
    if let Some((exception, _)) = &stop.reason.exception
        && stop.stacks.of(stop.reason.thread).is_some_and(|thread| thread.frames.contains(&index))
    {
        agent::add_exception(cx, frame, exception.get())?;
    }
    Ok(frame)
}

pub fn scopes(cx: &Thread, id: i64) -> Answer<ScopesResponse> {
    let [locals, statics] =
        stops::current()?.evaluate(cx, move |cx, stop| agent::scopes(cx, frame(cx, stop, Some(id))?))?;
    let scope =
        |name: &str, variables_reference| Scope { name: name.into(), variables_reference, ..Default::default() };
    let locals = Scope { presentation_hint: Some(ScopePresentationhint::Locals), ..scope("Locals", locals) };
    // Reading them runs their class's initializer.
    Ok(ScopesResponse { scopes: vec![locals, Scope { expensive: true, ..scope("Statics", statics) }] })
}

pub fn variables(cx: &Thread, arguments: &VariablesArguments) -> Answer<VariablesResponse> {
    let (stop, reference) = (stops::current()?, count(Some(arguments.variables_reference)));
    let page = Page {
        has_named: !matches!(arguments.filter, Some(VariablesArgumentsFilter::Indexed)),
        has_indexed: !matches!(arguments.filter, Some(VariablesArgumentsFilter::Named)),
        start: count(arguments.start),
        count: count(arguments.count),
    };
    let children = |runs_code| stop.evaluate(cx, move |cx, _| agent::children(cx, reference, page, runs_code));
    // One slow property must not hide the fields.
    let rows =
        children(true).or_else(|error| if error == time_limit::TOO_LONG { children(false) } else { Err(error) })?;
    let variable = |row: Row| Variable {
        name: row.name,
        value: row.value,
        type_field: row.ty,
        evaluate_name: row.expression,
        variables_reference: row.reference,
        indexed_variables: row.elements,
        ..Default::default()
    };
    Ok(VariablesResponse { variables: rows.into_iter().map(variable).collect() })
}

pub fn evaluate(cx: &Thread, id: Option<i64>, text: String) -> Answer<EvaluateResponse> {
    let row = stops::current()?.evaluate(cx, move |cx, stop| agent::evaluate(cx, frame(cx, stop, id)?, &text))?;
    let Row { value: result, ty: type_field, reference: variables_reference, elements: indexed_variables, .. } = row;
    Ok(EvaluateResponse { result, type_field, variables_reference, indexed_variables, ..Default::default() })
}

pub fn set_expression(cx: &Thread, id: Option<i64>, target: &str, value: &str) -> Answer<SetExpressionResponse> {
    let EvaluateResponse { result, type_field, variables_reference, .. } =
        evaluate(cx, id, format!("({target}) = ({value})"))?;
    Ok(SetExpressionResponse {
        value: result,
        type_field,
        variables_reference: Some(variables_reference),
        ..Default::default()
    })
}

pub fn set_variable(cx: &Thread, arguments: SetVariableArguments) -> Answer<SetVariableResponse> {
    let reference = count(Some(arguments.variables_reference));
    let row =
        stops::current()?.evaluate(cx, move |cx, _| agent::assign(cx, reference, &arguments.name, &arguments.value))?;
    Ok(SetVariableResponse {
        value: row.value,
        type_field: row.ty,
        variables_reference: Some(row.reference),
        ..Default::default()
    })
}

pub fn exception_info(cx: &Thread) -> Answer<ExceptionInfoResponse> {
    let stop = stops::current()?;
    let (exception, mode) = stop.reason.exception.as_ref().ok_or("The program has not stopped for an exception.")?;
    let class = exception.get().ty().to_string();
    let explain =
        |cx: &Thread, stop: &Stop| stop.reason.exception.as_ref().map(|it| agent::explain(cx, it.0.get())).transpose();
    let mut texts = stop.evaluate(cx, explain)?.into_iter().flatten();
    let (message, stack_trace) = (texts.next().flatten(), texts.next().flatten());
    let details = ExceptionDetails {
        message: message.clone(),
        full_type_name: Some(class.clone()),
        stack_trace,
        ..Default::default()
    };
    Ok(ExceptionInfoResponse {
        exception_id: class,
        description: message,
        break_mode: mode.clone(),
        details: Some(details),
    })
}
