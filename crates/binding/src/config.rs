//! The `assemblyBinding` section of a `.config` file.

use std::ops::RangeInclusive;

use claret_metadata::{AssemblyName, Version};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::Problem;

/// A `dependentAssembly` element.
#[derive(Debug, Default)]
pub struct Dependent {
    /// It has no version.
    pub identity: AssemblyName,
    pub redirects: Vec<(RangeInclusive<Version>, Version)>,
    pub code_bases: Vec<(Option<Version>, String)>,
}

#[derive(Debug, Default)]
pub struct Config {
    pub dependents: Vec<Dependent>,
    /// Each is a list with semicolons.
    pub private_paths: Vec<String>,
}

/// The elements that hold others, each inside the one before.
const NESTING: [&str; 4] = ["configuration", "runtime", "assemblyBinding", "dependentAssembly"];

fn attribute(element: &BytesStart, name: &str) -> Result<Option<String>, String> {
    let Some(found) = element.try_get_attribute(name).map_err(|error| error.to_string())? else { return Ok(None) };
    Ok(Some(found.normalized_value(XmlVersion::Implicit1_0).map_err(|error| error.to_string())?.trim().to_owned()))
}

fn required(element: &BytesStart, name: &str) -> Result<String, String> {
    attribute(element, name)?.ok_or_else(|| format!("the attribute {name} is missing"))
}

/// Parts that are left out are 0.
fn version(text: &str) -> Result<Version, String> {
    let mut version = Version::parse(text.trim()).ok_or_else(|| format!("{text:?} is not a version"))?;
    version.0.iter_mut().skip(text.split('.').count()).for_each(|part| *part = 0);
    Ok(version)
}

impl Dependent {
    fn add(&mut self, element: &BytesStart, name: &str) -> Result<(), String> {
        match name {
            "assemblyIdentity" => {
                self.identity = AssemblyName::simple(required(element, "name")?);
                for key in ["culture", "publicKeyToken"] {
                    let Some(value) = attribute(element, key)? else { continue };
                    self.identity
                        .set(&key.to_lowercase(), &value)
                        .ok_or_else(|| format!("{value:?} is not a {key}"))?;
                }
            }
            "bindingRedirect" => {
                let old = required(element, "oldVersion")?;
                let (low, high) = old.split_once('-').unwrap_or((&old, &old));
                self.redirects.push((version(low)?..=version(high)?, version(&required(element, "newVersion")?)?));
            }
            "codeBase" => {
                let served = attribute(element, "version")?.as_deref().map(version).transpose()?;
                self.code_bases.push((served, required(element, "href")?));
            }
            _ => {}
        }
        Ok(())
    }
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Config, Problem> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let mut reader = Reader::from_str(&text);
        reader.config_mut().expand_empty_elements = true;
        Config::read(&mut reader).map_err(|cause| {
            let read = text.bytes().take(reader.buffer_position() as usize);
            Problem::Config { line: 1 + read.filter(|&byte| byte == b'\n').count(), cause }
        })
    }

    fn read(reader: &mut Reader<&[u8]>) -> Result<Config, String> {
        let mut config = Config::default();
        let mut depth = 0;
        loop {
            match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(element) => {
                    let name = element.local_name();
                    let name: &str = name.as_ref();
                    if NESTING.get(depth) == Some(&name) {
                        depth += 1;
                        config.dependents.extend((depth == NESTING.len()).then(Dependent::default));
                        continue;
                    }
                    match config.dependents.last_mut() {
                        Some(dependent) if depth == NESTING.len() => dependent.add(&element, name)?,
                        _ if depth == NESTING.len() - 1 && name == "probing" => {
                            config.private_paths.extend(attribute(&element, "privatePath")?)
                        }
                        _ => {}
                    }
                    reader.read_to_end(element.name()).map_err(|error| error.to_string())?;
                }
                Event::End(_) => depth -= 1,
                Event::Eof if depth > 0 => return Err(format!("the element {} is not closed", NESTING[depth - 1])),
                Event::Eof => return Ok(config),
                _ => {}
            }
        }
    }
}
