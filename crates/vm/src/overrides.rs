//! Which virtual methods have one implementation among the classes that can have objects so far.
//!
//! Each method that the compiler asks about gets a word, which compiled code reads after it has its receiver.
//! A class spoils the words that it contradicts before its method table is published, so a thread that has an object
//! of that class also sees the word change. No thread has to be stopped, and no code has to be found.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};

use claret_types::known;
use claret_types::{Method, Type, without_loading};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::Word;

const SEVERAL: usize = 1;

/// What is known of one virtual method.
#[derive(Default)]
pub struct Overrides {
    /// 0, the handle of the one implementation, or [`SEVERAL`].
    word: AtomicUsize,
    first: OnceLock<Method>,
    /// Every class that was loaded before it was made has been looked at.
    is_complete: AtomicBool,
}

#[derive(Default)]
struct Class {
    subclasses: Vec<Type>,
    /// One of its descendants may be unloaded, so it is not listed.
    is_open: bool,
    methods: Vec<(Method, &'static Overrides)>,
}

static CLASSES: LazyLock<Mutex<FxHashMap<Type, Class>>> = LazyLock::new(Mutex::default);
static UNKNOWN: Overrides =
    Overrides { word: AtomicUsize::new(SEVERAL), first: OnceLock::new(), is_complete: AtomicBool::new(true) };

/// Arrays and boxes are not followed, and `Object` has too many subclasses to be worth it.
fn is_followed(ty: Type) -> bool {
    let is_special = ty.is_any(&[&known::Object, &known::ValueType, &known::Enum, &known::Array]);
    !ty.lifetime().is_collectible() && !is_special
}

impl Overrides {
    pub fn of(method: Method) -> &'static Overrides {
        let owner = method.owner();
        if !is_followed(owner) || owner.is_interface() || method.lifetime().is_collectible() {
            return &UNKNOWN;
        }
        let mut classes = CLASSES.lock();
        let class = classes.entry(owner).or_default();
        if class.is_open {
            return &UNKNOWN;
        }
        let this = class.methods.iter().find(|known| known.0 == method).map(|known| known.1).unwrap_or_else(|| {
            let this = &*Box::leak(Box::default());
            class.methods.push((method, this));
            this
        });
        if this.is_complete.load(SeqCst) {
            return this;
        }
        let (mut family, mut next) = (vec![owner], 0);
        while let Some(ty) = family.get(next) {
            family.extend(classes.get(ty).into_iter().flat_map(|class| &class.subclasses));
            next += 1;
        }
        drop(classes);
        family.into_iter().for_each(|ty| this.admit(ty, method));
        this.is_complete.store(true, SeqCst);
        this
    }

    pub fn sole(&self) -> Option<Method> {
        self.first.get().copied().filter(|_| self.word.load(SeqCst) > SEVERAL)
    }

    pub fn word_address(&self) -> usize {
        self.word.as_ptr() as usize
    }

    fn admit(&self, class: Type, method: Method) {
        if class.is_abstract() || self.word.load(SeqCst) == SEVERAL {
            return;
        }
        match without_loading(|| class.resolve_virtual(method)) {
            Ok(target) if *self.first.get_or_init(|| target) == target => {
                _ = self.word.compare_exchange(0, Word::from(target).usize(), SeqCst, SeqCst);
            }
            _ => self.spoil(),
        }
    }

    /// Code reads the word at a fixed address, which on arm64 it may do before it has read the receiver.
    fn spoil(&self) {
        if self.word.swap(SEVERAL, SeqCst) != SEVERAL {
            claret_sys::fences::before_publishing_code();
        }
    }
}

/// For a subclass of the last of these, which may override anything.
pub(crate) fn add_unknown_subclass(ancestors: &[Type]) {
    let mut classes = CLASSES.lock();
    for &base in ancestors.iter().filter(|&&base| is_followed(base)) {
        let class = classes.entry(base).or_default();
        class.is_open = true;
        class.methods.iter().for_each(|(_, overrides)| overrides.spoil());
    }
}

/// Must precede the first object of the type.
pub(crate) fn add_class(ty: Type, ancestors: &[Type]) {
    // The first ancestor is `Object`, and the last the type itself.
    let [_, bases @ .., _] = ancestors else { return };
    if bases.is_empty() || !ty.is_reference() || ty.is_array() || ty.is_open() {
        return;
    }
    let (mut classes, mut affected) = (CLASSES.lock(), Vec::new());
    let is_listed = !ty.lifetime().is_collectible();
    for &base in bases.iter().filter(|base| !base.lifetime().is_collectible()) {
        let class = classes.entry(base).or_default();
        class.is_open |= !is_listed;
        affected.extend_from_slice(&class.methods);
        class.subclasses.extend((is_listed && Some(&base) == bases.last()).then_some(ty));
    }
    drop(classes);
    for (method, overrides) in affected {
        if is_listed { overrides.admit(ty, method) } else { overrides.spoil() }
    }
}
