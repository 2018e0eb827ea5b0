//! Reading JSON files, with errors that name the file and the member.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

use crate::HostError;

pub struct Document {
    path: PathBuf,
    root: Value,
}

impl Document {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Document>, HostError> {
        let text = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.map_err(|error| HostError::unreadable(path, error))?,
        };
        let text = text.trim_start_matches('\u{FEFF}');
        match parse_to_serde_value(text, &ParseOptions::default()) {
            Ok(Some(root @ Value::Object(_))) => Ok(Some(Document { path: path.to_owned(), root })),
            Ok(_) => Err(HostError::malformed(path, "the file does not hold a JSON object")),
            Err(error) => Err(HostError::malformed(path, format_args!("invalid JSON: {error}"))),
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { path: &self.path, name: "", value: &self.root }
    }
}

/// A member of a document. One that is absent reads as null, and null reads as empty.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub path: &'a Path,
    pub name: &'a str,
    pub value: &'a Value,
}

impl<'a> Node<'a> {
    pub fn must_be(self, what: &str) -> HostError {
        HostError::malformed(self.path, format_args!("{:?} must be {what}", self.name))
    }

    pub fn get(self, name: &'a str) -> Result<Node<'a>, HostError> {
        match self.value {
            Value::Object(_) | Value::Null => Ok(Node { name, value: &self.value[name], ..self }),
            _ => Err(self.must_be("an object")),
        }
    }

    pub fn members(self) -> Result<Vec<Node<'a>>, HostError> {
        match self.value {
            Value::Object(map) => Ok(map.iter().map(|(name, value)| Node { name, value, ..self }).collect()),
            Value::Null => Ok(Vec::new()),
            _ => Err(self.must_be("an object")),
        }
    }

    /// The items of an array. Any other value is its own only item.
    pub fn items(self) -> Vec<Node<'a>> {
        match self.value {
            Value::Array(items) => items.iter().map(|value| Node { value, ..self }).collect(),
            Value::Null => Vec::new(),
            _ => vec![self],
        }
    }

    pub fn text(self) -> Result<Option<&'a str>, HostError> {
        match self.value {
            Value::String(text) => Ok(Some(text)),
            Value::Null => Ok(None),
            _ => Err(self.must_be("a string")),
        }
    }
}
