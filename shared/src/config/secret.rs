//! Where a secret comes from. A role reads only those that it uses, when it starts.

use std::{fmt, path::PathBuf};

use anyhow::{Context, ensure};
use secrecy::SecretString;
use serde::Deserialize;

/// Untagged, so that the error for a secret written inline does not repeat it.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = r#"write a secret as { env = "VARIABLE" } or { file = "PATH" }, never inline"#)]
pub enum SecretSource {
    Env { env: String },
    File { file: PathBuf },
}

impl SecretSource {
    pub fn read(&self) -> anyhow::Result<SecretString> {
        let text = match self {
            Self::Env { env } => std::env::var(env).ok().with_context(|| format!("{self} is not set"))?,
            Self::File { file } => std::fs::read_to_string(file).with_context(|| format!("cannot read {self}"))?,
        };
        let secret = text.trim_start_matches('\u{feff}').trim();
        ensure!(!secret.is_empty(), "{self} is blank");
        ensure!(!secret.contains(char::is_control), "{self} holds more than one line");
        Ok(secret.into())
    }
}

pub(super) fn list<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<SecretSource>, D::Error> {
    let advice = r#"write a list of secrets as [{ env = "VARIABLE" }, { file = "PATH" }], never inline"#;
    Vec::deserialize(deserializer).map_err(|_| serde::de::Error::custom(advice))
}

impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env { env } => write!(f, "the variable {env}"),
            Self::File { file } => write!(f, "the file {}", file.display()),
        }
    }
}

/// A value that is not secret, so it may be written inline too.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = r#"write text in quotes, { env = "VARIABLE" } or { file = "PATH" }"#)]
pub enum Setting {
    Inline(String),
    Elsewhere(SecretSource),
}

impl Setting {
    pub fn read(&self) -> anyhow::Result<SecretString> {
        match self {
            Self::Inline(text) => Ok(text.trim().into()),
            Self::Elsewhere(source) => source.read(),
        }
    }
}
