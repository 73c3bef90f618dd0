//! What can go wrong, and how the panics of the GPU libraries become errors.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// Why a program did not run on a GPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The device, or something that it needs, is missing.
    #[error("{0}")]
    Unavailable(String),
    /// The program is beyond this device. The CPU can run it.
    #[error("{0}")]
    Unsupported(String),
    /// The device accepted the program and could not finish it.
    #[error("{0}")]
    Failed(String),
}

thread_local! {
    static CONTAINING: Cell<bool> = const { Cell::new(false) };
    /// CubeCL answers one panic with another, and only the first names the cause.
    static FIRST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`, and turns a panic inside it into [`Error::Failed`] without printing it.
///
/// CubeCL and wgpu panic when a device is lost or out of memory. The hook installed here passes
/// every panic from outside `work` to the hook that was there before.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CONTAINING.get() {
                return previous(info);
            }
            let first = FIRST_PANIC.take();
            FIRST_PANIC.set(first.or_else(|| info.payload_as_str().map(summary)));
        }));
    });
    let outer = CONTAINING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CONTAINING.set(outer);
    let cause = FIRST_PANIC.take();
    result.unwrap_or_else(|_| {
        Err(failed(
            cause.as_deref().unwrap_or("the driver gave no reason"),
        ))
    })
}

/// An [`Error::Failed`] for a library's error.
pub(crate) fn failed(cause: impl ToString) -> Error {
    Error::Failed(format!("the GPU failed: {}", summary(&cause.to_string())))
}

/// A library's message on one line, without the backtrace and kernel source that CubeCL appends.
fn summary(message: &str) -> String {
    let appendices = ["Backtrace:", "backtrace:", "[Source]"];
    let end = appendices
        .iter()
        .filter_map(|start| message.find(start))
        .min();
    let words: Vec<_> = message[..end.unwrap_or(message.len())]
        .split_whitespace()
        .collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_two_panics_names_the_cause() {
        let result: Result<(), _> = contain(|| {
            let inner = panic::catch_unwind(|| panic!("out of\n  memory\nBacktrace:\n 0: main"));
            panic!("a task failed: {}", inner.is_err());
        });
        assert_eq!(
            result,
            Err(Error::Failed("the GPU failed: out of memory".into()))
        );
    }
}
