//! Starting the program for the adapter, and reporting its output and its end.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use emmy_dap_types::events::{Event, ExitedEventBody, ProcessEventBody};
use emmy_dap_types::types::{OutputEventCategory, ProcessEventStartMethod};

use crate::Answer;
use crate::adapter::Editor;
use crate::options::Options;

/// How long its output may go on after it has ended. Its children may hold the pipes for good.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Launched {
    pub id: u32,
    waiter: JoinHandle<()>,
}

impl Launched {
    pub fn start(mut command: Command, options: &Options, only_runs: bool, editor: &Editor) -> Answer<Launched> {
        let program = options.program.as_ref().ok_or("The configuration needs a \"program\".")?;
        command
            .arg("run")
            .args((!only_runs).then_some("--wait-for-debugger=on"))
            .arg("--")
            .arg(program)
            .args(&options.args);
        if let Some(folder) = &options.cwd {
            command.current_dir(folder);
        }
        for (name, value) in &options.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|error| format!("{} cannot be started: {error}.", program.display()))?;
        let id = child.id();
        editor.tell(Event::Process(ProcessEventBody {
            name: program.display().to_string(),
            system_process_id: Some(id.into()),
            is_local_process: Some(true),
            start_method: Some(ProcessEventStartMethod::Launch),
            pointer_size: None,
        }));

        let (is_open, all_closed) = mpsc::channel::<()>();
        pass_on(
            child.stdout.take().expect("it is piped"),
            OutputEventCategory::Stdout,
            editor.clone(),
            is_open.clone(),
        );
        pass_on(child.stderr.take().expect("it is piped"), OutputEventCategory::Stderr, editor.clone(), is_open);
        let editor = editor.clone();
        let waiter = std::thread::spawn(move || {
            let status = child.wait().ok();
            let _ = all_closed.recv_timeout(PATIENCE);
            if let Some(code) = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))) {
                editor.tell(Event::Exited(ExitedEventBody { exit_code: code.into() }));
            }
            editor.tell(Event::Terminated(None));
        });
        Ok(Launched { id, waiter })
    }

    /// It waits for as long as the process lives, since a C# file is compiled first.
    pub fn connect(&self) -> Answer<UnixStream> {
        let address = claret_inspect::address(self.id).map_err(|error| error.to_string())?;
        while !self.waiter.is_finished() {
            match UnixStream::connect_addr(&address) {
                Ok(stream) if claret_sys::process::own_peer(&stream) == Some(self.id) => return Ok(stream),
                _ => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        Err("The program did not start. Its output says why.".into())
    }
}

/// `is_open` is dropped at the end of the output.
fn pass_on(
    mut pipe: impl Read + Send + 'static,
    category: OutputEventCategory,
    editor: Editor,
    is_open: mpsc::Sender<()>,
) {
    std::thread::spawn(move || {
        // A read may end within a character.
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let mut bytes = [0; 8192];
        while let Ok(count @ 1..) = pipe.read(&mut bytes) {
            let mut text = String::with_capacity(4 * bytes.len());
            _ = decoder.decode_to_string(&bytes[..count], &mut text, false);
            editor.print(category.clone(), text);
        }
        drop(is_open);
    });
}
