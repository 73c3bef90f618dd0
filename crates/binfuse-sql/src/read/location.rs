//! Which files a path stands for.

use std::path::{Path, absolute};

use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::ListingTableUrl;
use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use url::Url;

use crate::write::upload::UNFINISHED;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// As in a shell, `~/` is the home folder.
pub(crate) fn expand_home(path: &str) -> Result<String> {
    match (path.strip_prefix("~/"), dirs::home_dir()) {
        (None, _) => Ok(path.to_owned()),
        (Some(rest), Some(home)) => Ok(format!("{}/{rest}", home.display())),
        (Some(_), None) => plan_err!("there is no home folder for '{path}'"),
    }
}

/// What the ending of a name, such as `.csv.gz`, says of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Kind {
    pub format: &'static str,
    pub compression: FileCompressionType,
}

impl Kind {
    pub fn of(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let compression = compression_of(&name);
        let mut endings = name.split_once('.')?.1.rsplit('.');
        let ending = endings.nth(compression.is_compressed().into())?;
        let format = match ending {
            "parquet" => "parquet",
            "csv" => "csv",
            "json" | "jsonl" | "ndjson" => "json",
            "arrow" => "arrow",
            _ => return None,
        };
        Some(Self {
            format,
            compression,
        })
    }

    pub fn ending(self) -> String {
        format!(".{}{}", self.format, self.compression.get_ext())
    }
}

pub(crate) fn compression_of(name: &str) -> FileCompressionType {
    let compression = name.rsplit_once('.').and_then(|(_, end)| end.parse().ok());
    compression.unwrap_or(FileCompressionType::UNCOMPRESSED)
}

/// Other programs leave notes such as `_metadata.json` beside the data.
fn is_note(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// A file, a folder, or a glob within a folder.
#[derive(Debug)]
pub(crate) struct Location {
    pub url: ListingTableUrl,
    pub glob: Option<String>,
}

impl Location {
    pub fn parse(path: &str) -> Result<Self> {
        let path = expand_home(path)?;
        // A name that exists is no pattern, whatever its characters.
        let folders = path.rmatch_indices('/').map(|(slash, _)| slash + 1);
        let end = ([path.len()].into_iter().chain(folders))
            .find(|&end| !path[..end].contains(WILDCARDS) || Path::new(&path[..end]).exists());
        let (place, glob) = path.split_at(end.unwrap_or(0));
        let url = match place {
            "" => ListingTableUrl::parse("./"),
            _ if place.contains(WILDCARDS) => {
                let url = match Path::new(place).is_dir() {
                    true => Url::from_directory_path(absolute(place)?),
                    false => Url::from_file_path(absolute(place)?),
                };
                ListingTableUrl::parse(url.map_err(|()| plan_datafusion_err!("not a path"))?)
            }
            _ => ListingTableUrl::parse(place),
        }?;
        let glob = (!glob.is_empty()).then(|| glob.to_owned());
        Ok(Self { url, glob })
    }

    /// The names that lead from here to a file.
    fn names<'a>(&'a self, file: &'a ObjectMeta) -> Vec<&'a str> {
        Vec::from_iter(self.url.strip_prefix(&file.location).into_iter().flatten())
    }

    /// The keys of the `key=value` folders that a file is in.
    pub fn keys<'a>(&'a self, file: &'a ObjectMeta) -> Vec<&'a str> {
        let mut folders = self.names(file);
        folders.pop();
        let keys = folders.into_iter().map_while(|name| name.split_once('='));
        keys.map(|(key, _)| key).collect()
    }

    /// Its files of every kind, in order.
    pub async fn list(&self, state: &dyn Session) -> Result<Vec<ObjectMeta>> {
        let store = state.runtime_env().object_store(&self.url)?;
        let marker = self.url.prefix().clone().join(UNFINISHED);
        if self.url.scheme() != "file" && store.head(&marker).await.is_ok() {
            return plan_err!(
                "a COPY is replacing it, or was stopped while it did; run that again"
            );
        }
        if let Some(glob) = &self.glob {
            return self.matching(glob, &*store).await;
        }
        let mut files = listed(&self.url, state).await?;
        files.retain(|file| !self.names(file).into_iter().any(is_note));
        Ok(files)
    }

    /// As in a shell, `*` stays within one name and `**` crosses folders. Notes must be asked for.
    async fn matching(&self, glob: &str, store: &dyn ObjectStore) -> Result<Vec<ObjectMeta>> {
        let prefix = Some(self.url.prefix());
        let mut files: Vec<_> = match glob.contains('/') || glob == "**" {
            true => store.list(prefix).try_collect().await?,
            false => store.list_with_delimiter(prefix).await?.objects,
        };
        let name = |file: &ObjectMeta| self.names(file).join("/");
        if let Some(named) = files.iter().find(|file| name(file) == glob) {
            return Ok(vec![named.clone()]);
        }
        let pattern = Pattern::new(glob).map_err(|error| plan_datafusion_err!("{error}"))?;
        let options = MatchOptions {
            case_sensitive: true,
            require_literal_separator: true,
            require_literal_leading_dot: true,
        };
        files.retain(|file| pattern.matches_with(&name(file), options));
        if !glob.split('/').any(is_note) {
            files.retain(|file| !self.names(file).into_iter().any(is_note));
        }
        files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(files)
    }

    /// Those of the listed `files` that hold rows, of one kind or of any.
    pub fn data(&self, mut files: Vec<ObjectMeta>, kind: Option<Kind>) -> Result<Vec<ObjectMeta>> {
        let is_wanted = |file: &ObjectMeta| kind.is_none() || Kind::of(name_of(file)) == kind;
        let is_stray = |file: &&ObjectMeta| !is_wanted(file);
        if let (Some(_), Some(kind), Some(stray)) = (&self.glob, kind, files.iter().find(is_stray))
        {
            let (stray, ending) = (&stray.location, kind.ending());
            return plan_err!("it also matches {stray}; choose with a glob such as *{ending}");
        }
        files.retain(is_wanted);
        let is_truncated = |file: &&ObjectMeta| {
            file.size == 0 && matches!(file.location.extension(), Some("parquet" | "arrow"))
        };
        if let Some(file) = files.iter().find(is_truncated) {
            return plan_err!("{} is truncated: it has no bytes", file.location);
        }
        files.retain(|file| file.size > 0);
        Ok(files)
    }

    /// The URLs under which DataFusion finds just these files, and the folders that give `keys`.
    pub async fn urls(
        &self,
        files: &[ObjectMeta],
        keys: &[&str],
        state: &dyn Session,
    ) -> Result<Vec<ListingTableUrl>> {
        let Some(first) = files.first() else {
            return Ok(Vec::new());
        };
        if let Some(file) = files.iter().find(|file| !self.keys(file).starts_with(keys)) {
            return plan_err!("{} is not in folders for the keys {keys:?}", file.location);
        }
        if self.glob.is_none() {
            let ending = Pattern::escape(first.location.extension().unwrap_or_default());
            let without_notes = self.url.clone().with_glob(&format!("[!._]*{ending}"))?;
            for url in [self.url.clone(), without_notes] {
                let found = listed(&url, state).await?;
                let found = found.iter().filter(|file| file.size > 0);
                if (found.map(|file| &file.location)).eq(files.iter().map(|file| &file.location)) {
                    return Ok(vec![url]);
                }
            }
        }
        if !keys.is_empty() {
            return plan_err!(
                "a partitioned table needs a folder, not a glob, in which the data has one \
                 ending and no hidden folder has = in its name"
            );
        }
        let url_of = |file: &ObjectMeta| {
            let mut url = self.url.get_url().clone();
            if let Ok(mut names) = url.path_segments_mut() {
                names.clear().extend(file.location.parts());
            }
            ListingTableUrl::try_new(url, None)
        };
        files.iter().map(url_of).collect()
    }
}

pub(crate) fn name_of(file: &ObjectMeta) -> &str {
    file.location.filename().unwrap_or_default()
}

async fn listed(url: &ListingTableUrl, state: &dyn Session) -> Result<Vec<ObjectMeta>> {
    let store = state.runtime_env().object_store(url)?;
    let files = url.list_all_files(state, &*store, "").await?;
    let mut files: Vec<_> = files.try_collect().await?;
    files.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(files)
}
