//! The column name of a call.

use std::hash::{DefaultHasher, Hash, Hasher};

use datafusion::logical_expr::Expr;

/// Longer arguments are cut short.
const LONGEST: usize = 200;
const KEPT: usize = 40;

/// DataFusion's usual name, except that a long argument becomes its start and a hash. The hash
/// keeps different calls apart, since DataFusion takes equal names to mean equal columns.
pub(super) fn call_name(function: &str, arguments: &[Expr]) -> String {
    let names = arguments.iter().map(|argument| {
        let name = argument.schema_name().to_string();
        if name.len() <= LONGEST {
            return name;
        }
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        format!(
            "{}...#{:016x}",
            &name[..name.floor_char_boundary(KEPT)],
            hasher.finish()
        )
    });
    format!("{function}({})", names.collect::<Vec<_>>().join(","))
}
