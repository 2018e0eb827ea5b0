//! A sampling profiler, which writes speedscope's format.
//!
//! It stops the world and walks every stack, so it sees interpreted and inlined frames, and waiting threads too.
//! A thread stops only at a poll, so a compiled method without loops or calls counts for its caller.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use claret_types::Method;
use claret_vm::{FrameKind, Hold, Stopped, Thread};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::json;

use crate::names;

const INTERVAL: Duration = Duration::from_millis(1);
const MOST_FRAMES: usize = 512;

#[derive(Default)]
struct Samples {
    frames: FxHashMap<(Method, FrameKind), usize>,
    names: Vec<String>,
    /// So that no other method gets the address of one that was seen.
    holds: Vec<Hold>,
    stacks: FxHashMap<Vec<usize>, usize>,
    /// By the system's thread id: the name, and each stack in turn with its microseconds.
    threads: BTreeMap<u32, (String, Vec<(usize, u64)>)>,
}

pub struct Profiler {
    path: PathBuf,
    file: File,
    samples: Mutex<Samples>,
}

impl Samples {
    fn add(&mut self, world: &Stopped, weight: u64) {
        for thread in world.threads() {
            let frames = thread.frames(MOST_FRAMES);
            if frames.is_empty() {
                continue;
            }
            let stack = Vec::from_iter(frames.iter().rev().map(|each| self.frame(each.frame.method, each.kind)));
            let next = self.stacks.len();
            let stack = *self.stacks.entry(stack).or_insert(next);
            let name = || (format!("Thread {} ({})", thread.managed_id(), thread.os_name()), Vec::new());
            let samples = &mut self.threads.entry(thread.os_id()).or_insert_with(name).1;
            match samples.last_mut().filter(|last| last.0 == stack) {
                Some(last) => last.1 += weight,
                None => samples.push((stack, weight)),
            }
        }
    }

    fn frame(&mut self, method: Method, kind: FrameKind) -> usize {
        *self.frames.entry((method, kind)).or_insert_with(|| {
            self.holds.push(Hold::new(method.lifetime()));
            self.names.push(claret_types::without_loading(|| names::method_name(method)) + names::suffix(kind));
            self.names.len() - 1
        })
    }
}

impl Profiler {
    /// The runtime must have started.
    pub fn start(path: &Path) -> io::Result<&'static Profiler> {
        let file =
            File::create(path).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
        let this = &*Box::leak(Box::new(Profiler { path: path.into(), file, samples: Mutex::default() }));
        std::thread::Builder::new()
            .name("Claret profiler".into())
            .spawn(|| Thread::enter_hidden(|cx| this.sample(cx)))?;
        Ok(this)
    }

    fn sample(&self, cx: &Thread) -> ! {
        let (mut last, mut pause) = (Instant::now(), Duration::ZERO);
        loop {
            // The program gets most of the time, however many threads it has.
            cx.blocking(|| std::thread::sleep(INTERVAL.max(10 * pause)));
            pause = cx.observe_world(|world| {
                let now = Instant::now();
                self.samples.lock().add(world, (now - std::mem::replace(&mut last, now)).as_micros() as u64);
                now.elapsed()
            });
        }
    }

    pub fn write(&self) {
        let samples = self.samples.lock();
        let mut stacks = vec![&[][..]; samples.stacks.len()];
        samples.stacks.iter().for_each(|(stack, &index)| stacks[index] = stack);
        let profiles = samples.threads.values().map(|(name, samples)| {
            json!({
                "type": "sampled",
                "name": name,
                "unit": "microseconds",
                "startValue": 0,
                "endValue": samples.iter().map(|sample| sample.1).sum::<u64>(),
                "samples": Vec::from_iter(samples.iter().map(|sample| stacks[sample.0])),
                "weights": Vec::from_iter(samples.iter().map(|sample| sample.1)),
            })
        });
        let profile = json!({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "exporter": "claret",
            "shared": {"frames": Vec::from_iter(samples.names.iter().map(|name| json!({"name": name})))},
            "profiles": Vec::from_iter(profiles),
        });
        let mut writer = BufWriter::new(&self.file);
        if let Err(error) = writeln!(writer, "{profile}").and_then(|()| writer.flush()) {
            eprintln!("claret: {}: {error}", self.path.display());
        }
    }
}
