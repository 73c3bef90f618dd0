//! Publishes staged files to S3.
//!
//! A multipart upload is invisible until it is completed, so all data is sent before anything
//! changes. S3 cannot change several objects at once, so a folder is marked while it changes.

use std::collections::HashSet;
use std::path::{Path as LocalPath, PathBuf};

use datafusion::common::Result;
use futures::future::join_all;
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::io::AsyncReadExt;

use super::replacement::{Outcome, folder, is_without_rows};
use crate::read::location::Kind;

/// The empty object that marks a folder which may hold parts of two runs.
pub(crate) const UNFINISHED: &str = "_UNFINISHED";

const PART_BYTES: u64 = 8 << 20;
/// S3's limit for one object.
const MOST_PARTS: u64 = 10_000;
const FILES_AT_ONCE: usize = 4;
const PARTS_AT_ONCE: usize = 3;
const REQUESTS_AT_ONCE: usize = 64;

pub(crate) async fn file(store: &dyn ObjectStore, staged: &LocalPath, target: &Path) -> Result<()> {
    let mut sent = send_all(store, vec![(staged.to_owned(), target.clone())]).await?;
    complete(&mut sent).await
}

/// `files` are paths within the `staged` folder.
pub(crate) async fn add(
    store: &dyn ObjectStore,
    staged: &LocalPath,
    files: &[String],
    target: &Path,
) -> Result<()> {
    let mut sent = send_all(store, names(staged, files, target)?).await?;
    let outcome = complete(&mut sent).await;
    if outcome.is_err() {
        delete(store, sent.into_iter().map(|(name, _)| name).collect()).await?;
    }
    outcome
}

/// `files` are paths within the `staged` folder.
pub(crate) async fn replace(
    store: &dyn ObjectStore,
    staged: &LocalPath,
    files: &[String],
    target: &Path,
    change: Outcome,
) -> Result<()> {
    let markers = markers(files, &change, target)?;
    let old = objects(&change.removed, target)?;
    let new = objects(files, target)?;
    let mut sent = send_all(store, names(staged, files, target)?).await?;
    let published = match mark(store, &markers).await {
        Ok(()) => complete(&mut sent).await,
        Err(error) => abort(&mut sent).map(|()| Err(error)).await,
    };
    // The file that has only the columns has the same name in every run, and a marker that an
    // earlier run left has to stay unless this one succeeds.
    let (unwanted, markers) = match published {
        Ok(()) => (&old - &new, markers),
        Err(_) => (&new - &old, &markers - &old),
    };
    let (old_markers, unwanted): (HashSet<_>, _) =
        (unwanted.into_iter()).partition(|name| name.filename() == Some(UNFINISHED));
    let cleaned = async {
        delete(store, unwanted).await?;
        delete(store, &markers | &old_markers).await
    };
    let why =
        "the folder stays marked as unfinished until this COPY is run again, since a delete failed";
    (cleaned.await).map_err(|error| error.context(why))?;
    published
}

/// One for the whole folder, or one for each folder that changes if others are kept. Only a run that
/// replaces all that a marker covers may remove it.
fn markers(files: &[String], change: &Outcome, target: &Path) -> Result<HashSet<Path>> {
    if change.kept.is_empty() {
        return Ok(HashSet::from([target.clone().join(UNFINISHED)]));
    }
    let changed = files
        .iter()
        .chain(change.removed.iter().filter(|it| !is_without_rows(it)));
    let markers = changed.map(|path| format!("{}/{UNFINISHED}", folder(path)));
    objects(&Vec::from_iter(markers), target)
}

async fn mark(store: &dyn ObjectStore, markers: &HashSet<Path>) -> Result<()> {
    for markers in Vec::from_iter(markers).chunks(REQUESTS_AT_ONCE) {
        let outcomes = join_all(markers.iter().map(|it| store.put(it, PutPayload::new()))).await;
        outcomes.into_iter().try_for_each(|it| it.map(drop))?;
    }
    Ok(())
}

/// The paths of the objects within a folder, without the empty ones by which some programs mark
/// a folder.
pub(crate) async fn objects_in(store: &dyn ObjectStore, target: &Path) -> Result<Vec<String>> {
    let objects: Vec<_> = store.list(Some(target)).try_collect().await?;
    let mut paths = Vec::new();
    for object in &objects {
        let names = object.location.prefix_match(target).into_iter().flatten();
        let path = Vec::from_iter(names.map(|name| name.as_ref().to_owned())).join("/");
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_partition = name.contains('=') && Kind::of(name).is_none();
        if object.size > 0 || !(name.is_empty() || is_partition) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// The values in the names of partitions are escaped already.
fn object(path: &str, target: &Path) -> Result<Path> {
    Ok(Path::parse(format!("{target}/{path}"))?)
}

fn objects(paths: &[String], target: &Path) -> Result<HashSet<Path>> {
    paths.iter().map(|path| object(path, target)).collect()
}

/// Each staged file and its object.
fn names(staged: &LocalPath, files: &[String], target: &Path) -> Result<Vec<(PathBuf, Path)>> {
    let name = |file: &String| Ok((staged.join(file), object(file, target)?));
    files.iter().map(name).collect()
}

type Sent = (Path, Box<dyn MultipartUpload>);

async fn send_all(store: &dyn ObjectStore, files: Vec<(PathBuf, Path)>) -> Result<Vec<Sent>> {
    let mut sent = Vec::new();
    let outcome = async {
        for files in files.chunks(FILES_AT_ONCE) {
            let first = sent.len();
            for (_, name) in files {
                sent.push((name.clone(), store.put_multipart(name).await?));
            }
            let uploads = files.iter().zip(&mut sent[first..]);
            let sends = uploads.map(|((file, _), (_, upload))| send(file, &mut **upload));
            futures::future::try_join_all(sends).await?;
        }
        Ok(())
    };
    match outcome.await {
        Ok(()) => Ok(sent),
        Err(error) => {
            abort(&mut sent).await;
            Err(error)
        }
    }
}

async fn send(file: &LocalPath, upload: &mut dyn MultipartUpload) -> Result<()> {
    let mut file = tokio::fs::File::open(file).await?;
    let size = file.metadata().await?.len();
    let part_bytes = PART_BYTES.max(size.div_ceil(MOST_PARTS));
    let mut sending = FuturesUnordered::new();
    for start in (0..size).step_by(part_bytes as usize) {
        let mut part = vec![0; part_bytes.min(size - start) as usize];
        file.read_exact(&mut part).await?;
        sending.push(upload.put_part(part.into()));
        if sending.len() == PARTS_AT_ONCE {
            sending.try_next().await?;
        }
    }
    Ok(sending.try_collect().await?)
}

/// Waits for every request, so that none takes effect after a failure has been undone.
async fn complete(sent: &mut [Sent]) -> Result<()> {
    let mut outcomes = Vec::new();
    for uploads in sent.chunks_mut(REQUESTS_AT_ONCE) {
        outcomes.extend(join_all(uploads.iter_mut().map(|(_, upload)| upload.complete())).await);
    }
    match outcomes.into_iter().find_map(Result::err) {
        Some(error) => {
            abort(sent).await;
            Err(error.into())
        }
        None => Ok(()),
    }
}

/// Frees the parts that were sent. The error that led here matters more than any from this.
async fn abort(sent: &mut [Sent]) {
    for uploads in sent.chunks_mut(REQUESTS_AT_ONCE) {
        join_all(uploads.iter_mut().map(|(_, upload)| upload.abort())).await;
    }
}

async fn delete(store: &dyn ObjectStore, names: HashSet<Path>) -> Result<()> {
    let deletions = store.delete_stream(stream::iter(names).map(Ok).boxed());
    Ok(deletions.map_ok(drop).try_collect().await?)
}
