//! Random passwords and keys, and the files that hold them.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// 32 random hexadecimal digits, which need no quoting in a URL, a file or a shell.
pub fn random() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    hex::encode(bytes)
}

/// `key` as Standard Webhooks writes a signing secret.
pub fn for_standard_webhooks(key: &str) -> String {
    format!("whsec_{}", STANDARD.encode(key))
}

/// Writes a file that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// The random secret kept at `path`, which is made on first use.
pub fn kept(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let secret = random();
            write_private(path, &secret)?;
            Ok(secret)
        }
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}
