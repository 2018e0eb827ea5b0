//! The inspector's side of an attached session.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use crate::prompt::{Ending, Script};
use crate::server;

const PATIENCE: Duration = Duration::from_secs(10);

/// Makes sure that the process is Claret, and this user's, before it is sent a signal.
fn check(process: u32) -> Result<(), String> {
    let folder =
        std::fs::metadata(format!("/proc/{process}")).map_err(|_| format!("There is no process {process}."))?;
    if folder.uid() != claret_sys::process::user() {
        return Err(format!("Process {process} belongs to another user."));
    }
    let files =
        std::fs::read_dir(format!("/proc/{process}/fd")).map_err(|error| format!("Process {process}: {error}."))?;
    let mut targets = files.flatten().filter_map(|file| std::fs::read_link(file.path()).ok());
    let is_claret = targets.any(|target| target.to_string_lossy().starts_with("/memfd:claret-code"));
    if is_claret { Ok(()) } else { Err(format!("Process {process} is not running a program on Claret.")) }
}

pub fn connect(process: u32) -> Result<UnixStream, String> {
    check(process)?;
    let (address, began) = (server::address(process).map_err(|error| error.to_string())?, Instant::now());
    loop {
        match UnixStream::connect_addr(&address) {
            Ok(stream) if claret_sys::process::own_peer(&stream) == Some(process) => return Ok(stream),
            Ok(_) => return Err(format!("Another process has taken the socket of process {process}.")),
            Err(_) if began.elapsed() > PATIENCE => return Err(format!("Process {process} does not answer.")),
            Err(_) if !claret_sys::signals::knock(process) => {
                return Err(format!("Process {process} has ended."));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

/// Runs the script against another process. Returns whether all of its commands had answers.
pub fn attach(process: u32, script: &Script) -> Result<bool, String> {
    let stream = connect(process)?;
    let mut reader = BufReader::new(&stream);
    let ending = script.run(&mut |request| {
        let mut line = String::new();
        match writeln!(&stream, "{request}").and_then(|()| reader.read_line(&mut line)) {
            Ok(1..) => Ok(serde_json::from_str(&line)?),
            _ => Err(io::Error::other(format!("Process {process} has ended."))),
        }
    });
    match ending {
        Ok(ending) => Ok(ending != Ending::Failed),
        // Whoever reads the output has had enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(true),
        Err(error) => Err(error.to_string()),
    }
}
