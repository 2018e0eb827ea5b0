//! Loading on another core the types that saved code is about to need.
//!
//! Most of a warm start is layouts and virtual slots, and an image has its records in the order in which a run first called
//! them. So a thread goes through them a little ahead of the program. It only asks questions of the type system, whose
//! answers are kept: it loads no assembly, runs no managed code and is no thread of the VM's.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use claret_image::{Ref, Stored};
use claret_import::Name;
use claret_types::{Assembly, LoadError, NoLoading, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::linked::Linked;
use crate::symbols::Symbol;
use crate::view::Run;

const STACK_SIZE: usize = 8 << 20;
/// It takes this many records, and a quarter more than the program has linked. That bounds what is wasted on a run that
/// goes another way.
const LEAD: u64 = 1000;
const PAUSE: Duration = Duration::from_millis(1);
/// Start-up is over once the program has given it nothing to do for this many pauses.
const MOST_PAUSES: u32 = 300;

/// An image's place in the list, and a record's number.
type Place = (usize, u32);

/// Starts the thread, for images in order of age. It must be sent each assembly that the default context loads.
pub fn start(run: Run, images: Vec<&'static Linked>) -> Option<Sender<Assembly>> {
    let (sender, loaded) = mpsc::channel();
    let serve = move || {
        // Under a quota of one processor, its time would be taken from the program.
        if claret_sys::limits::processors() > 1 {
            let mut ahead = Ahead {
                run,
                images,
                loaded,
                next: (0, 0),
                ready: BinaryHeap::new(),
                blocked: FxHashMap::default(),
                slots: FxHashSet::default(),
            };
            NoLoading::scope(|proof| ahead.serve(proof));
        }
    };
    let builder = std::thread::Builder::new().name("Claret loader".into()).stack_size(STACK_SIZE);
    claret_sys::thread::spawn_beside(builder, serve)?;
    Some(sender)
}

struct Ahead {
    run: Run,
    images: Vec<&'static Linked>,
    loaded: Receiver<Assembly>,
    /// The first record that has not been looked at.
    next: Place,
    /// Earlier ones, whose turn has come again.
    ready: BinaryHeap<Reverse<Place>>,
    /// By the name of the assembly that each is waiting for.
    blocked: FxHashMap<&'static str, Vec<Place>>,
    /// Those that have been done, by image.
    slots: FxHashSet<(usize, u32)>,
}

impl Ahead {
    fn serve(&mut self, _: &NoLoading) {
        let (mut done, mut pauses) = (0, 0);
        while pauses < MOST_PAUSES {
            while let Ok(assembly) = self.loaded.try_recv() {
                self.unblock(assembly);
            }
            let linked = self.run.tiers.stats().methods_from_image.get();
            if done < LEAD + linked + linked / 4
                && let Some(place) = self.take()
            {
                done += u64::from(self.visit(place));
                pauses = 0;
            } else {
                if let Ok(assembly) = self.loaded.recv_timeout(PAUSE) {
                    self.unblock(assembly);
                }
                pauses += 1;
            }
        }
    }

    fn unblock(&mut self, assembly: Assembly) {
        self.ready.extend(self.blocked.remove(assembly.name().name.as_str()).into_iter().flatten().map(Reverse));
    }

    fn take(&mut self) -> Option<Place> {
        if let Some(Reverse(place)) = self.ready.pop() {
            return Some(place);
        }
        while self.next.1 as usize >= self.images.get(self.next.0)?.image().record_count() {
            self.next = (self.next.0 + 1, 0);
        }
        self.next.1 += 1;
        Some((self.next.0, self.next.1 - 1))
    }

    /// Returns whether it loaded anything for the record.
    fn visit(&mut self, place: Place) -> bool {
        let image = self.images[place.0];
        let Some(stored) = image.image().record(place.1).filter(|stored| stored.code().is_some()) else { return false };
        for entry in mentioned(image, stored.needs) {
            if image.view.decoder.known_assembly(entry).is_some() {
                continue;
            }
            // The records of other contexts mean nothing here.
            let Some((id, _)) = image.image().assembly(entry).filter(|(id, _)| id.is_plain) else { return false };
            if id.loaded_for(self.run.loader.default_context()).is_none() {
                self.blocked.entry(id.name).or_default().push(place);
                return false;
            }
        }
        if image.view.decoder.method(stored.method).is_ok_and(|method| image.view.check(method, &stored).is_ok()) {
            self.load_symbols(place.0, &stored);
        }
        true
    }

    fn load_symbols(&mut self, index: usize, stored: &Stored) {
        let image = self.images[index];
        // The program may be linking this very record, from its first slot on.
        for slot in Vec::from_iter(stored.slots()).into_iter().rev().filter(|&slot| self.slots.insert((index, slot))) {
            let symbol = image.image().symbol(slot).and_then(|entry| Symbol::read(&image.view.decoder, entry));
            // The program meets any error again, if it needs that type.
            let _ = match symbol {
                Some(Ok(Symbol::Name(Name::TypeHandle(ty) | Name::RuntimeType(ty)))) => describe(ty),
                Some(Ok(Symbol::Name(Name::Statics(ty) | Name::DomainStatics(ty)))) => {
                    describe(ty).and_then(|()| ty.static_layout().map(drop))
                }
                _ => Ok(()),
            };
        }
    }
}

fn mentioned(image: &Linked, needs: Ref) -> impl Iterator<Item = Ref> {
    let entry = image.image().entry(needs).filter(|_| !image.view.decoder.is_decided(needs));
    entry.into_iter().flat_map(|entry| {
        let count = entry.number().unwrap_or(0);
        entry.children.into_iter().take(count as usize)
    })
}

/// Asks what making its method table will.
fn describe(ty: Type) -> Result<(), LoadError> {
    if let Some(element) = ty.element() {
        describe(element)?;
    }
    if !ty.is_open() && !ty.is_interface() && !ty.is_byref() && !ty.is_pointer() {
        if !ty.is_array() {
            ty.layout()?;
        }
        ty.slot_count()?;
        ty.finalizer()?;
        ty.initializer()?;
    }
    Ok(())
}
