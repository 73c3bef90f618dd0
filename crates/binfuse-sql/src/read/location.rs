//! Which files a path stands for.

use std::collections::HashSet;
use std::path::{Path, absolute};
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{GetExt, Result, plan_datafusion_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::listing::{ListingTableUrl, PartitionedFile};
use futures::TryStreamExt;
use glob::{MatchOptions, Pattern};
use object_store::Error::{NotFound, PermissionDenied};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use url::Url;

use super::keys::Key;
use super::pipes::Pipe;
use super::statement;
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

/// A file, a folder, a glob within a folder, or the copy of a pipe.
pub(crate) struct Location {
    pub url: ListingTableUrl,
    pub glob: Option<String>,
    pub pipe: Option<Arc<Pipe>>,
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
        Ok(Self {
            url,
            glob,
            pipe: None,
        })
    }

    pub fn of_pipe(pipe: Arc<Pipe>) -> Result<Self> {
        let copy = Self::parse(&pipe.copy()?.to_string_lossy())?;
        let pipe = Some(pipe);
        Ok(Self { pipe, ..copy })
    }

    /// The names that lead from here to a file.
    fn names<'a>(&'a self, file: &'a ObjectMeta) -> Vec<&'a str> {
        Vec::from_iter(self.url.strip_prefix(&file.location).into_iter().flatten())
    }

    /// Those of the `key=value` folders that a file is in.
    pub fn keys(&self, file: &ObjectMeta) -> Vec<Key> {
        let mut folders = self.names(file);
        folders.pop();
        folders.into_iter().filter_map(Key::of).collect()
    }

    /// Its files of every kind, in order. A statement lists them once, however often it asks.
    pub async fn list(&self, state: &dyn Session) -> Result<Arc<[ObjectMeta]>> {
        let name = format!("{} {:?}", self.url, self.glob);
        if let Some(files) = statement::listing(&name) {
            return Ok(files);
        }
        let store = state.runtime_env().object_store(&self.url)?;
        let mut files = self.everything(&*store).await?;
        let is_marker = |file: &&ObjectMeta| name_of(file) == UNFINISHED;
        let markers = files.iter().filter(is_marker).map(|it| it.location.clone());
        let markers = HashSet::from_iter(markers);
        match &self.glob {
            Some(glob) => self.retain_matching(&mut files, glob)?,
            None => {
                let options = &state.config_options().execution;
                let is_flat = options.listing_table_ignore_subdirectory;
                files.retain(|file| self.url.contains(&file.location, is_flat));
                files.retain(|file| !self.names(file).into_iter().any(is_note));
            }
        }
        self.refuse_unfinished(&files, &markers, &*store).await?;
        files.sort_by(|a, b| a.location.cmp(&b.location));
        let files: Arc<[_]> = files.into();
        statement::keep_listing(name, files.clone());
        Ok(files)
    }

    async fn everything(&self, store: &dyn ObjectStore) -> Result<Vec<ObjectMeta>> {
        let prefix = self.url.prefix();
        match &self.glob {
            Some(glob) if !glob.contains('/') && glob != "**" => {
                return Ok(store.list_with_delimiter(Some(prefix)).await?.objects);
            }
            None if !self.url.is_collection() => match store.head(prefix).await {
                Err(NotFound { .. }) => {}
                file => return Ok(vec![file?]),
            },
            _ => {}
        }
        Ok(store.list(Some(prefix)).try_collect().await?)
    }

    /// As in a shell, `*` stays within one name and `**` crosses folders. Notes must be asked for.
    fn retain_matching(&self, files: &mut Vec<ObjectMeta>, glob: &str) -> Result<()> {
        let name = |file: &ObjectMeta| self.names(file).join("/");
        if files.iter().any(|file| name(file) == glob) {
            files.retain(|file| name(file) == glob);
            return Ok(());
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
        Ok(())
    }

    /// Fails if a file is in or below a folder that may hold parts of two runs.
    async fn refuse_unfinished(
        &self,
        files: &[ObjectMeta],
        markers: &HashSet<object_store::path::Path>,
        store: &dyn ObjectStore,
    ) -> Result<()> {
        for marker in markers {
            let folder = marker.as_ref().trim_end_matches(UNFINISHED);
            if files
                .iter()
                .any(|it| it.location.as_ref().starts_with(folder))
            {
                return unfinished(marker);
            }
        }
        let prefix = self.url.prefix();
        if self.url.scheme() == "file" || files.iter().any(|file| file.location == *prefix) {
            return Ok(());
        }
        // A COPY may have begun during the listing, or be replacing a folder further up.
        let mut folder = Vec::from_iter(prefix.parts());
        loop {
            let marker = object_store::path::Path::from_iter(folder.clone()).join(UNFINISHED);
            match store.head(&marker).await {
                Ok(_) => return unfinished(&marker),
                // A reader may be allowed only its own partition.
                Err(NotFound { .. } | PermissionDenied { .. }) => {}
                Err(error) => return Err(error.into()),
            }
            if !folder.pop().is_some_and(|name| name.as_ref().contains('=')) {
                return Ok(());
            }
        }
    }

    /// Those of the listed `files` that hold rows, of one kind or of any.
    pub fn data(&self, files: &[ObjectMeta], kind: Option<Kind>) -> Result<Vec<PartitionedFile>> {
        let mut data = Vec::new();
        for file in files {
            if let Some(kind) = kind.filter(|&kind| Kind::of(name_of(file)) != Some(kind)) {
                if self.glob.is_none() {
                    continue;
                }
                let (stray, ending) = (&file.location, kind.ending());
                return plan_err!("it also matches {stray}; choose with a glob such as *{ending}");
            }
            if file.size == 0 && matches!(file.location.extension(), Some("parquet" | "arrow")) {
                return plan_err!("{} is truncated: it has no bytes", file.location);
            }
            if file.size > 0 {
                let mut file = PartitionedFile::from(file.clone());
                if let Some(pipe) = &self.pipe {
                    file.extensions.insert_arc(pipe.clone());
                }
                data.push(file);
            }
        }
        Ok(data)
    }
}

fn unfinished(marker: &object_store::path::Path) -> Result<()> {
    plan_err!(
        "{marker} shows that a COPY is replacing it, or was stopped while it did; run that again"
    )
}

pub(crate) fn name_of(file: &ObjectMeta) -> &str {
    file.location.filename().unwrap_or_default()
}

/// What an error calls a file.
pub(crate) fn shown_name(file: &PartitionedFile) -> String {
    match file.extension::<Pipe>() {
        Some(pipe) => pipe.name.clone(),
        None => file.path().to_string(),
    }
}
