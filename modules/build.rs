//! Lists the Python files that the binary carries.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = env::current_dir()?.join("../python");
    let (mut rows, mut open) = (Vec::new(), vec!["salt".to_owned(), "sylvite_client".into(), "sylvite_worker".into()]);
    while let Some(name) = open.pop() {
        let path = root.join(&name);
        if name.ends_with(".py") {
            rows.push(format!("({name:?}, include_str!({path:?})),\n"));
        } else if path.is_dir() && !name.ends_with("__pycache__") {
            println!("cargo::rerun-if-changed={}", path.display());
            for entry in fs::read_dir(path)? {
                open.push(format!("{name}/{}", entry?.file_name().display()));
            }
        }
    }
    rows.sort();
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("python.rs"), format!("&[{}]", rows.concat()))
}
