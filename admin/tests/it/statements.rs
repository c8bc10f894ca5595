//! The build needs no database, so this is where every SQL file meets the schema, including the rarely run ones.

use std::fs;
use std::path::{Path, PathBuf};

use sqlx::{AssertSqlSafe, Executor, SqlSafeStr};

use crate::harness::*;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    entries(folder).flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[tokio::test]
async fn every_sql_file_is_valid_against_the_schema() {
    let scene = start(plan()).await;
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut files: Vec<PathBuf> = entries(workspace).flat_map(|member| files_under(&member.join("sql"))).collect();
    // Several statements, which cannot be prepared. Every transaction starts with them.
    files.retain(|file| !file.ends_with("begin.sql"));
    assert!(!files.is_empty());

    let mut refusals = Vec::new();
    for file in files {
        let sql = AssertSqlSafe(fs::read_to_string(&file).unwrap()).into_sql_str();
        if let Err(refusal) = scene.database.prepare(sql).await {
            refusals.push(format!("{}: {refusal}", file.display()));
        }
    }

    assert!(refusals.is_empty(), "{refusals:#?}");
    scene.finish().await;
}
