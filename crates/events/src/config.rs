//! What a session is to collect.

use crate::clr;
use crate::event::Kind;

const MEGABYTE: usize = 1 << 20;

/// Chooses events of one provider, or of all if that is `*`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub provider: String,
    pub keywords: u64,
    /// 0 takes every level.
    pub level: u32,
    /// `key=value;key="a;b"`, for the event source.
    pub arguments: String,
    pub ids: Vec<u32>,
    /// Whether those are the only events to take, or the ones to leave out.
    pub takes_only_ids: bool,
}

#[derive(Debug, PartialEq)]
pub struct Config {
    pub buffer_size: usize,
    pub has_stacks: bool,
    /// Whether it ends by naming the modules, and the methods in its stacks.
    pub has_rundown: bool,
    /// Whether a thread that finds the buffer full waits, or drops its event.
    pub waits_for_room: bool,
    pub filters: Vec<Filter>,
}

impl Filter {
    pub fn is_for(&self, provider: &str) -> bool {
        self.provider == "*" || self.provider.eq_ignore_ascii_case(provider)
    }

    fn takes(&self, kind: &Kind) -> bool {
        (kind.keywords == 0 || kind.keywords & self.keywords != 0)
            && (self.level == 0 || kind.level <= self.level)
            && self.ids.contains(&kind.id) == self.takes_only_ids
            && self.is_for(&kind.provider)
    }

    /// As event sources read them: each key and value, and a zero after each.
    pub fn packed_arguments(&self) -> Vec<u8> {
        let (mut packed, mut is_quoted) = (Vec::new(), false);
        for byte in self.arguments.bytes() {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'=' | b';' if !is_quoted => packed.push(0),
                _ => packed.push(byte),
            }
        }
        packed.push(0);
        packed
    }

    /// `Provider[:Keywords[:Level[:Arguments]]]`, with the keywords in hexadecimal.
    pub fn parse(text: &str) -> Option<Filter> {
        let mut parts = text.splitn(4, ':');
        let mut next = || parts.next().filter(|part| !part.is_empty());
        let provider = next()?.trim().to_owned();
        let keywords = next().map_or(Ok(u64::MAX), |it| u64::from_str_radix(it.trim_start_matches("0x"), 16)).ok()?;
        let level = next().map_or(Ok(clr::VERBOSE), str::parse).ok()?;
        Some(Filter { provider, keywords, level, arguments: next().unwrap_or_default().into(), ..Filter::default() })
    }
}

impl Config {
    pub fn new(megabytes: u32, filters: Vec<Filter>) -> Config {
        let buffer_size = megabytes.max(1) as usize * MEGABYTE;
        Config { buffer_size, has_stacks: true, has_rundown: true, waits_for_room: false, filters }
    }

    pub fn takes(&self, kind: &Kind) -> bool {
        self.filters.iter().any(|filter| filter.takes(kind))
    }

    pub fn filter_for(&self, provider: &str) -> Option<&Filter> {
        self.filters.iter().find(|filter| filter.is_for(provider))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_has_keywords_a_level_and_arguments() {
        let filter = Filter::parse(r#"Microsoft-Windows-DotNETRuntime:0x8001:4:a=b;c="d;e=f:g""#).unwrap();
        assert!(filter.takes(&clr::GC_START) && filter.takes(&clr::EXCEPTION_THROWN));
        assert!(
            !filter.takes(&clr::ALLOCATION_TICK) && !filter.takes(&clr::MODULE_LOAD) && !filter.takes(&clr::SAMPLE)
        );
        assert_eq!(filter.packed_arguments(), b"a\0b\0c\0d;e=f:g\0");
        assert!(Filter::parse("*").unwrap().takes(&clr::ALLOCATION_TICK));
        assert_eq!(Filter::parse("Name:xyz"), None);
    }
}
