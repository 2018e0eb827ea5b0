//! The SDK's C# compiler, in a domain of this process.

use std::path::Path;

use claret_host::Sdk;

use super::{Assembly, Domain, DomainOptions, Error, Object, Result};

pub struct Compiler {
    domain: Domain,
    program: Assembly,
    references: Vec<String>,
}

impl Compiler {
    pub fn start() -> Result<Compiler> {
        let sdk = Sdk::find().map_err(Error::host)?;
        let references = sdk.pack("Microsoft.NETCore.App").map_err(Error::host)?.references;
        let references = references.iter().map(|path| format!("-r:\"{}\"", path.display())).collect();
        let domain =
            Domain::create("C# compiler", &DomainOptions::new().base_directory(sdk.compiler.with_file_name("")))?;
        Ok(Compiler { program: domain.load(&sdk.compiler)?, domain, references })
    }

    pub fn compile(&self, sources: &[&Path]) -> Result<Vec<u8>> {
        const OPTIONS: [&str; 9] = [
            "-nologo",
            "-noconfig",
            "-nostdlib",
            "-target:library",
            "-optimize",
            "-unsafe",
            "-deterministic",
            "-debug:embedded",
            "-parallel-",
        ];
        let folder = tempfile::tempdir().map_err(Error::host)?;
        let name = sources.first().and_then(|source| source.file_stem()).unwrap_or("Script".as_ref());
        let output = folder.path().join(name).with_added_extension("dll");
        let mut arguments = Vec::from_iter(OPTIONS.map(str::to_owned).into_iter().chain(self.references.clone()));
        arguments.push(format!("-out:\"{}\"", output.display()));
        for source in sources {
            arguments.push(format!("\"{}\"", std::path::absolute(source).map_err(Error::host)?.display()));
        }

        // Each domain has its own `Console.Out`.
        let library = self.domain.load_by_name("System.Runtime")?;
        let messages = library.function::<(), Object>("System.IO.StringWriter", ".ctor")?.call(())?;
        let console = self.domain.load_by_name("System.Console")?;
        console.function::<(&Object,), ()>("System.Console", "SetOut")?.call((&messages,))?;
        let main = self
            .program
            .function::<(Vec<String>,), i32>("Microsoft.CodeAnalysis.CSharp.CommandLine.Program", "Main")?;
        match main.call((arguments,))? {
            0 => std::fs::read(output).map_err(Error::host),
            _ => Err(Error::Compilation(messages.text()?.trim_end().to_owned())),
        }
    }
}
