//! Temporary files and folders, which are removed on drop.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir, TempPath};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// As text, ready for a command line.
    pub fn path(&self, name: &str) -> String {
        self.root().join(name).to_str().unwrap().to_owned()
    }

    pub fn has(&self, name: &str) -> bool {
        self.root().join(name).exists()
    }

    /// Makes the folders on the way, and returns the file's path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// The lines of a result file.
    pub fn lines(&self, name: &str) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.read(name).lines().map(parse).collect()
    }
}

pub fn file_holding(contents: impl AsRef<[u8]>) -> TempPath {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    file.into_temp_path()
}
