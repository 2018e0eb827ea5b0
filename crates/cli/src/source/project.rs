//! How a C# file is compiled that needs only the compiler: the defaults of `dotnet run app.cs`, and simple `#:` directives.

use std::path::Path;

use claret_host::{HostError, Sdk};
use serde_json::json;

const BASE: &str = "Microsoft.NETCore.App";
const WEB: &str = "Microsoft.AspNetCore.App";

/// MSBuild imports these from any folder above a project.
pub const IMPLICIT_IMPORTS: [&str; 2] = ["Directory.Build.props", "Directory.Build.targets"];

const USINGS: &str =
    "System System.Collections.Generic System.IO System.Linq System.Net.Http System.Threading System.Threading.Tasks";
const WEB_USINGS: &str = "System.Net.Http.Json Microsoft.AspNetCore.Builder Microsoft.AspNetCore.Hosting \
    Microsoft.AspNetCore.Http Microsoft.AspNetCore.Routing Microsoft.Extensions.Configuration \
    Microsoft.Extensions.DependencyInjection Microsoft.Extensions.Hosting Microsoft.Extensions.Logging";

pub const OPTIONS: &str = "-nologo -noconfig -nostdlib -deterministic -optimize- -debug:embedded -unsafe -nullable:enable \
    -warn:10 -nowarn:1701,1702 -features:FileBasedProgram -define:TRACE;DEBUG;NET;NETCOREAPP;NET10_0";

/// Loading a source generator takes longer than compiling, so each is loaded only if its attribute is mentioned.
const GENERATORS: [(&str, &[&str]); 3] = [
    ("GeneratedRegex", &["System.Text.RegularExpressions.Generator"]),
    ("JsonSerializable", &["System.Text.Json.SourceGeneration"]),
    ("LibraryImport", &["Microsoft.Interop.LibraryImportGenerator", "Microsoft.Interop.SourceGeneration"]),
];

pub struct Project<'a> {
    pub source: &'a Path,
    text: String,
    is_web: bool,
    options: Vec<String>,
}

impl<'a> Project<'a> {
    /// `None` if it takes the SDK's build.
    pub fn read(source: &'a Path, bytes: &[u8]) -> Option<Project<'a>> {
        if source.ancestors().skip(1).any(|folder| IMPLICIT_IMPORTS.iter().any(|name| folder.join(name).exists())) {
            return None;
        }
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let mut project = Project { source, text: text.to_string(), is_web: false, options: Vec::new() };
        let mut in_comment = false;
        for line in text.lines().map(str::trim) {
            if in_comment || line.starts_with("/*") {
                in_comment = !line.contains("*/");
            } else if let Some(directive) = line.strip_prefix("#:") {
                project.follow(directive)?;
            } else if !(line.is_empty() || line.starts_with('#') || line.starts_with("//")) {
                // The compiler refuses directives after the first token.
                break;
            }
        }
        Some(project)
    }

    fn follow(&mut self, directive: &str) -> Option<()> {
        let (kind, rest) = directive.split_once(char::is_whitespace)?;
        let (name, value) = rest.split_once('=').unwrap_or((rest, ""));
        match (kind, name.trim(), value.trim()) {
            ("sdk", "Microsoft.NET.Sdk.Web", "") => self.is_web = true,
            ("property", option @ ("LangVersion" | "Nullable"), value) => {
                self.options.push(format!("-{option}:{value}"))
            }
            ("property", "Optimize", value) => {
                let is_on: bool = value.to_lowercase().parse().ok()?;
                self.options.push(format!("-optimize{}", if is_on { '+' } else { '-' }))
            }
            ("sdk", "Microsoft.NET.Sdk", "")
            | ("property", "TargetFramework", "net10.0")
            | ("property", "AllowUnsafeBlocks" | "PublishAot", _) => {}
            _ => return None,
        }
        Some(())
    }

    fn frameworks(&self) -> &'static [&'static str] {
        if self.is_web { &[BASE, WEB] } else { &[BASE] }
    }

    pub fn usings(&self) -> String {
        let namespaces = USINGS.split(' ').chain(WEB_USINGS.split(' ').filter(|_| self.is_web));
        namespaces.flat_map(|namespace| ["global using global::", namespace, ";\n"]).collect()
    }

    pub fn runtime_config(&self) -> String {
        let frameworks = self.frameworks().iter().map(|name| json!({ "name": name, "version": "10.0.0" }));
        let properties = json!({
            "EntryPointFilePath": self.source.to_string_lossy(),
            "EntryPointFileDirectoryPath": self.source.parent().map(Path::to_string_lossy),
        });
        let frameworks = Vec::from_iter(frameworks);
        json!({ "runtimeOptions": { "tfm": "net10.0", "frameworks": frameworks, "configProperties": properties } })
            .to_string()
    }

    /// Paths are quoted, since the compiler splits some of its arguments at commas and semicolons.
    pub fn arguments(&self, sdk: &Sdk, usings: &Path, output: &Path) -> Result<Vec<String>, HostError> {
        let path = |option: &str, path: &Path| format!("{option}\"{}\"", path.display());
        let mut arguments = Vec::from_iter(OPTIONS.split(' ').map(String::from).chain(self.options.iter().cloned()));
        arguments.extend((5..=10).map(|major| format!("-define:NET{major}_0_OR_GREATER")));
        for framework in self.frameworks() {
            let pack = sdk.pack(framework)?;
            arguments.extend(pack.references.iter().map(|reference| path("-r:", reference)));
            let wanted = GENERATORS.iter().filter(|(word, _)| *framework == BASE && self.text.contains(word));
            let files = wanted.flat_map(|(_, names)| *names).map(|name| pack.analyzers.join(format!("{name}.dll")));
            arguments.extend(files.map(|file| path("-analyzer:", &file)));
        }
        // The scratch folder's name must not reach the result.
        arguments.push(format!(
            "-pathmap:{}=/_",
            output.parent().unwrap_or(output).display().to_string().replace(',', ",,").replace('=', "==")
        ));
        arguments.extend([path("-out:", output), path("", usings), path("", self.source)]);
        Ok(arguments)
    }
}
