//! Settings of the runtime that a variable or `runtimeconfig.json` may give.

use std::env;
use std::ops::Range;

use crate::{App, HostError};

/// Less than this may not hold what the class library allocates as it starts.
const LEAST_HEAP: usize = 2 << 20;
const STACK_SIZES: Range<usize> = 64 << 10..2 << 30;

/// Variables are hexadecimal even without `0x`.
fn number(text: &str, default_radix: u32) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    let (digits, radix) = text.strip_prefix("0x").map_or((&*text, default_radix), |digits| (digits, 16));
    usize::from_str_radix(digits, radix).ok()
}

impl App {
    /// A variable wins over the file. As on `dotnet`, 0 means that it is not set.
    fn setting(&self, variable: &str, properties: &[&str]) -> Result<Option<usize>, HostError> {
        let variables = ["DOTNET", "COMPlus"].into_iter().map(|prefix| format!("{prefix}_{variable}"));
        let mut variables = variables.filter_map(|name| Some((env::var(&name).ok()?, name, 16)));
        let property =
            || properties.iter().find_map(|&name| Some((self.property(name)?.to_owned(), name.to_owned(), 10)));
        let Some((value, name, radix)) = variables.find(|(value, ..)| !value.is_empty()).or_else(property) else {
            return Ok(None);
        };
        Ok(Some(number(&value, radix).ok_or(HostError::NotANumber { name, value })?).filter(|&number| number > 0))
    }

    fn gc_setting(&self, name: &str) -> Result<Option<usize>, HostError> {
        let short = format!("GC{name}");
        self.setting(&short, &[&format!("System.GC.{name}"), &short])
    }

    /// For the threads that ask for no size.
    pub fn default_stack_size(&self) -> Result<Option<usize>, HostError> {
        match self.setting("Thread_DefaultStackSize", &["System.Threading.DefaultStackSize"])? {
            Some(size) if !STACK_SIZES.contains(&size) => Err(HostError::BadStackSize(size)),
            size => Ok(size),
        }
    }

    /// CoreCLR has a heap for small objects, one for large ones and one for pinned ones. Their limits add up to the whole's.
    fn limit_setting(&self, unit: &str) -> Result<Option<usize>, HostError> {
        let mut sum = None;
        for heap in ["SOH", "LOH", "POH"] {
            if let Some(part) = self.gc_setting(&format!("HeapHardLimit{heap}{unit}"))? {
                sum = Some(part.saturating_add(sum.unwrap_or(0)));
            }
        }
        if sum.is_some() { Ok(sum) } else { self.gc_setting(&format!("HeapHardLimit{unit}")) }
    }

    /// Whether the collector may work while the program runs.
    pub fn is_gc_concurrent(&self) -> bool {
        let variable = ["DOTNET_gcConcurrent", "COMPlus_gcConcurrent"]
            .into_iter()
            .find_map(|name| number(&env::var(name).ok()?, 16));
        variable.map_or_else(
            || self.property("System.GC.Concurrent").is_none_or(|value| !value.eq_ignore_ascii_case("false")),
            |value| value != 0,
        )
    }

    /// From 0 to 9.
    pub fn memory_conservation(&self) -> Result<u8, HostError> {
        Ok(self.gc_setting("ConserveMemory")?.unwrap_or(0).min(9) as u8)
    }

    /// The bytes that the `GCHeapHardLimit` settings allow the heap.
    pub fn heap_limit(&self, physical_memory: impl FnOnce() -> usize) -> Result<Option<usize>, HostError> {
        if let Some(bytes) = self.limit_setting("")? {
            return if bytes < LEAST_HEAP { Err(HostError::HeapTooSmall(bytes)) } else { Ok(Some(bytes)) };
        }
        let percent = self.limit_setting("Percent")?.filter(|&percent| percent < 100);
        Ok(percent.map(|percent| physical_memory() * percent / 100))
    }
}
