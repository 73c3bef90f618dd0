//! Runs SQL in which `where(...)` parses in every position.
//!
//! DataFusion's default dialect allows a comma at the end of a select list, so it reads
//! `SELECT x, where(...)` as the start of a `WHERE` clause.

use datafusion::common::{Result, TableReference, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SessionConfig, SessionContext};
use datafusion::sql::parser::{self, DFParserBuilder};
use datafusion::sql::sqlparser::dialect::{Dialect, dialect_from_str};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// Each batch costs DataFusion some microseconds, which at its default of 8,192 rows is a quarter
/// of a simple fused query's time.
const BATCH_ROWS: usize = 32_768;

/// The configuration of binfuse's own sessions. `DATAFUSION_*` variables override it.
pub fn session_config() -> Result<SessionConfig> {
    let config = SessionConfig::from_env()?.with_information_schema(true);
    Ok(match std::env::var_os("DATAFUSION_EXECUTION_BATCH_SIZE") {
        Some(_) => config,
        None => config.with_batch_size(BATCH_ROWS),
    })
}

/// One statement of a script, not yet parsed: earlier ones may change how it is read.
#[derive(Clone, Debug)]
pub struct Statement {
    tokens: Vec<TokenWithSpan>,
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
    let pieces = tokens.split(|token| token.token == Token::SemiColon);
    let pieces = pieces.filter(|tokens| !tokens.iter().all(is_blank));
    Ok(pieces
        .map(|tokens| Statement {
            tokens: tokens.to_vec(),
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

    /// The tables that it names, which can be known even if it cannot be planned.
    pub fn tables(&self, ctx: &SessionContext) -> Result<Vec<TableReference>> {
        let state = ctx.state();
        let tokens = self.with_calls_quoted();
        state.resolve_table_references(&parse(&state, tokens.unwrap_or(self.tokens.clone()))?)
    }

    /// The logical plan, with nothing run.
    pub async fn plan(&self, ctx: &SessionContext) -> Result<LogicalPlan> {
        self.plan_amended(ctx, |_, _| Ok(())).await
    }

    /// The logical plan, after `amend` has changed or refused the parsed statement.
    pub async fn plan_amended(
        &self,
        ctx: &SessionContext,
        amend: fn(&mut parser::Statement, &SessionState) -> Result<()>,
    ) -> Result<LogicalPlan> {
        let state = &ctx.state();
        let plan = |tokens| async move {
            let mut statement = parse(state, tokens)?;
            amend(&mut statement, state)?;
            crate::window_order::keep(state.statement_to_plan(statement).await?)
        };
        // DataFusion's own reading comes first, so whatever it accepts keeps its meaning.
        match plan(self.tokens.clone()).await {
            Ok(plan) => Ok(plan),
            Err(error) => plan(self.with_calls_quoted().ok_or(error)?).await,
        }
    }

    /// Plans the statement. As with [`SessionContext::sql`], a query runs when it is read.
    pub async fn run(&self, ctx: &SessionContext) -> Result<DataFrame> {
        ctx.execute_logical_plan(self.plan(ctx).await?).await
    }

    /// The tokens with each `where` quoted that stands where only a call can, if there are any.
    fn with_calls_quoted(&self) -> Option<Vec<TokenWithSpan>> {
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
        changed.then_some(tokens)
    }
}

fn parse(state: &SessionState, tokens: Vec<TokenWithSpan>) -> Result<parser::Statement> {
    let dialect = dialect(state)?;
    let mut parser = DFParserBuilder::new(tokens)
        .with_dialect(&*dialect)
        .with_recursion_limit(state.config_options().sql_parser.recursion_limit.get())
        .build()?;
    let statement = parser.parse_statements()?.pop_front();
    statement.ok_or_else(|| plan_datafusion_err!("empty statement"))
}
