//! Asking for memory before it is needed.

use std::ops::Range;

/// Starts to load the cache line at an address. Any address will do, since nothing is read.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Memory that will be wanted soon. Long loops ask for a little on each turn, so that memory works
/// while they do.
#[derive(Default)]
pub struct Upcoming<'a> {
    current: Range<usize>,
    rest: &'a [Range<usize>],
}

impl<'a> Upcoming<'a> {
    const LINE: usize = 64;
    /// A core cannot have many more loads under way.
    const LINES: usize = 16;

    /// From ranges of addresses.
    pub fn new(stretches: &'a [Range<usize>]) -> Self {
        Self {
            current: 0..0,
            rest: stretches,
        }
    }

    /// Asks for the next few cache lines.
    #[inline(always)]
    pub fn fetch(&mut self) {
        if self.current.is_empty() {
            let Some(next) = self.rest.split_off_first() else {
                return;
            };
            self.current = next.clone();
        }
        for line in 0..Self::LINES {
            prefetch((self.current.start + line * Self::LINE) as *const u8);
        }
        self.current.start += Self::LINES * Self::LINE;
    }
}
