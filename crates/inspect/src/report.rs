//! A command's answer, which is printed as SOS would print it or as JSON with the same names.

use std::fmt::{self, Display, Write};

use claret_types::LoadError;
use serde_json::{Map, Value};

pub type Answer = Result<Report, Refusal>;

/// Why a command has no answer.
pub struct Refusal(pub String);

impl From<LoadError> for Refusal {
    fn from(error: LoadError) -> Refusal {
        Refusal(error.to_string())
    }
}

impl From<&str> for Refusal {
    fn from(message: &str) -> Refusal {
        Refusal(message.into())
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Refusal {
        Refusal(message)
    }
}

pub enum Datum {
    Text(String),
    /// Text that stands at the right of its column.
    Word(String),
    Number(u64),
    Address(usize),
    Flag(bool),
    /// In bytes.
    Size(usize),
}

macro_rules! conversions {
    ($($ty:ty => $variant:ident($value:ident = $converted:expr),)*) => {$(
        impl From<$ty> for Datum {
            fn from($value: $ty) -> Datum {
                Datum::$variant($converted)
            }
        }
    )*};
}

conversions! {
    String => Text(text = text),
    &str => Text(text = text.into()),
    u32 => Number(number = number.into()),
    u64 => Number(number = number),
    usize => Number(number = number as u64),
    bool => Flag(flag = flag),
}

impl Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            // A program's text must not drive the terminal.
            Datum::Text(text) | Datum::Word(text) => {
                text.chars().try_for_each(|character| match character.is_control() {
                    true => character.escape_default().fmt(f),
                    false => f.write_char(character),
                })
            }
            Datum::Number(number) => number.fmt(f),
            Datum::Address(address) => write!(f, "{address:016x}"),
            Datum::Flag(flag) => f.write_str(if *flag { "yes" } else { "no" }),
            Datum::Size(size) => write!(f, "{size}({size:#x}) bytes"),
        }
    }
}

impl Datum {
    fn json(&self) -> Value {
        match self {
            Datum::Text(text) | Datum::Word(text) => text.as_str().into(),
            &Datum::Number(number) => number.into(),
            Datum::Address(_) => self.to_string().into(),
            &Datum::Flag(flag) => flag.into(),
            &Datum::Size(size) => size.into(),
        }
    }
}

enum Item {
    Field(&'static str, Datum),
    Table {
        name: &'static str,
        columns: &'static [&'static str],
        rows: Vec<Vec<Datum>>,
    },
    Line(Datum),
    /// One of a list of this name.
    Part(&'static str, Report),
}

#[derive(Default)]
pub struct Report(Vec<Item>);

impl Report {
    pub fn new() -> Report {
        Report::default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn field(&mut self, name: &'static str, value: impl Into<Datum>) -> &mut Report {
        self.0.push(Item::Field(name, value.into()));
        self
    }

    pub fn table<const N: usize>(
        &mut self,
        name: &'static str,
        columns: &'static [&'static str; N],
        rows: impl IntoIterator<Item = [Datum; N]>,
    ) -> &mut Report {
        self.0.push(Item::Table { name, columns, rows: rows.into_iter().map(Vec::from).collect() });
        self
    }

    pub fn line(&mut self, text: impl Into<String>) -> &mut Report {
        self.0.push(Item::Line(Datum::Text(text.into())));
        self
    }

    pub fn part(&mut self, list: &'static str, part: Report) -> &mut Report {
        self.0.push(Item::Part(list, part));
        self
    }

    pub fn append(&mut self, more: Report) -> &mut Report {
        self.0.extend(more.0);
        self
    }

    pub(crate) fn json(&self) -> Value {
        let mut object = Map::new();
        for item in &self.0 {
            let (list, element) = match item {
                Item::Field(name, value) => {
                    object.insert((*name).into(), value.json());
                    continue;
                }
                Item::Table { name, columns, rows } => {
                    let row =
                        |row: &Vec<Datum>| Value::from_iter(columns.iter().copied().zip(row.iter().map(Datum::json)));
                    object.insert((*name).into(), rows.iter().map(row).collect());
                    continue;
                }
                Item::Line(text) => ("Text", text.json()),
                Item::Part(list, part) => (*list, part.json()),
            };
            if let Value::Array(elements) = object.entry(list).or_insert_with(|| Value::Array(Vec::new())) {
                elements.push(element);
            }
        }
        object.into()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let labels =
            self.0.iter().filter_map(|item| if let Item::Field(name, _) = item { Some(name.len()) } else { None });
        let width = labels.max().unwrap_or(0);
        for (index, item) in self.0.iter().enumerate() {
            match item {
                Item::Field(name, value) => writeln!(f, "{name}:{:1$} {value}", "", width - name.len())?,
                Item::Table { name, columns, rows } => {
                    if index > 0 {
                        writeln!(f, "{name}:")?;
                    }
                    write_table(f, columns, rows)?;
                }
                Item::Line(text) => writeln!(f, "{text}")?,
                Item::Part(_, part) => {
                    write!(f, "{}{part}", if index > 0 { "--------------------------------------\n" } else { "" })?
                }
            }
        }
        Ok(())
    }
}

fn write_table(f: &mut fmt::Formatter, columns: &[&str], rows: &[Vec<Datum>]) -> fmt::Result {
    let heading = Vec::from_iter(columns.iter().map(ToString::to_string));
    let texts = rows.iter().map(|row| Vec::from_iter(row.iter().map(Datum::to_string)));
    let lines = Vec::from_iter([heading].into_iter().chain(texts));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let is_text = |column: usize| rows.first().is_some_and(|row| matches!(row[column], Datum::Text(_)));
    let layout = Vec::from_iter((0..columns.len()).map(|column| (width(column).min(72), is_text(column))));
    for line in &lines {
        let cells = line.iter().zip(&layout).map(|(cell, &(width, is_text))| match is_text {
            true => format!("{cell:width$}"),
            false => format!("{cell:>width$}"),
        });
        writeln!(f, "{}", Vec::from_iter(cells).join(" ").trim_end())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_json_say_the_same() {
        let mut report = Report::new();
        report.field("Name", "a\u{1b}b").field("IsJitted", true);
        report.table("Rows", &["MT", "Count", "Class Name"], [[Datum::Address(16), 3u32.into(), "T".into()]]);
        let text =
            "Name:     a\\u{1b}b\nIsJitted: yes\nRows:\n              MT Count Class Name\n0000000000000010     3 T\n";
        assert_eq!(report.to_string(), text);
        let rows = [serde_json::json!({"MT": "0000000000000010", "Count": 3, "Class Name": "T"})];
        assert_eq!(report.json(), serde_json::json!({"Name": "a\u{1b}b", "IsJitted": true, "Rows": rows}));
    }
}
