//! What Tab completes in the shell: tables, columns, functions, and paths within quotes.

use std::collections::BTreeSet;

use datafusion::prelude::SessionContext;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

/// The names that a session knows.
pub struct Names(BTreeSet<String>);

impl Names {
    pub async fn of(ctx: &SessionContext) -> Self {
        let state = ctx.state();
        let functions = (state.scalar_functions().keys())
            .chain(state.aggregate_functions().keys())
            .chain(state.window_functions().keys())
            .chain(state.table_functions().keys());
        let mut names = BTreeSet::from_iter(functions.cloned());
        let defaults = &state.config_options().catalog;
        let catalog = ctx.catalog(&defaults.default_catalog);
        if let Some(schema) = catalog.and_then(|catalog| catalog.schema(&defaults.default_schema)) {
            for name in schema.table_names() {
                if let Ok(Some(table)) = schema.table(&name).await {
                    names.extend(
                        table
                            .schema()
                            .fields()
                            .iter()
                            .map(|field| field.name().clone()),
                    );
                }
                names.insert(name);
            }
        }
        Self(names)
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The name as SQL has to spell it.
fn spelled(name: &str) -> Pair {
    let replacement = match name
        .chars()
        .all(|letter| is_in_name(letter) && !letter.is_uppercase())
    {
        true => name.to_owned(),
        false => format!("\"{}\"", name.replace('"', "\"\"")),
    };
    Pair {
        display: name.to_owned(),
        replacement,
    }
}

impl Completer for Names {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..cursor];
        if typed.matches('\'').count() % 2 == 1 {
            return FilenameCompleter::new().complete_path(line, cursor);
        }
        let start = typed.trim_end_matches(is_in_name).len();
        let word = typed[start..].to_lowercase();
        let fitting = self
            .0
            .iter()
            .filter(|name| name.to_lowercase().starts_with(&word));
        Ok((start, fitting.map(|name| spelled(name)).collect()))
    }
}

impl Hinter for Names {
    type Hint = String;
}

impl Highlighter for Names {}

impl Validator for Names {}

impl Helper for Names {}
