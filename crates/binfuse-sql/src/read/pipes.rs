//! Standard input and pipes, which are copied to a temporary file.
//!
//! A statement may read a table twice, and its types come from all its rows.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::SpillFile;
use tokio::sync::Mutex;

/// All that came through a pipe. The copy is removed when this is dropped.
pub struct Pipe {
    pub name: String,
    /// The format that its first bytes suggest, since its name seldom has an ending.
    pub format: &'static str,
    copy: Arc<dyn SpillFile>,
}

impl Pipe {
    pub fn copy(&self) -> Result<&Path> {
        (self.copy.path()).ok_or_else(|| exec_datafusion_err!("a pipe needs a temporary folder"))
    }

    fn drain(name: String, copy: Arc<dyn SpillFile>) -> Result<Self> {
        let mut pipe = Self {
            name,
            format: "csv",
            copy,
        };
        io::copy(
            &mut File::open(&pipe.name)?,
            &mut File::create(pipe.copy()?)?,
        )?;
        let mut head = Vec::new();
        File::open(pipe.copy()?)?.take(64).read_to_end(&mut head)?;
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
        pipe.format = match head.trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => "parquet",
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xff, 0xff, 0xff, 0xff, ..] => "arrow",
            [b'{', ..] | [b'[', b'{' | b'\n' | b'\r' | b' ', ..] => "json",
            _ => "csv",
        };
        Ok(pipe)
    }
}

/// What a session has read from its process's own descriptors, which cannot be read again. A named
/// pipe can be, and then has new rows.
#[derive(Default)]
pub struct Pipes(Mutex<HashMap<FileId, Arc<Pipe>>>);

type FileId = (u64, u64);

impl Pipes {
    /// There is none if the path is not a pipe.
    pub async fn read(&self, path: &str, state: &dyn Session) -> Result<Option<Arc<Pipe>>> {
        let is_descriptor = path == "/dev/stdin"
            || path.starts_with("/dev/fd/")
            || path.starts_with("/proc/self/fd/");
        let Some(id) = fs::metadata(path)
            .ok()
            .and_then(|it| identify(&it, is_descriptor))
        else {
            return Ok(None);
        };
        let mut known = self.0.lock().await;
        if let Some(pipe) = known.get(&id).filter(|_| is_descriptor) {
            return Ok(Some(pipe.clone()));
        }
        let copy = (state.runtime_env().disk_manager).create_tmp_file("a pipe")?;
        let name = path.to_owned();
        let pipe = SpawnedTask::spawn_blocking(move || Pipe::drain(name, copy)).join_unwind();
        let pipe = Arc::new((pipe.await).map_err(|error| exec_datafusion_err!("{error}"))??);
        if is_descriptor {
            known.insert(id, pipe.clone());
        }
        Ok(Some(pipe))
    }
}

#[cfg(unix)]
fn identify(file: &fs::Metadata, is_descriptor: bool) -> Option<FileId> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    (file.file_type().is_fifo() || is_descriptor && !file.is_dir())
        .then(|| (file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identify(_: &fs::Metadata, _: bool) -> Option<FileId> {
    None
}
