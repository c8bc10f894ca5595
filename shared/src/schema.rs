//! Brings the schema up to date, and tells whether this program can use it.
//!
//! During a rolling upgrade or a rollback, older programs run on a newer schema. So a migration only adds,
//! and one that an older program could not work with says so: its file's name ends in `_breaking.sql`.

use anyhow::{Context, bail, ensure};
use sqlx::{PgConnection, migrate::Migrator};

use crate::{config::Config, provider::Mode, sql};

static MIGRATIONS: Migrator = Migrator { ignore_missing: true, ..sqlx::migrate!() };

/// Several pods may run this at once: they take turns on a lock.
pub async fn migrate(connection: &mut PgConnection) -> anyhow::Result<()> {
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut *connection).await?;
    ensure!(encoding == "UTF8", "the database's encoding is {encoding}: create it with UTF8");
    MIGRATIONS.run_direct(None, connection, false).await.context("cannot migrate the schema")?;
    check(connection).await
}

/// Refuses a schema that is older than this program, differs from its migrations, or has broken with it.
pub async fn check(connection: &mut PgConnection) -> anyhow::Result<()> {
    let exists = sqlx::query_scalar::<_, bool>("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    ensure!(exists.fetch_one(&mut *connection).await?, "the database has no schema yet: run `paidonce migrate`");
    let applied: Vec<(i64, Vec<u8>, String)> =
        sqlx::query_as("SELECT version, checksum, description FROM _sqlx_migrations WHERE success")
            .fetch_all(connection)
            .await?;
    for wanted in MIGRATIONS.iter() {
        match applied.iter().find(|(version, ..)| *version == wanted.version) {
            None => bail!("the schema is older than this program: run `paidonce migrate`"),
            Some((_, checksum, _)) => ensure!(
                *checksum == *wanted.checksum,
                "the schema was made by another build of Paidonce: use that build, or a new database"
            ),
        }
    }
    for (version, _, name) in applied.iter().filter(|(version, ..)| !MIGRATIONS.version_exists(*version)) {
        ensure!(
            !name.ends_with("breaking"),
            "the schema is newer than this program can use (migration {version}, {name}): upgrade Paidonce"
        );
    }
    Ok(())
}

/// Fixes each merchant's mode at its first start, so that test money never joins live books.
pub async fn register_merchants(connection: &mut PgConnection, config: &Config) -> anyhow::Result<()> {
    let (names, modes): (Vec<_>, Vec<_>) =
        config.merchants.iter().map(|(name, merchant)| (name, merchant.mode)).unzip();
    sqlx::query(sql!("register_merchants")).bind(names).bind(modes).execute(&mut *connection).await?;
    check_modes(connection, config).await
}

pub async fn check_modes(connection: &mut PgConnection, config: &Config) -> anyhow::Result<()> {
    let stored: Vec<(String, Mode)> = sqlx::query_as("SELECT name, mode FROM merchants").fetch_all(connection).await?;
    for (name, mode) in stored {
        ensure!(
            config.merchants.get(&name).is_none_or(|merchant| merchant.mode == mode),
            "merchants.{name}.mode was {mode} at its first start and cannot change: add a merchant with another name"
        );
    }
    Ok(())
}
