//! The allocator.

use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};

use mimalloc::MiMalloc;

/// Batches are freed and made again at once. mimalloc keeps their pages, where the system's
/// allocator would return them and fault them back in.
#[global_allocator]
static ALLOCATOR: ExitWhenRefused = ExitWhenRefused;

/// mimalloc, but a refusal ends the command like any other error, where Rust would abort.
struct ExitWhenRefused;

fn granted(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        let _ = writeln!(
            io::stderr(),
            "Error: out of memory: {bytes} more bytes were refused. The job needs more than \
             there is, or an input file is corrupt."
        );
        std::process::exit(1);
    }
    memory
}

// SAFETY: every call goes to mimalloc unchanged, and so does what it returns.
unsafe impl GlobalAlloc for ExitWhenRefused {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        granted(unsafe { MiMalloc.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
