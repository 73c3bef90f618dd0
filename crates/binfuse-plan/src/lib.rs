//! What binfuse computes, apart from how.

pub mod program;
