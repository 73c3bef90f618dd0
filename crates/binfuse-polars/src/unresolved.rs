//! An expression that is planned when Polars first gives the types of its leaves.

use std::any::Any;
use std::sync::{Mutex, PoisonError};

use binfuse_polars_core::Node;
use polars::prelude::*;
use polars_plan::prelude::FunctionOptions;

use crate::emit::{Resolved, fallible, resolve};
use crate::syntax::{Part, Syntax};

/// What a plan prints, and how ours are told from other functions, whose `as_any` panics.
const NAME: &str = "binfuse";

/// One function of the leaves.
pub(crate) fn expression(syntax: Syntax) -> Expr {
    // Polars names a result after its first operand, or the first result of a `when`.
    let mut position = syntax.parts.len() - 1;
    let named_by = loop {
        position = match &syntax.parts[position] {
            Part::Leaf(_) => break Some(position),
            Part::Literal(_) | Part::List(_) => break None,
            Part::Binary(_, first, _) | Part::Cast(first, _) => *first,
            Part::Node(Node::When(branches, _)) => branches[0].1,
            Part::Node(node) => node.operands()[0],
        };
    };
    // A computed list may turn out to be a whole column.
    let has_computed_lists = syntax.parts.iter().any(|part| {
        matches!(part, Part::Node(Node::Call(function, operands))
            if function.is_search() && operands[1..].iter().any(|at| !matches!(syntax.parts[*at], Part::List(_) | Part::Literal(_))))
    });
    let named_by = named_by.map(|position| {
        syntax.parts[..position]
            .iter()
            .filter(|part| matches!(part, Part::Leaf(_)))
            .count()
    });
    let mut input: Vec<Expr> = syntax.leaves().cloned().collect();
    let first = named_by.unwrap_or_else(|| {
        input.push(lit(true));
        input.len() - 1
    });
    input.swap(0, first);
    input.extend(syntax.can_fail().then(fallible));
    Expr::AnonymousFunction {
        input,
        function: new_column_udf(Unresolved {
            syntax,
            first,
            plans: Mutex::default(),
        }),
        options: if has_computed_lists {
            FunctionOptions::groupwise()
        } else {
            FunctionOptions::elementwise()
        },
        fmt_str: Box::new(NAME.into()),
    }
}

/// The parts of an expression that [`expression`] made.
pub(crate) fn of(expr: &Expr) -> Option<Syntax> {
    match expr {
        Expr::AnonymousFunction {
            function: LazySerde::Deserialized(function),
            fmt_str,
            ..
        } if **fmt_str == NAME => function
            .as_any()
            .downcast_ref::<Unresolved>()
            .map(|own| own.syntax.clone()),
        _ => None,
    }
}

struct Unresolved {
    syntax: Syntax,
    /// The input that was swapped to the front, to name the result.
    first: usize,
    plans: Mutex<Vec<(Schema, Arc<Resolved>)>>,
}

impl Unresolved {
    /// The plan over columns that are named after the inputs' positions, and their schema.
    fn plan<'a>(
        &self,
        types: impl Iterator<Item = &'a DataType>,
    ) -> PolarsResult<(Schema, Arc<Resolved>)> {
        let field = |(at, dtype): (usize, &DataType)| {
            Ok(Field::new(
                at.to_string().into(),
                dtype.clone().materialize_unknown(true)?,
            ))
        };
        let schema: Schema = types.enumerate().map(field).collect::<PolarsResult<_>>()?;
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = plans.iter().find(|(known, _)| *known == schema) {
            return Ok(known.clone());
        }
        let mut leaves: Vec<Expr> = schema.iter_names().cloned().map(col).collect();
        leaves.swap(0, self.first);
        let resolved = Arc::new(resolve(&self.syntax, leaves, &schema)?);
        Ok(plans.push_mut((schema, resolved)).clone())
    }
}

/// Evaluates an expression over the inputs, which may differ in length.
fn evaluate(expr: &Expr, inputs: &[Column]) -> PolarsResult<Column> {
    let input = |expr: &Expr| match expr {
        Expr::Column(position) => inputs.get(position.parse::<usize>().ok()?),
        _ => None,
    };
    if let Some(column) = input(expr) {
        return Ok(column.clone());
    }
    let bound = expr.clone().map_expr(|part| {
        input(&part).map_or(part, |column| lit(column.as_materialized_series().clone()))
    });
    Ok(DataFrame::empty()
        .lazy()
        .select([bound])
        .collect()?
        .into_columns()
        .swap_remove(0))
}

impl ColumnsUdf for Unresolved {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn call_udf(&self, inputs: &mut [Column]) -> PolarsResult<Column> {
        let result = match &*self.plan(inputs.iter().map(Column::dtype))?.1 {
            Resolved::Native(expr) => evaluate(expr, inputs),
            Resolved::Fused(program, operands) => program.run(
                &operands
                    .iter()
                    .map(|expr| evaluate(expr, inputs))
                    .collect::<PolarsResult<Vec<_>>>()?,
            ),
        };
        Ok(result?.with_name(inputs[0].name().clone()))
    }
}

impl AnonymousColumnsUdf for Unresolved {
    fn as_column_udf(self: Arc<Self>) -> Arc<dyn ColumnsUdf> {
        self
    }

    fn deep_clone(self: Arc<Self>) -> Arc<dyn AnonymousColumnsUdf> {
        self
    }

    fn get_field(&self, _: &Schema, inputs: &[Field]) -> PolarsResult<Field> {
        let (schema, resolved) = self.plan(inputs.iter().map(Field::dtype))?;
        let field = match &*resolved {
            Resolved::Native(expr) => expr.to_field(&schema),
            Resolved::Fused(program, _) => program.field(),
        };
        Ok(field?.with_name(inputs[0].name().clone()))
    }
}
