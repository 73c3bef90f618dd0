//! The command line.

use std::path::PathBuf;

use binfuse::Device;
use binfuse_sql::{Parameter, parse_bytes};
use clap::{Parser, Subcommand};

use crate::printer::Format;

/// SQL with fast binning, sorted search and signal windows. With no -c or -f, opens a shell, or
/// reads standard input if that is not a terminal.
#[derive(Parser)]
#[command(name = "binfuse", version, args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub subcommand: Option<Command>,

    /// Run these statements, after any files
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub command: Vec<String>,

    /// Run the statements in these files
    #[arg(short, long, num_args = 1..)]
    pub file: Vec<PathBuf>,

    /// A value for $NAME in the statements, such as day=2024-05-01
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parse_parameter)]
    pub parameters: Vec<(String, Parameter)>,

    /// How to print results
    #[arg(long, value_enum, default_value = "automatic")]
    pub format: Format,

    /// The most rows to show in a table, or inf
    #[arg(long, default_value = "40", value_parser = parse_row_limit)]
    pub maxrows: usize,

    /// The memory that sorts, joins, aggregates and writers may use, such as 512m or 10g
    /// [default: three quarters of what there is]
    #[arg(short, long, value_parser = parse_bytes)]
    pub memory_limit: Option<usize>,

    /// Print results and errors only
    #[arg(short, long)]
    pub quiet: bool,

    /// auto, cpu, cuda, cuda:N or wgpu [default: BINFUSE_DEVICE, or auto]
    #[arg(long)]
    pub device: Option<Device>,

    /// Run queries on the cluster whose scheduler this is
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "df://HOST:PORT")]
    pub cluster: Option<binfuse_cluster::Cluster>,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the devices, and why any cannot be used
    Devices,
    /// Run a cluster's scheduler. Whoever can reach its port can run queries.
    #[cfg(feature = "cluster")]
    Scheduler(binfuse_cluster::Scheduler),
    /// Run one of a cluster's executors. Whoever can reach its ports can run queries.
    #[cfg(feature = "cluster")]
    Executor(binfuse_cluster::Executor),
}

fn parse_parameter(text: &str) -> Result<(String, Parameter), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((
        name.trim_start_matches('$').to_owned(),
        Parameter::Written(value.to_owned()),
    ))
}

fn parse_row_limit(text: &str) -> Result<usize, String> {
    match text {
        "inf" => Ok(usize::MAX),
        _ => text
            .parse()
            .map_err(|_| "expected a number or inf".to_owned()),
    }
}
