mod fetching;
pub(crate) mod limits;
mod roots;

use std::fs;
use std::path::{Path, PathBuf};

fn write(dir: &Path, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let file = dir.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, content).unwrap();
    file
}
