//! The fastest comparable program that runs on the same servers: it verifies a Stripe event and stores one row.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sqlx::{Connection, PgConnection};

use super::{Bench, Figures, Peer, load, traffic, usage};
use crate::port::Port;
use crate::process::{Process, Signal};
use crate::providers::{Account, Mode, Provider};

const NAME: &str = "peer";

/// Carried in the program, so that it runs from any folder.
const FILES: [(&str, &str); 4] = [
    (".npmrc", include_str!("../../peer/.npmrc")),
    ("package.json", include_str!("../../peer/package.json")),
    ("package-lock.json", include_str!("../../peer/package-lock.json")),
    ("server.ts", include_str!("../../peer/server.ts")),
];

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    let folder = tempfile::tempdir_in(bench.servers.folder())?;
    for (name, text) in FILES {
        fs::write(folder.path().join(name), text)?;
    }
    let mut install = tokio::process::Command::new("npm");
    install.args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--prefer-offline"]).current_dir(&folder);
    usage::run(install, Stdio::piped()).await.context("cannot install the peer, which needs Node.js 26 and npm")?;

    let (postgres, port) = (&bench.servers.postgres, Port::any()?);
    postgres.create_database(NAME).await?;
    let mut database = PgConnection::connect(&postgres.url(NAME)).await?;
    // One of its migrations gives a function to this role.
    sqlx::raw_sql("CREATE ROLE postgres").execute(&mut database).await?;
    let stripe = Account::start(Provider::Stripe, Mode::Live).await?;
    let secret = stripe.env().into_iter().find(|(variable, _)| variable.ends_with("WEBHOOK_SECRETS"));
    let mut node = Command::new("node");
    node.arg("server.ts").current_dir(&folder).env("DATABASE_URL", postgres.url(NAME));
    node.env("PORT", port.number().to_string()).env("WEBHOOK_SECRET", secret.context("Stripe has no secret")?.1);
    let mut server = Process::spawn(&mut node, &bench.servers.folder().join("peer.log"), Signal::KILL)?;
    server.wait_until_ready(|| port.is_listening()).await.context("cannot start the peer")?;

    // The first part is not timed: it lets Node.js compile the hot code.
    let (url, warm_up, count) = (format!("http://{}", port.address()), bench.share(10), bench.share(3));
    load::send(&url, &traffic::payments(&stripe, 0..warm_up)).await?;
    let sent = load::send(&url, &traffic::payments(&stripe, warm_up..warm_up + count)).await?;

    let rows: i64 = sqlx::query_scalar("SELECT count(*) FROM stripe.payment_intents").fetch_one(&mut database).await?;
    ensure!(rows == (warm_up + count) as i64, "the peer stored {rows} of {} payments", warm_up + count);
    drop(server);
    bench.drop_database(NAME).await?;

    let mut figures = Figures::default();
    let rate = figures.rate("verify an event and store one row", count, sent.took).value;
    let p99 = figures.latencies("answer", &sent.latencies).value;
    bench.peer.set(Some(Peer { rate, p99 }));
    Ok(figures)
}
