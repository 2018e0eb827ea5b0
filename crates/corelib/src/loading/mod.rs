//! Finding assemblies.

use claret_metadata::AssemblyName;
use claret_types::{Binder, Context, LoadError};

use crate::app;
use crate::prelude::*;

pub struct AppBinder;

impl Binder for AppBinder {
    fn bind(&self, context: Context, name: &AssemblyName, _: Option<Assembly>) -> Result<Assembly, LoadError> {
        context.load_file(app().find_assembly(&name.name).ok_or_else(|| LoadError::file_not_found(name))?)
    }
}
