//! What a run keeps for the methods of one load context. It lasts as long as that does.

use claret_types::{Context, Field, Method};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::journal::Journal;
use crate::linked::Linked;
use crate::profiles::SavedProfile;
use crate::view::View;

pub struct Scope {
    pub context: Context,
    pub journal: Journal,
    views: Mutex<Vec<(&'static Linked, &'static View)>>,
    /// Those that have been asked for.
    pub profiles: Mutex<FxHashMap<Method, Option<&'static SavedProfile>>>,
    /// The fields whose values have differed from those of an earlier run.
    pub varying: Mutex<FxHashSet<Field>>,
}

impl Scope {
    pub fn new(context: Context) -> &'static Scope {
        context.lifetime().keep(Scope {
            context,
            journal: Journal::new(context),
            views: Mutex::default(),
            profiles: Mutex::default(),
            varying: Mutex::default(),
        })
    }

    pub fn view(&self, image: &'static Linked) -> &'static View {
        if self.context.is_default() {
            return &image.view;
        }
        let mut views = self.views.lock();
        if let Some(&(_, known)) = views.iter().find(|(other, _)| std::ptr::eq(*other, image)) {
            return known;
        }
        let view = self.context.lifetime().keep(View::new(image.view.run, image.image().clone(), self.context));
        views.push((image, view));
        view
    }
}
