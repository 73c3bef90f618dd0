//! Lets a named argument follow optional ones that are left out, which DataFusion refuses.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgOperator, FunctionArguments, Value, VisitorMut,
};

use crate::scalar::Kind;

/// Passes `NULL`, which stands for the default, for each that is skipped.
pub(super) struct SkippedArguments;

impl VisitorMut for SkippedArguments {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Expr::Function(call) = expr
            && let FunctionArguments::List(list) = &mut call.args
            && list.args.iter().any(|argument| name_of(argument).is_some())
            && let name = call.name.to_string().to_lowercase()
            && let Some(entry) = Kind::ALL
                .map(Kind::entry)
                .into_iter()
                .find(|entry| entry.name == name)
        {
            let named = Vec::from_iter(list.args.iter().filter_map(name_of));
            let is_named = |(name, _): &(&str, &str)| {
                named.iter().any(|given| given.eq_ignore_ascii_case(name))
            };
            let first = entry.required.max(list.args.len() - named.len());
            let last = entry.parameters.iter().rposition(is_named).unwrap_or(0);
            let skipped = entry.parameters.get(first..last).unwrap_or_default();
            list.args
                .extend(skipped.iter().filter(|parameter| !is_named(parameter)).map(
                    |(name, _)| FunctionArg::Named {
                        name: (*name).into(),
                        arg: Expr::value(Value::Null).into(),
                        operator: FunctionArgOperator::RightArrow,
                    },
                ));
        }
        ControlFlow::Continue(())
    }
}

fn name_of(argument: &FunctionArg) -> Option<String> {
    match argument {
        FunctionArg::Named { name, .. }
        | FunctionArg::ExprNamed {
            name: Expr::Identifier(name),
            ..
        } => Some(name.value.clone()),
        _ => None,
    }
}
