//! Where a table's files are, and in what format.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::catalog::Session;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::PartitionedFile;
use object_store::ObjectStore;

use super::keys::{Key, find_name};
use super::location::{Kind, Location};
use super::text::{Opener, TextOptions};

pub struct Source {
    pub name: String,
    /// At least one, and all in one store.
    pub locations: Vec<Location>,
    /// Without one, every file counts.
    kind: Option<Kind>,
    pub format: Arc<dyn FileFormat>,
    /// There are none for Parquet and Arrow.
    pub text: Option<Arc<TextOptions>>,
}

impl Source {
    pub fn new(
        name: &str,
        locations: Vec<Location>,
        kind: Option<Kind>,
        format: Arc<dyn FileFormat>,
        text: Option<TextOptions>,
    ) -> Result<Self> {
        let mut stores = Vec::from_iter(locations.iter().map(|at| at.url.object_store()));
        stores.dedup();
        if stores.len() != 1 {
            return plan_err!("a table's files must all be on disk, or in one bucket");
        }
        Ok(Self {
            name: name.to_owned(),
            locations,
            kind,
            format,
            text: text.map(Arc::new),
        })
    }

    pub fn store(&self, state: &dyn Session) -> Result<Arc<dyn ObjectStore>> {
        state.runtime_env().object_store(&self.locations[0].url)
    }

    /// There is none for Parquet and Arrow. `columns` are the table's, if it has them yet.
    pub fn opener(&self, columns: &[FieldRef], state: &dyn Session) -> Result<Option<Opener>> {
        let store = self.store(state)?;
        Ok(self.text.clone().map(|options| Opener {
            store,
            options,
            names: columns.iter().map(|it| it.name().clone()).collect(),
        }))
    }

    /// The files that hold rows, each once and with its values of `keys`.
    pub async fn files(
        &self,
        keys: &[FieldRef],
        state: &dyn Session,
    ) -> Result<Vec<PartitionedFile>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for location in &self.locations {
            let listed = location.list(state).await?;
            // A table in a new folder is empty until the first INSERT.
            let is_new = listed.is_empty()
                && location.glob.is_none()
                && (location.url.get_url().to_file_path()).is_ok_and(|path| path.is_dir());
            let files = location.data(&listed, self.kind)?;
            if files.is_empty() && !is_new && listed.iter().all(|file| file.size > 0) {
                return plan_err!("no such files");
            }
            for mut file in files {
                if seen.insert(file.path().clone()) {
                    let found = location.keys(&file.object_meta);
                    let values = keys.iter().map(|key| value_of(key, &found, &file));
                    file.partition_values = values.collect::<Result<_>>()?;
                    all.push(file);
                }
            }
        }
        Ok(all)
    }

    /// The keys of the file that is in the most `key=value` folders. A glob has none.
    pub fn keys_of(&self, files: &[PartitionedFile]) -> Vec<String> {
        let location = &self.locations[0];
        let of_each = files.iter().map(|file| location.keys(&file.object_meta));
        let most = of_each
            .filter(|_| location.glob.is_none())
            .max_by_key(Vec::len);
        most.into_iter().flatten().map(|key| key.name).collect()
    }
}

fn value_of(column: &FieldRef, keys: &[Key], file: &PartitionedFile) -> Result<ScalarValue> {
    let name = find_name(keys.iter().map(|key| key.name.as_str()), column.name());
    match keys.iter().find(|key| Some(key.name.as_str()) == name) {
        Some(key) => key.read(column),
        None => plan_err!(
            "{} is not in a folder for the key {:?}",
            file.path(),
            column.name()
        ),
    }
}
