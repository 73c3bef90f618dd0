//! A hidden folder beside an output, in which its next version is written.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

const ENDING: &str = ".binfuse-staging";
const LOCK: &str = "lock";

/// Holds the earlier output between two renames, where the file system cannot exchange names.
const SET_ASIDE: &str = "earlier";

/// The targets for which this process has staged something, and whether each is a folder.
static OPENED: Mutex<Vec<(PathBuf, bool)>> = Mutex::new(Vec::new());

/// The writers of a failed statement take a moment to stop, and can bring its staging folder back.
/// Call this when no other thread is left.
pub fn remove_leftovers() {
    let opened = OPENED.lock().map(|opened| opened.clone());
    for (target, is_folder) in opened.unwrap_or_default() {
        if folder_for(&target).is_some_and(|folder| folder.exists()) {
            drop(Staging::open(&target, is_folder));
        }
    }
}

fn folder_for(target: &Path) -> Option<PathBuf> {
    // With `=` in its name, readers would take it for a partition.
    let name = target.file_name()?.to_string_lossy().replace('=', "%3D");
    Some(target.with_file_name(format!(".{name}{ENDING}")))
}

/// The files of [`files_in`], without those that killed jobs have staged.
pub fn published_files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut published = Vec::new();
    for file in files_in(folder)? {
        let is_staging = |path: &&Path| path.to_string_lossy().ends_with(ENDING);
        match file.ancestors().skip(1).find(is_staging) {
            Some(staging) => drop(lock(&folder.join(staging))?),
            None => published.push(file),
        }
    }
    Ok(published)
}

/// Keeps other jobs from writing the same output. Dropping it removes what was not published, and
/// after a kill the next job to open it does.
pub struct Staging {
    target: PathBuf,
    folder: PathBuf,
    new_output: PathBuf,
    _lock: File,
}

impl Staging {
    pub fn open(target: &Path, is_folder: bool) -> io::Result<Self> {
        // Write through links, rather than replace them.
        let target = fs::canonicalize(target).unwrap_or_else(|_| target.components().collect());
        if target.exists()
            && !(if is_folder {
                target.is_dir()
            } else {
                target.is_file()
            })
        {
            return Err(io::Error::other(match is_folder {
                true => "it is not a folder, and the name of a single file needs an extension",
                false => "it is not a regular file",
            }));
        }
        let (Some(parent), Some(folder)) = (target.parent(), folder_for(&target)) else {
            return Err(io::Error::other("choose a folder within it"));
        };
        fs::create_dir_all(parent)?;
        let lock = lock(&folder)?;
        if let Ok(mut opened) = OPENED.lock() {
            opened.push((target.clone(), is_folder));
        }
        // The writers of a failed attempt may not have stopped yet, so each attempt has its own name.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let staging = Self {
            new_output: folder.join(format!("new-{}", now.as_nanos())),
            target,
            folder,
            _lock: lock,
        };
        staging.clear()?;
        if is_folder {
            fs::create_dir(&staging.new_output)?;
        }
        Ok(staging)
    }

    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Where to write the file or folder.
    pub fn new_output(&self) -> &Path {
        &self.new_output
    }

    /// In one step, so that a reader or a crash finds either version whole. The files at the `kept`
    /// paths within a folder are in both.
    pub fn replace_target(&self, kept: &[String]) -> io::Result<()> {
        let (new, target) = (&self.new_output, &self.target);
        kept.iter()
            .try_for_each(|path| self.keep(Path::new(path)))?;
        flush_tree(new)?;
        if let Ok(earlier) = fs::metadata(target) {
            fs::set_permissions(new, earlier.permissions())?;
        }
        if !target.is_dir() {
            fs::rename(new, target)?;
        } else if exchange(new, target).is_err() {
            fs::rename(target, self.folder.join(SET_ASIDE)).map_err(|error| {
                io::Error::other(format!("{error}; if it is a mount point, write within it"))
            })?;
            fs::rename(new, target)?;
        }
        target.parent().map_or(Ok(()), flush)
    }

    /// Gives the new output a file of the target, as a link if the file system has those.
    fn keep(&self, file: &Path) -> io::Result<()> {
        for folder in Vec::from_iter(file.ancestors().skip(1)).into_iter().rev() {
            let new = self.new_output.join(folder);
            if !new.exists() {
                fs::create_dir(&new)?;
                fs::set_permissions(new, fs::metadata(self.target.join(folder))?.permissions())?;
            }
        }
        let (old, new) = (self.target.join(file), self.new_output.join(file));
        fs::hard_link(&old, &new).or_else(|_| fs::copy(old, new).map(drop))
    }

    pub fn add_to_target(&self) -> io::Result<()> {
        flush_tree(&self.new_output)?;
        let files = files_in(&self.new_output)?;
        let folders = || files.iter().filter_map(|file| file.parent());
        folders().try_for_each(|folder| fs::create_dir_all(self.target.join(folder)))?;
        for file in &files {
            fs::rename(self.new_output.join(file), self.target.join(file))?;
        }
        folders().try_for_each(|folder| flush(&self.target.join(folder)))
    }

    fn clear(&self) -> io::Result<()> {
        let set_aside = self.folder.join(SET_ASIDE);
        if set_aside.exists() && !self.target.exists() {
            fs::rename(set_aside, &self.target)?;
        }
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.file_name() != LOCK {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The lock goes last. What cannot be removed now is removed by the next run.
        let _ = (self.clear())
            .and_then(|()| fs::remove_file(self.folder.join(LOCK)))
            .and_then(|()| fs::remove_dir(&self.folder));
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    let mut builder = fs::DirBuilder::new();
    // The output may be private, and gets its permissions only when it is published.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let path = folder.join(LOCK);
    let file = File::create(&path)?;
    match file.try_lock() {
        // A job that has just finished removes the file that it had locked.
        Ok(()) if path.exists() => Ok(file),
        Ok(()) | Err(TryLockError::WouldBlock) => {
            Err(io::Error::other("another job is writing it"))
        }
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// All but the folders below a folder, as relative paths. Links are not followed.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => files.extend(files_in(&entry.path())?.iter().map(|file| name.join(file))),
            false => files.push(name),
        }
    }
    Ok(files)
}

/// A full disk may show only here, and a crash must not leave the new name on unwritten data.
fn flush_tree(path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        return Ok(());
    }
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| flush_tree(&entry?.path()))?;
    }
    flush(path)
}

fn flush(path: &Path) -> io::Result<()> {
    match path.is_dir() {
        // Not every system can flush a folder.
        true => File::open(path)
            .and_then(|folder| folder.sync_all())
            .or(Ok(())),
        false => File::open(path)?.sync_all(),
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
