//! `nvl` and `ifnull` turn decimals into floats and dates into text. `nvl2` gives its result the
//! type of the value that it only tests. `coalesce` refuses a quoted string beside a date.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::ScalarUDF;
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{CaseWhen, Expr, VisitorMut};

use super::scalar::{Remedy, replace};
use crate::compat::syntax::tree::{Flow, arguments, function_name};

/// Makes `nvl` and `ifnull` other names of `coalesce`.
pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["coalesce"], &TextAsTime)?;
    let coalesce = state.udf("coalesce")?.as_ref().clone();
    state
        .register_udf(Arc::new(coalesce.with_aliases(["nvl", "ifnull"])))
        .map(drop)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct TextAsTime;

impl Remedy for TextAsTime {
    fn coerce_types(&self, function: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
        function.coerce_types(types).or_else(|error| {
            let time = types.iter().find(|it| it.is_temporal()).ok_or(error)?;
            let types = types
                .iter()
                .map(|it| if it.is_string() { time } else { it });
            function.coerce_types(&Vec::from_iter(types.cloned()))
        })
    }
}

/// Turns `nvl2` into `CASE`.
pub struct Nvl2;

impl VisitorMut for Nvl2 {
    type Break = DataFusionError;

    fn post_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        if let Expr::Function(call) = expr
            && function_name(call).is_some_and(|name| name == "nvl2")
            && let Some(&[tested, present, absent]) = arguments(call).as_deref()
        {
            let condition = Expr::IsNotNull(Box::new(tested.clone()));
            *expr = Expr::Case {
                case_token: AttachedToken::empty(),
                end_token: AttachedToken::empty(),
                operand: None,
                conditions: vec![CaseWhen {
                    condition,
                    result: present.clone(),
                }],
                else_result: Some(Box::new(absent.clone())),
            };
        }
        Flow::Continue(())
    }
}
