//! The protocol's messages as JSON.
//!
//! The library's own envelopes are not used, because they cannot answer a request that they have failed to parse.

use std::io::{self, BufRead, Read};

use emmy_dap_types::events::{Event, OutputEventBody};
use emmy_dap_types::requests::Command;
use emmy_dap_types::responses::ResponseBody;
use emmy_dap_types::types::OutputEventCategory;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Answer;

const LONGEST_HEADER: u64 = 4096;
const LONGEST_REQUEST: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Request {
    seq: i64,
    command: String,
    #[serde(default)]
    arguments: Value,
}

impl Request {
    /// `None` at the end of the input.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Request>> {
        let mut header = Vec::new();
        let mut limited = input.take(LONGEST_HEADER);
        while !header.ends_with(b"\r\n\r\n") && limited.read_until(b'\n', &mut header)? > 0 {}
        if header.is_empty() {
            return Ok(None);
        }
        let mut fields = [httparse::EMPTY_HEADER; 8];
        httparse::parse_headers(&header, &mut fields).map_err(io::Error::other)?;
        let length = fields.iter().find(|field| field.name.eq_ignore_ascii_case("Content-Length"));
        let length = length
            .and_then(|field| str::from_utf8(field.value).ok()?.parse().ok())
            .filter(|&length| length <= LONGEST_REQUEST);
        let length = length.ok_or_else(|| {
            io::Error::other(format!("a request needs a Content-Length of at most {LONGEST_REQUEST}"))
        })?;
        Ok(Some(serde_json::from_reader(input.take(length))?))
    }

    pub fn command(&self) -> Answer<Command> {
        // Editors differ in how they say that there are no arguments, and the library has a way for each command.
        let is_empty = self.arguments.as_object().is_none_or(|arguments| arguments.is_empty());
        let with =
            |arguments: &Value| serde_json::from_value(json!({ "command": self.command, "arguments": arguments }));
        let command = if is_empty { with(&Value::Null).or_else(|_| with(&json!({}))) } else { with(&self.arguments) };
        command.map_err(|error| format!("The request \"{}\" was not understood: {error}.", self.command))
    }

    pub fn response(&self, answer: Answer<ResponseBody>) -> Value {
        let mut response =
            json!({ "type": "response", "request_seq": self.seq, "command": self.command, "success": answer.is_ok() });
        match answer {
            Ok(body) => response["body"] = json!(body)["body"].take(),
            Err(message) => {
                response["body"] =
                    json!({ "error": { "id": 1, "format": "{text}", "variables": { "text": message } } });
                response["message"] = message.into();
            }
        }
        without_nulls(response)
    }
}

pub fn event(event: Event) -> Value {
    let mut message = without_nulls(json!(event));
    message["type"] = "event".into();
    message
}

pub fn output(category: OutputEventCategory, output: String) -> Event {
    Event::Output(OutputEventBody { category: Some(category), output, ..Default::default() })
}

/// The protocol leaves out what is absent.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(all) => {
            all.into_iter().filter(|(_, each)| !each.is_null()).map(|(key, each)| (key, without_nulls(each))).collect()
        }
        Value::Array(all) => all.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
