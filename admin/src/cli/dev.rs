//! `paidonce dev`. The sandbox does the work.

use std::path::PathBuf;

use paidonce_sandbox::dev::{self, Options};
use url::Url;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run this file in place of the simulated merchant, with no walk-through
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Stop after the walk-through
    #[arg(long)]
    exit: bool,
    /// Add the destination `shop`, so that your own application gets signed deliveries
    #[arg(long, value_name = "URL", conflicts_with = "config")]
    deliver_to: Option<Url>,
    /// Where data and logs are kept between runs
    #[arg(long, value_name = "FOLDER", env = "PAIDONCE_DEV_DATA", default_value = ".paidonce")]
    data: PathBuf,
}

pub async fn run(Arguments { config, exit, deliver_to, data }: Arguments) -> anyhow::Result<()> {
    dev::run(Options { binary: std::env::current_exe()?, data, config, deliver_to, exit }).await
}
