//! Publishes staged files to S3.
//!
//! A multipart upload is invisible until it is completed, so all data is sent before anything
//! changes. S3 cannot change several objects at once, so a folder is marked while it changes.

use std::path::{Path as LocalPath, PathBuf};

use datafusion::common::Result;
use futures::future::join_all;
use futures::stream::{self, FuturesUnordered};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::io::AsyncReadExt;

use super::staging::files_in;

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

pub(crate) async fn add(store: &dyn ObjectStore, staged: &LocalPath, target: &Path) -> Result<()> {
    let mut sent = send_all(store, names(staged, target)?).await?;
    let outcome = complete(&mut sent).await;
    if outcome.is_err() {
        delete(store, sent.into_iter().map(|(name, _)| name).collect()).await?;
    }
    outcome
}

pub(crate) async fn replace(
    store: &dyn ObjectStore,
    staged: &LocalPath,
    target: &Path,
    replaced: Vec<ObjectMeta>,
) -> Result<()> {
    let marker = target.clone().join(UNFINISHED);
    let (old_marker, old_files): (Vec<_>, Vec<_>) = (replaced.into_iter())
        .map(|file| file.location)
        .partition(|name| *name == marker);
    let mut sent = send_all(store, names(staged, target)?).await?;
    store.put(&marker, PutPayload::new()).await?;
    let outcome = complete(&mut sent).await;
    let unwanted = match outcome {
        Ok(()) => old_files,
        Err(_) => sent.into_iter().map(|(name, _)| name).collect(),
    };
    delete(store, unwanted).await?;
    if outcome.is_ok() || old_marker.is_empty() {
        store.delete(&marker).await?;
    }
    outcome
}

/// Each staged file and its object.
fn names(staged: &LocalPath, target: &Path) -> Result<Vec<(PathBuf, Path)>> {
    let name = |file: PathBuf| {
        // DataFusion has already escaped the values in the names of partitions.
        let names = file.iter().map(|name| name.to_string_lossy());
        let below = names.collect::<Vec<_>>().join("/");
        Ok((
            staged.join(&file),
            Path::parse(format!("{target}/{below}"))?,
        ))
    };
    files_in(staged)?.into_iter().map(name).collect()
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

async fn delete(store: &dyn ObjectStore, names: Vec<Path>) -> Result<()> {
    let deletions = store.delete_stream(stream::iter(names).map(Ok).boxed());
    Ok(deletions.map_ok(drop).try_collect().await?)
}
