//! What the scheduler and the executors have in common. Their flags have Ballista's names.

use std::net::{IpAddr, SocketAddr};

use ballista_core::extension::SessionConfigExt;
use datafusion::prelude::SessionConfig;
use log::{LevelFilter, Log, Metadata, Record};
use tokio::net::TcpListener;

use crate::MAX_MESSAGE_BYTES;

pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

#[derive(Clone, clap::Args)]
pub struct Server {
    /// The address to listen on. There is no authentication, so keep it to a network you trust
    #[arg(long, default_value = "127.0.0.1")]
    bind_host: IpAddr,

    /// The name or address by which the other processes reach this one [default: --bind-host]
    #[arg(long)]
    external_host: Option<String>,

    /// off, error, warn, info or debug
    #[arg(long, default_value = "warn", value_parser = parse_level)]
    log_level_setting: LevelFilter,
}

impl Server {
    /// Starts logging, and gives the host that the others are told.
    pub fn start(&self) -> Result<String> {
        log::set_logger(&StandardError).map_err(|error| error.to_string())?;
        log::set_max_level(self.log_level_setting);
        match &self.external_host {
            Some(host) => Ok(host.clone()),
            None if self.bind_host.is_unspecified() => Err(format!(
                "--bind-host {} needs --external-host, the name by which the others reach this machine",
                self.bind_host
            )
            .into()),
            None => Ok(self.host_in_urls()),
        }
    }

    pub fn host_in_urls(&self) -> String {
        match self.bind_host {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => format!("[{address}]"),
        }
    }

    pub async fn listen(&self, port: u16) -> Result<TcpListener> {
        let address = SocketAddr::new(self.bind_host, port);
        let listener = TcpListener::bind(address).await;
        Ok(listener.map_err(|error| format!("cannot listen on {address}: {error}"))?)
    }
}

/// Ballista's own settings. Those of a query travel with its stages.
pub fn ballista_config() -> SessionConfig {
    SessionConfig::new_with_ballista().with_ballista_grpc_client_max_message_size(MAX_MESSAGE_BYTES)
}

fn parse_level(text: &str) -> Result<LevelFilter, &'static str> {
    text.parse()
        .or(Err("expected off, error, warn, info or debug"))
}

struct StandardError;

impl Log for StandardError {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        use std::io::Write;
        let _ = writeln!(std::io::stderr(), "{}: {}", record.level(), record.args());
    }

    fn flush(&self) {}
}
