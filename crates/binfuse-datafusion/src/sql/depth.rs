//! Refuses a statement so deep that planning it would overflow the stack.
//!
//! The parser limits nested parentheses, but builds chains such as `a + b + c` without recursion.

use std::ops::ControlFlow;

use datafusion::common::{Result, plan_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{Expr, VisitorMut};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// The longest chain of operators, and the most joins and set operations. Planning takes the square
/// of either.
const MAX_CHAIN: usize = 10_000;

pub(super) fn check_tokens(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::{EXCEPT, INTERSECT, JOIN, UNION};
    let links = |token: &&TokenWithSpan| matches!(&token.token, Token::Word(word) if [UNION, EXCEPT, INTERSECT, JOIN].contains(&word.keyword));
    match tokens.iter().filter(links).count() {
        0..=MAX_CHAIN => Ok(()),
        _ => plan_err!("a statement may have at most {MAX_CHAIN} joins and set operations"),
    }
}

pub(super) fn check(mut statement: Statement) -> Result<Statement> {
    if super::visit(&mut statement, &mut Depth(0)).is_continue() {
        return Ok(statement);
    }
    // Even dropping it would recurse.
    std::mem::forget(statement);
    plan_err!("an expression may chain at most {MAX_CHAIN} operators and casts")
}

struct Depth(usize);

impl VisitorMut for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<()> {
        if self.0 > MAX_CHAIN {
            return ControlFlow::Break(());
        }
        self.0 += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &mut Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}
