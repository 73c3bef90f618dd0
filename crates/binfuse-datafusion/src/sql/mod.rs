//! Runs SQL in which `where(...)` parses in every position.
//!
//! DataFusion's default dialect allows a comma at the end of a select list, so it reads
//! `SELECT x, where(...)` as the start of a `WHERE` clause.

mod depth;
mod skipped_arguments;

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::{Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::{self, CopyToSource, DFParserBuilder};
use datafusion::sql::sqlparser::ast::{VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// One statement of a script, not yet parsed: earlier ones may change how it is read.
#[derive(Clone, Debug)]
pub struct Statement {
    tokens: Vec<TokenWithSpan>,
    script: Arc<str>,
}

fn dialect(state: &SessionState) -> Result<Box<dyn Dialect>> {
    let name = &state.config_options().sql_parser.dialect;
    dialect_from_str(name).ok_or_else(|| plan_datafusion_err!("unknown SQL dialect {name}"))
}

fn is_blank(token: &TokenWithSpan) -> bool {
    matches!(token.token, Token::Whitespace(_))
}

fn tokenize(ctx: &SessionContext, script: &str) -> Result<Vec<TokenWithSpan>> {
    let tokens = Tokenizer::new(&*dialect(&ctx.state())?, script).tokenize_with_location();
    Ok(tokens.map_err(ParserError::from)?)
}

/// The statements between a script's semicolons.
pub fn split(ctx: &SessionContext, script: &str) -> Result<Vec<Statement>> {
    let tokens = tokenize(ctx, script)?;
    let script = Arc::<str>::from(script);
    let pieces = tokens.split(|token| token.token == Token::SemiColon);
    let pieces = pieces.filter(|tokens| !tokens.iter().all(is_blank));
    Ok(pieces
        .map(|tokens| Statement {
            tokens: tokens.to_vec(),
            script: script.clone(),
        })
        .collect())
}

/// Whether a script ends after a statement, rather than within one or within quotes.
pub fn is_complete(ctx: &SessionContext, script: &str) -> bool {
    tokenize(ctx, script).is_ok_and(|tokens| {
        tokens
            .iter()
            .rfind(|token| !is_blank(token))
            .is_none_or(|last| last.token == Token::SemiColon)
    })
}

/// [`SessionContext::sql`], but with `where(...)` in any position.
pub async fn run(ctx: &SessionContext, statement: &str) -> Result<DataFrame> {
    match &split(ctx, statement)?[..] {
        [only] => only.run(ctx).await,
        others => plan_err!("expected one SQL statement, but found {}", others.len()),
    }
}

impl Statement {
    /// The line of the script on which it starts, from 1.
    pub fn line(&self) -> u64 {
        self.tokens
            .iter()
            .find(|token| !is_blank(token))
            .map_or(1, |token| token.span.start.line)
    }

    /// Its first words, on one line and without comments.
    pub fn summary(&self) -> String {
        const LENGTH: usize = 60;
        let mut text = String::new();
        for word in self.tokens.split(is_blank).filter(|word| !word.is_empty()) {
            if text.len() > LENGTH {
                break;
            }
            text.extend((!text.is_empty()).then_some(' '));
            text.extend(word.iter().map(ToString::to_string));
        }
        if text.len() > LENGTH {
            text.replace_range(text.floor_char_boundary(LENGTH).., "...");
        }
        text
    }

    /// The whole script that it is part of.
    pub fn script(&self) -> &str {
        &self.script
    }

    /// The same statement, with each token replaced.
    #[must_use]
    pub fn map_tokens(&self, mut replace: impl FnMut(&Token) -> Token) -> Self {
        let tokens = self.tokens.iter();
        Self {
            tokens: tokens
                .map(|old| TokenWithSpan::new(replace(&old.token), old.span))
                .collect(),
            script: self.script.clone(),
        }
    }

    /// The tables that it names, which can be known even if it cannot be planned.
    pub fn tables(&self, ctx: &SessionContext) -> Result<Vec<TableReference>> {
        let state = ctx.state();
        let quoted = self.with_calls_quoted();
        state.resolve_table_references(&quoted.as_ref().unwrap_or(self).parse(&state)?)
    }

    /// Its syntax tree. If that cannot be had or planned, try [`Self::with_calls_quoted`].
    pub fn parse(&self, state: &SessionState) -> Result<parser::Statement> {
        depth::check_tokens(&self.tokens)?;
        let dialect = dialect(state)?;
        // So that an error at the end of the statement has a place too.
        let last = self.tokens.iter().rfind(|token| !is_blank(token));
        let end = last.map(|last| TokenWithSpan::at(Token::EOF, last.span.end, last.span.end));
        let mut parser =
            DFParserBuilder::new(Vec::from_iter(self.tokens.iter().cloned().chain(end)))
                .with_dialect(&*dialect)
                .with_recursion_limit(state.config_options().sql_parser.recursion_limit.get())
                .build()?;
        let statement = parser.parse_statements()?.pop_front();
        let mut statement =
            depth::check(statement.ok_or_else(|| plan_datafusion_err!("empty statement"))?)?;
        let _ = visit(&mut statement, &mut skipped_arguments::SkippedArguments);
        Ok(statement)
    }

    /// The logical plan, with nothing run.
    pub async fn plan(&self, ctx: &SessionContext) -> Result<LogicalPlan> {
        let state = &ctx.state();
        let plan = |statement: Result<_>| async { state.statement_to_plan(statement?).await };
        // DataFusion's own reading comes first, so whatever it accepts keeps its meaning.
        match plan(self.parse(state)).await {
            Ok(plan) => Ok(plan),
            Err(error) => plan(self.with_calls_quoted().ok_or(error)?.parse(state)).await,
        }
    }

    /// Plans the statement. As with [`SessionContext::sql`], a query runs when it is read.
    pub async fn run(&self, ctx: &SessionContext) -> Result<DataFrame> {
        ctx.execute_logical_plan(self.plan(ctx).await?).await
    }

    /// The statement with each `where` quoted that stands where only a call can, if there are any.
    pub fn with_calls_quoted(&self) -> Option<Self> {
        let mut tokens = self.tokens.clone();
        let mut words: Vec<_> = tokens.iter_mut().filter(|token| !is_blank(token)).collect();
        let is_keyword =
            |token: &Token, keyword| matches!(token, Token::Word(word) if word.keyword == keyword);
        let mut changed = false;
        for at in 1..words.len().saturating_sub(1) {
            let (before, after) = (&words[at - 1].token, &words[at + 1].token);
            if is_keyword(&words[at].token, Keyword::WHERE)
                && *before == Token::Comma
                && *after == Token::LParen
            {
                words[at].token = Token::make_word("where", Some('"'));
                changed = true;
            }
        }
        let script = self.script.clone();
        changed.then_some(Self { tokens, script })
    }
}

/// Visits all the SQL in a statement, within DataFusion's own kinds too.
pub fn visit<V: VisitorMut>(
    statement: &mut parser::Statement,
    visitor: &mut V,
) -> ControlFlow<V::Break> {
    match statement {
        parser::Statement::Statement(statement) => statement.visit(visitor),
        parser::Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        parser::Statement::CreateExternalTable(table) => table.columns.visit(visitor),
        parser::Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => query.visit(visitor),
            CopyToSource::Relation(_) => ControlFlow::Continue(()),
        },
        parser::Statement::Reset(_) => ControlFlow::Continue(()),
    }
}
