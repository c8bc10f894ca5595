//! `init` and `completions`, which need no servers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use paidonce_sandbox::stage::Output;
use paidonce_shared::config::Config;
use tokio::process::Command;

use crate::harness::*;

async fn run_in(folder: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(PAIDONCE);
    command.args(arguments).current_dir(folder);
    Output::of(command).await.unwrap()
}

#[tokio::test]
async fn init_writes_a_valid_configuration_and_private_fresh_secrets() {
    let (folder, mut keys) = (tempfile::tempdir().unwrap(), Vec::new());
    for provider in ["paystack", "stripe", "flutterwave", "monnify", "velvpay"] {
        let init = run_in(folder.path(), &["init", provider, "--provider", provider, "--merchant", "tea-shop"]).await;
        assert_eq!(init.status, Some(0), "{init:?}");
        let [config, env] = ["paidonce.toml", "paidonce.env"].map(|name| folder.path().join(provider).join(name));
        assert_eq!(Config::read(&config).unwrap().accounts().next().unwrap().provider_name(), provider);
        assert_eq!(fs::metadata(&env).unwrap().permissions().mode() & 0o777, 0o600);

        let [config, env] = [config, env].map(|file| fs::read_to_string(file).unwrap());
        let settings = config.lines().filter(|line| !line.starts_with('#'));
        for variable in settings.filter_map(|line| line.split("env = \"").nth(1)?.split('"').next()) {
            let value = env.lines().find_map(|line| line.strip_prefix(variable)?.strip_prefix('=')).expect(variable);
            assert!(value.is_empty() == init.stdout.contains(variable), "{variable} is neither set nor asked for");
            keys.extend((!value.is_empty()).then(|| value.to_owned()));
        }
    }
    keys.sort();
    keys.dedup();
    assert_eq!(keys.len(), 15);
}

#[tokio::test]
async fn init_never_overwrites_and_refuses_a_bad_name() {
    for existing in ["paidonce.toml", "paidonce.env"] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(existing), "mine").unwrap();
        let init = run_in(folder.path(), &["init"]).await;
        assert!(init.status == Some(1) && init.stderr.contains(existing), "{init:?}");
        assert_eq!(run_in(folder.path(), &["init", "new", "--merchant", "a]\nb"]).await.status, Some(2));
        assert_eq!(fs::read_to_string(folder.path().join(existing)).unwrap(), "mine");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run_in(Path::new("."), &["completions", shell]).await;
        assert!(script.status == Some(0) && script.stdout.contains("balances"), "{shell}");
    }
}
