//! `paidonce init`: a commented configuration, and an env file with fresh secrets. It never overwrites.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use paidonce_sandbox::secrets;
use paidonce_shared::config::check_label;
use serde_json::json;

use super::Output;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write paidonce.toml and paidonce.env
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// The merchant's name, which is fixed at its first start
    #[arg(long, default_value = "acme", value_parser = |name: &str| check_label(name).map(|()| name.to_owned()))]
    merchant: String,
    /// The first account's provider
    #[arg(long, default_value = "paystack")]
    provider: Provider,
    /// Take real money, in place of test mode
    #[arg(long)]
    live: bool,
}

/// A `generic` account has to describe its provider, so it has no template.
#[derive(Clone, Copy, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Provider {
    Paystack,
    Stripe,
    Flutterwave,
    Monnify,
    Velvpay,
}

impl Provider {
    /// Each key of the account, with the variable that holds it.
    fn credentials(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Paystack => &[("api_key", "PAYSTACK_SECRET_KEY")],
            Self::Stripe => &[("api_key", "STRIPE_SECRET_KEY"), ("webhook_secrets", "STRIPE_SIGNING_SECRET")],
            Self::Flutterwave => {
                &[("api_key", "FLUTTERWAVE_SECRET_KEY"), ("webhook_secrets", "FLUTTERWAVE_SECRET_HASH")]
            }
            Self::Monnify => &[
                ("api_key", "MONNIFY_SECRET_KEY"),
                ("api_user", "MONNIFY_API_KEY"),
                ("contract_code", "MONNIFY_CONTRACT_CODE"),
            ],
            Self::Velvpay => &[
                ("api_key", "VELVPAY_SECRET_KEY"),
                ("api_user", "VELVPAY_PUBLIC_KEY"),
                ("encryption_key", "VELVPAY_ENCRYPTION_KEY"),
            ],
        }
    }
}

pub fn run(arguments: &Arguments, output: Output) -> anyhow::Result<()> {
    let [config_file, env_file] = ["paidonce.toml", "paidonce.env"].map(|name| arguments.folder.join(name));
    for file in [&config_file, &env_file] {
        ensure!(file.symlink_metadata().is_err(), "{} already exists, so nothing was written", file.display());
    }
    let variables: Vec<&str> = arguments.provider.credentials().iter().map(|(_, variable)| *variable).collect();
    fs::create_dir_all(&arguments.folder).with_context(|| format!("cannot create {}", arguments.folder.display()))?;
    create(&env_file, 0o600, &environment(&variables))?;
    create(&config_file, 0o644, &configuration(arguments))?;

    let to_fill_in = [&["DATABASE_URL", "AMQP_URL"], &variables[..]].concat();
    let (config_file, env_file) = (config_file.display().to_string(), env_file.display().to_string());
    output.report(&json!({"config": config_file, "env": env_file, "to_fill_in": to_fill_in}), |_| {
        format!(
            "Wrote {config_file}, and {env_file} with fresh secrets. Keep the second out of version control.\n\n\
             1. In paidonce.env, fill in {}.\n\
             2. In paidonce.toml, set the destination's url.\n\
             3. In their folder:\n\n\
             \x20  set -a; . ./paidonce.env; set +a\n\
             \x20  paidonce migrate && paidonce check && paidonce serve",
            to_fill_in.join(", ")
        )
    })
}

fn configuration(Arguments { merchant, provider, live, .. }: &Arguments) -> String {
    let credentials = provider.credentials().iter().map(|(key, variable)| match *key {
        "webhook_secrets" => format!("{key} = [{{ env = \"{variable}\" }}]\n"),
        _ => format!("{key} = {{ env = \"{variable}\" }}\n"),
    });
    format!(
        include_str!("../../templates/paidonce.toml.in"),
        merchant = merchant,
        provider = provider,
        mode = if *live { "live" } else { "test" },
        credentials = credentials.collect::<String>().trim_end(),
    )
}

fn environment(variables: &[&str]) -> String {
    format!(
        include_str!("../../templates/paidonce.env.in"),
        credentials = variables.iter().map(|variable| format!("{variable}=\n")).collect::<String>(),
        signing_secret = secrets::for_standard_webhooks(&secrets::random()),
        shop_key = secrets::random(),
        staff_key = secrets::random(),
    )
}

fn create(path: &Path, mode: u32, text: &str) -> anyhow::Result<()> {
    let file = File::options().write(true).create_new(true).mode(mode).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
