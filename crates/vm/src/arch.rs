//! Everything that is particular to the processor.

#[cfg(target_arch = "aarch64")]
mod arm64;
mod convention;
mod frames;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
use arm64 as target;
pub use convention::*;
pub use frames::*;
pub use target::*;
#[cfg(target_arch = "x86_64")]
use x86 as target;

#[cfg(test)]
mod tests {
    #[test]
    fn words_move_as_memmove_moves_them() {
        for (from, to, count) in (0..12 * 12 * 14).map(|case| (case % 12, case / 12 % 12, case / 144)) {
            let mut actual = Vec::from_iter(0..32usize);
            let mut expected = actual.clone();
            expected.copy_within(from..from + count, to);
            let start = actual.as_mut_ptr() as usize;
            // SAFETY: both ranges lie within the vector.
            unsafe { super::move_words(start + 8 * to, start + 8 * from, 8 * count) };
            assert_eq!(actual, expected, "{count} words from {from} to {to}");
        }
    }
}
