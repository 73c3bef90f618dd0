//! binfuse through DataFusion. This is one binary, because each takes long to link.

mod compat;
mod docs;
mod flights;
mod fusion;
mod gpu;
mod large_edges;
mod oracle;
mod rules;
mod session;
mod specification;
mod tpch;
mod windows;
