//! A temporary folder to run the command in.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const BINFUSE: &str = env!("CARGO_BIN_EXE_binfuse");

pub struct Outcome {
    pub succeeded: bool,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        Self {
            succeeded: output.status.success(),
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Outcome {
    /// What it printed, having succeeded in silence.
    #[track_caller]
    pub fn rows(self) -> String {
        assert!(self.succeeded && self.stderr.is_empty(), "{}", self.stderr);
        self.stdout
    }

    /// It failed in good order, with a message that has all of these.
    #[track_caller]
    pub fn fails_with(self, causes: &[&str]) {
        let (code, message) = (self.code, self.stderr);
        assert_eq!(code, Some(1), "{message}{}", self.stdout);
        assert!(message.starts_with("Error: "), "{message}");
        assert!(!message.contains("panicked"), "{message}");
        assert!(
            causes.iter().all(|cause| message.contains(cause)),
            "{message}"
        );
    }
}

/// It holds a link to `examples`, and is the command's home as well.
pub struct Place {
    folder: TempDir,
    pub variables: Vec<(&'static str, String)>,
}

impl Place {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("binfuse test ")
            .tempdir()
            .unwrap();
        let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
        std::os::unix::fs::symlink(examples, folder.path().join("examples")).unwrap();
        let variables = Vec::new();
        Self { folder, variables }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A program that sees none of the tester's credentials, proxies or settings.
    pub fn program(&self, name: &str) -> Command {
        let kept = ["PATH", "XDG_RUNTIME_DIR", "LD_LIBRARY_PATH"];
        let mut command = Command::new(name);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())))
            .env("HOME", self.folder.path())
            .env("BINFUSE", BINFUSE)
            .envs(self.variables.clone());
        command
    }

    pub fn command(&self) -> Command {
        self.program(BINFUSE)
    }

    pub fn run_with(&self, options: &[&str], script: &str) -> Outcome {
        let mut command = self.command();
        let command = command.args(options).args(["--command", script]);
        // With -q, the rows that COPY has written would not be counted on standard output.
        let mut outcome = Outcome::from(command.output().unwrap());
        let lines = outcome.stderr.split_inclusive('\n');
        outcome.stderr = lines.filter(|line| !line.contains(" row(s) in ")).collect();
        outcome
    }

    pub fn run(&self, script: &str) -> Outcome {
        self.run_with(&[], script)
    }

    /// Runs a line of shell, in which `$BINFUSE` is the command.
    pub fn run_shell(&self, line: &str) -> Outcome {
        let output = self.program("sh").args(["-c", line]).output();
        output.unwrap().into()
    }

    /// Runs `job.sql` after a shell has set limits.
    pub fn run_limited(&self, limits: &str, script: &str) -> Outcome {
        self.write("job.sql", script);
        self.run_shell(&format!("{limits}; exec \"$BINFUSE\" -q -f job.sql"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The files at or below a name, hidden ones too, which others may be changing.
    pub fn files(&self, name: &str) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries
                    .flatten()
                    .flat_map(|entry| below(&entry.path()))
                    .collect(),
                Err(_) => Vec::from_iter(path.exists().then(|| path.to_owned())),
            }
        }
        below(&self.path(name))
    }

    pub fn contents(&self, name: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let read = |file: PathBuf| (file.clone(), fs::read(file).unwrap());
        self.files(name).into_iter().map(read).collect()
    }
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdout(Stdio::piped()).spawn();
        Self(child.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program())))
    }

    /// Reads it, and closes the pipe.
    pub fn first_line(&mut self) -> String {
        let mut lines = BufReader::new(self.0.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The deadline only keeps a broken build from hanging.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "gave up waiting"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn free_ports<const N: usize>() -> [u16; N] {
    let held = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    held.each_ref()
        .map(|port| port.local_addr().unwrap().port())
}
