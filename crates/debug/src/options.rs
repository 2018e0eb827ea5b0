//! The arguments of `launch` and `attach`, as users write them in their editors' settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::Answer;

#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    pub program: Option<PathBuf>,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// Null removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    #[serde(alias = "stopOnEntry")]
    pub stop_at_entry: bool,
    /// Editors that ask for it give a number or a string.
    #[serde(alias = "pid")]
    process_id: Value,
    pub just_my_code: bool,
    /// From the folders that programs were built in to those that have their sources here.
    source_file_map: BTreeMap<String, String>,
    /// In milliseconds.
    evaluation_timeout: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            program: None,
            args: Vec::new(),
            cwd: None,
            env: BTreeMap::new(),
            stop_at_entry: false,
            process_id: Value::Null,
            just_my_code: true,
            source_file_map: BTreeMap::new(),
            evaluation_timeout: 5000,
        }
    }
}

impl Options {
    pub fn read(arguments: &Option<Value>) -> Answer<Options> {
        let read = |arguments| {
            Options::deserialize(arguments).map_err(|error| format!("The configuration is wrong: {error}."))
        };
        arguments.as_ref().map_or(Ok(Options::default()), read)
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process_id
            .as_str()
            .map_or_else(|| self.process_id.as_u64()?.try_into().ok(), |text| text.trim().parse().ok())
    }

    pub fn time_limit(&self) -> Duration {
        Duration::from_millis(self.evaluation_timeout.min(u32::MAX.into()))
    }

    /// Where a document that symbols name is on this machine.
    pub fn local_path(&self, document: &str) -> PathBuf {
        // Of two that fit, the longer comes later.
        for (built, here) in self.source_file_map.iter().rev() {
            if let Some(rest) = document.strip_prefix(built.trim_end_matches(['/', '\\']))
                && let Some(rest) = rest.strip_prefix(['/', '\\'])
            {
                return Path::new(here).join(rest.replace('\\', "/"));
            }
        }
        document.into()
    }
}
