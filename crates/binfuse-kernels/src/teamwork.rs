//! Set-up that threads share, without a pool of its own.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// A job in parts. Each thread that needs it done takes some, where it would otherwise wait.
#[derive(Debug)]
pub struct Teamwork {
    parts: Vec<Once>,
    next: AtomicUsize,
    is_done: AtomicBool,
}

impl Teamwork {
    /// A job of which no part is done.
    pub fn new(parts: usize) -> Self {
        Self {
            parts: (0..parts).map(|_| Once::new()).collect(),
            next: AtomicUsize::new(0),
            is_done: AtomicBool::new(false),
        }
    }

    /// Returns once every part has been done, by this thread or another, and each only once.
    pub fn finish(&self, work: impl Fn(usize)) {
        if self.is_done.load(Ordering::Acquire) {
            return;
        }
        let all = 0..self.parts.len();
        let claims = std::iter::repeat_with(|| self.next.fetch_add(1, Ordering::Relaxed));
        // The second round waits for the parts that others still have in hand.
        for part in claims
            .take_while(|part| all.contains(part))
            .chain(all.clone())
        {
            self.parts[part].call_once_force(|_| work(part));
        }
        self.is_done.store(true, Ordering::Release);
    }
}
