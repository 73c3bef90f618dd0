//! The interactive shell.

use binfuse_datafusion::sql;
use rustyline::Editor;
use rustyline::config::{CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;

use crate::Result;
use crate::completion::Names;
use crate::session::Session;

const HELP: &str =
    "End each statement with a semicolon. Tab completes a name, and Ctrl-C stops a query.
\\d lists the tables, \\d NAME describes one, \\? shows this, and \\q or Ctrl-D quits.";

pub async fn run(session: &Session) -> Result<()> {
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .build();
    let mut editor = Editor::<Names, DefaultHistory>::with_config(config)?;
    let history = dirs::home_dir().map(|home| home.join(".binfuse_history"));
    // The shell works as well without a history, so trouble with that file is ignored.
    let _ = history.as_ref().map(|path| editor.load_history(path));
    if !session.quiet {
        println!("binfuse {}\n{HELP}", env!("CARGO_PKG_VERSION"));
    }
    let mut typed = String::new();
    loop {
        if typed.is_empty() {
            editor.set_helper(Some(Names::of(&session.ctx).await));
        }
        let line = match editor.readline(if typed.is_empty() {
            "binfuse> "
        } else {
            "      -> "
        }) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => {
                typed.clear();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let words: Vec<_> = line
            .split_whitespace()
            .filter(|_| typed.is_empty())
            .collect();
        let script = match words[..] {
            ["\\q" | "quit" | "exit" | "quit;" | "exit;"] => return Ok(()),
            ["\\d"] => "SHOW TABLES".to_owned(),
            ["\\d", table] => format!("DESCRIBE {table}"),
            [command, ..] if command.starts_with('\\') => {
                println!("{HELP}");
                continue;
            }
            _ => {
                typed += &line;
                typed.push('\n');
                if !sql::is_complete(&session.ctx, &typed) {
                    continue;
                }
                editor.add_history_entry(typed.trim_end())?;
                let _ = history.as_ref().map(|path| editor.append_history(path));
                std::mem::take(&mut typed)
            }
        };
        let outcome = tokio::select! {
            outcome = session.run_script(None, &script) => outcome,
            _ = tokio::signal::ctrl_c() => Err("stopped".into()),
        };
        if let Err(error) = outcome {
            eprintln!("Error: {error}");
        }
    }
}
