//! What can go wrong.

use arrow::error::ArrowError;

/// A failure, with a message for the person who wrote the query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An argument has a type that cannot be used.
    #[error("{0}")]
    Type(String),
    /// An argument has a value that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// An integer was divided by zero.
    #[error("division by zero")]
    DivideByZero,
    /// The least integer of a type, given here, was divided by -1.
    #[error("{0} / -1 overflows")]
    DivisionOverflow(i64),
    /// A device that was asked for is missing or has failed.
    #[error("{0}")]
    Device(String),
    /// Arrow could not build a result, as when it is too large for its type.
    #[error("{0}")]
    Arrow(String),
}

/// The result of anything in binfuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Puts the name of the function at fault before the message, unless it is there.
    #[must_use]
    pub fn in_function(self, name: &str) -> Self {
        let named = |message: String| match message.starts_with(&format!("{name}: ")) {
            true => message,
            false => format!("{name}: {message}"),
        };
        match self {
            Self::Type(message) => Self::Type(named(message)),
            Self::Invalid(message) => Self::Invalid(named(message)),
            other => other,
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Arrow(error.to_string())
    }
}
