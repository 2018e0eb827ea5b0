//! `claret sn`, with the options of the Strong Name tool.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};
use claret_binding::{Error, KeyPair, Problem, PublicKey, SignedFile, identity};
use claret_metadata::public_key_token;

use super::{Outcome, Subcommand, print};

pub const COMMAND: Subcommand =
    Subcommand { name: "sn", about: "Make strong name keys; sign and verify assemblies", define, execute };

const DEFAULT_BITS: usize = 2048;

/// Each action's letter, the fewest and the names of its values, and its help.
const ACTIONS: [(&str, usize, &[&str], &str); 6] = [
    ("k", 1, &["[BITS] KEY"], "Write a new key pair, of 2048 bits unless told"),
    ("p", 2, &["KEY", "PUBLIC"], "Write the public half of a key pair"),
    ("t", 1, &["PUBLIC"], "Show the token of a public key"),
    ("T", 1, &["ASSEMBLY"], "Show the token of an assembly's public key"),
    ("v", 1, &["ASSEMBLY"], "Verify an assembly's signature"),
    ("R", 2, &["ASSEMBLY", "KEY"], "Sign an assembly that was delay-signed or has changed"),
];

fn define(command: Command) -> Command {
    let action = |(letter, count, names, help): (&'static str, usize, &'static [&'static str], &'static str)| {
        let counts = count..=count + usize::from(letter == "k");
        let option = Arg::new(letter).short(letter.chars().next()).num_args(counts).value_names(names);
        option.value_parser(value_parser!(PathBuf)).help(help)
    };
    command
        .args(ACTIONS.map(action))
        .group(ArgGroup::new("action").args(ACTIONS.map(|action| action.0)).required(true))
        .arg(Arg::new("force").long("force").action(ArgAction::SetTrue).help("Let -k and -p replace a file"))
}

/// Writes a whole file or nothing.
fn write(path: &Path, bytes: &[u8], mode: u32, may_replace: bool) -> Result<(), Error> {
    Error::about(path, || {
        let permissions = fs::Permissions::from_mode(mode);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(path.with_file_name(""))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        match if may_replace { file.persist(path) } else { file.persist_noclobber(path) } {
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => {
                Err(io::Error::other("it already exists; --force replaces it").into())
            }
            result => Ok(result.map(drop).map_err(io::Error::from)?),
        }
    })
}

fn read_pair(path: &Path) -> Result<KeyPair, Error> {
    Error::about(path, || KeyPair::parse(&fs::read(path)?))
}

fn describe(token: [u8; 8]) -> String {
    format!("Public key token is {:016x}", u64::from_be_bytes(token))
}

fn sign(assembly: &Path, key: &Path) -> Result<(), Error> {
    let (file, pair) = (SignedFile::read(assembly)?, read_pair(key)?);
    let (bytes, target, mode) = Error::about(assembly, || {
        Ok((file.signed(&pair)?, assembly.canonicalize()?, assembly.metadata()?.permissions().mode()))
    })?;
    write(&target, &bytes, mode, true)
}

fn execute(matches: &ArgMatches) -> Outcome {
    let action = matches.get_one::<clap::Id>("action").expect("it is required").as_str();
    let values = Vec::from_iter(matches.get_many::<PathBuf>(action).into_iter().flatten());
    let (first, last, force) = (values[0], values[values.len() - 1], matches.get_flag("force"));
    print([match action {
        "k" => {
            let bits = if values.len() == 2 { first.to_string_lossy().parse().unwrap_or(0) } else { DEFAULT_BITS };
            write(last, &KeyPair::generate(bits)?.to_bytes(), 0o600, force)?;
            format!("Key pair written to {}", last.display())
        }
        "p" => {
            write(last, &read_pair(first)?.public().to_bytes(), 0o666, force)?;
            format!("Public key written to {}", last.display())
        }
        "t" => describe(Error::about(first, || {
            let key = fs::read(first)?;
            PublicKey::parse(&key).map(|_| public_key_token(&key))
        })?),
        "T" => {
            let token = identity(first)?.public_key_token();
            describe(Error::about(first, || token.ok_or(Problem::NoStrongName))?)
        }
        "v" => {
            let file = SignedFile::read(first)?;
            Error::about(first, || file.verify())?;
            format!("Assembly '{}' is valid", first.display())
        }
        "R" => {
            sign(first, last)?;
            format!("Assembly '{}' is signed", first.display())
        }
        _ => unreachable!("only these are defined"),
    }])
}
