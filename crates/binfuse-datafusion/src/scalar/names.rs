//! The column name of a call.

use std::hash::{BuildHasher, Hash, Hasher};

use datafusion::functions_nested::make_array::{make_array, make_array_udf};
use datafusion::logical_expr::Expr;
use foldhash::quality::FixedState;

/// Longer arguments are cut short.
const LONGEST: usize = 200;
const KEPT: usize = 40;
const SHOWN_ITEMS: usize = 4;

/// DataFusion's usual name, except that a long argument becomes its start and a hash. The hash
/// keeps different calls apart, since DataFusion takes equal names to mean equal columns.
pub(super) fn call_name(function: &str, arguments: &[Expr]) -> String {
    let names: Vec<_> = arguments.iter().map(argument_name).collect();
    format!("{function}({})", names.join(","))
}

fn argument_name(argument: &Expr) -> String {
    let mut hasher = FixedState::default().build_hasher();
    let name = match long_list(argument) {
        // DataFusion asks for a name scores of times, and printing numbers is slow.
        Some(items) => {
            for item in items.iter().filter_map(Expr::as_literal) {
                (item.data_type(), item).hash(&mut hasher);
            }
            make_array(items[..SHOWN_ITEMS].to_vec())
                .schema_name()
                .to_string()
        }
        None => {
            let name = argument.schema_name().to_string();
            if name.len() <= LONGEST {
                return name;
            }
            name.hash(&mut hasher);
            name
        }
    };
    format!(
        "{}...#{:016x}",
        &name[..name.floor_char_boundary(KEPT)],
        hasher.finish()
    )
}

/// The items of a list of numbers that is too long to be named in full.
fn long_list(argument: &Expr) -> Option<&[Expr]> {
    let Expr::ScalarFunction(call) = argument else {
        return None;
    };
    let is_number = |item: &Expr| {
        item.as_literal()
            .is_some_and(|item| item.data_type().is_numeric())
    };
    (call.args.len() > LONGEST / 8
        && call.func == make_array_udf()
        && call.args.iter().all(is_number))
    .then_some(&call.args)
}
