//! Decides which of a folder's files a `COPY` removes.

use std::collections::{HashMap, HashSet};

use datafusion::common::{Result, exec_err};

use super::upload::UNFINISHED;
use crate::read::choice;
use crate::read::keys::Key;

/// Starts the name of each file that is written into a folder, so that a later run knows which
/// files it may replace.
pub const OURS: &str = "part-binfuse-";

/// Follows that in the name of the file that has only the columns.
pub const WITHOUT_ROWS: &str = "empty.";

/// Notes that other programs leave, and that go with the files they describe.
const DISPOSABLE: [&str; 3] = ["_SUCCESS", ".DS_Store", UNFINISHED];

const OPTION: &str = "binfuse.replace";

/// What becomes of the partitions that a `COPY` does not write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replace {
    /// They are kept.
    Partitions,
    /// They are removed.
    All,
    /// The statement does not say, so there must be none.
    Unsaid,
}

/// A folder's files, by their paths within it, when a `COPY` has been published.
#[derive(Default)]
pub struct Outcome {
    pub removed: Vec<String>,
    pub kept: Vec<String>,
}

impl Replace {
    /// Takes it out of a statement's options.
    pub fn take(options: &mut HashMap<String, String>, is_partitioned: bool) -> Result<Self> {
        let given = choice(
            options,
            OPTION,
            [("partitions", Self::Partitions), ("all", Self::All)],
        )?;
        options.remove(OPTION);
        match (given, is_partitioned) {
            (Some(Self::Partitions), false) => {
                exec_err!("{OPTION} 'partitions' needs PARTITIONED BY")
            }
            (_, false) => Ok(Self::All),
            (given, true) => Ok(given.unwrap_or(Self::Unsaid)),
        }
    }

    /// Refuses what can be refused before the work is done.
    pub fn check_early(self, existing: &[String]) -> Result<()> {
        match self {
            Self::Partitions => Ok(()),
            _ => existing.iter().try_for_each(|path| check_is_ours(path)),
        }
    }

    /// Fails if that would remove anything but earlier output that the statement means to replace.
    pub fn decide(self, existing: Vec<String>, written: &[String]) -> Result<Outcome> {
        let layout = written.first().map(|path| key_names(path));
        let with_rows = written.iter().filter(|path| !is_without_rows(path));
        let partitions = HashSet::<_>::from_iter(with_rows.map(|path| keys(path)));
        let mut outcome = Outcome::default();
        for path in existing {
            let is_rewritten = partitions.contains(&keys(&path)) || is_without_rows(&path);
            let is_note = DISPOSABLE.contains(&name(&path));
            match self {
                Self::Unsaid if !is_rewritten && !is_note && !keys(&path).is_empty() => {
                    let folder = folder(&path);
                    return exec_err!(
                        "this COPY does not write {folder}/, which it would remove; add OPTIONS \
                         ('{OPTION}' 'partitions') to keep other partitions, or 'all' to remove them"
                    );
                }
                Self::Partitions
                    if name(&path).starts_with(OURS)
                        && !is_rewritten
                        && Some(key_names(&path)) != layout =>
                {
                    return exec_err!(
                        "{path} is partitioned by other keys; to remove it, set '{OPTION}' 'all'"
                    );
                }
                Self::Partitions if !is_rewritten => outcome.kept.push(path),
                _ => {
                    check_is_ours(&path)?;
                    outcome.removed.push(path);
                }
            }
        }
        if outcome
            .kept
            .iter()
            .all(|path| check_is_ours(path).is_ok() && DISPOSABLE.contains(&name(path)))
        {
            outcome.removed.append(&mut outcome.kept);
        }
        Ok(outcome)
    }
}

fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn keys(path: &str) -> Vec<Key> {
    folder(path).split('/').filter_map(Key::of).collect()
}

fn key_names(path: &str) -> Vec<String> {
    keys(path).into_iter().map(|key| key.name).collect()
}

pub fn is_without_rows(path: &str) -> bool {
    let rest = name(path).strip_prefix(OURS);
    rest.is_some_and(|rest| rest.starts_with(WITHOUT_ROWS))
}

fn check_is_ours(path: &str) -> Result<()> {
    let is_in_partition = path.rsplit('/').skip(1).all(|name| name.contains('='));
    match (name(path).starts_with(OURS) || DISPOSABLE.contains(&name(path))) && is_in_partition {
        true => Ok(()),
        false => exec_err!(
            "COPY replaces a whole folder, and this one holds {path}, which is not from an \
             earlier COPY to it; move that away, or choose another folder"
        ),
    }
}
