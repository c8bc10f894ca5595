//! A private RabbitMQ. It starts each run empty: PostgreSQL holds everything that matters.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder};
use rustix::process::Signal;
use serde_json::json;
use tokio::sync::Mutex;

use super::programs;
use crate::port::Port;
use crate::process::Process;
use crate::secrets;

const USER: &str = "paidonce";
const NODE: &str = "paidonce@localhost";

/// Two schedulers of each kind that never spin, so an idle node costs no processor time.
const ERLANG_FLAGS: &str = "+S 2:2 +SDcpu 2:2 +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none";

/// For every Erlang VM, including short-lived ones: use our port mapper rather than leave a daemon, on loopback.
const ERLANG_NETWORK_FLAGS: &str = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";

#[derive(Debug)]
pub struct RabbitMq {
    node: Mutex<Node>,
    ports: Ports,
    password: String,
    home: PathBuf,
    log: PathBuf,
    _port_mapper: Process,
}

#[derive(Debug)]
struct Ports {
    amqp: Port,
    management: Port,
    distribution: Port,
    port_mapper: Port,
}

#[derive(Debug, Default)]
struct Node {
    process: Option<Process>,
    /// Made again after a wipe, as an operator would.
    vhosts: BTreeSet<String>,
}

impl RabbitMq {
    pub(super) async fn open(folder: &Path) -> Result<Self> {
        let (home, log) = (folder.join("rabbitmq"), folder.join("rabbitmq.log"));
        remove_folder(&home)?;
        DirBuilder::new().mode(0o700).create(&home)?;
        let ports = Ports {
            amqp: Port::any()?,
            management: Port::any()?,
            distribution: Port::any()?,
            port_mapper: Port::any()?,
        };

        let mut port_mapper = Process::spawn(&mut erlang_command("epmd", &home, &ports)?, &log, Signal::KILL)?;
        port_mapper.wait_until_ready(|| ports.port_mapper.is_listening()).await.context("cannot start epmd")?;

        let password = secrets::random();
        let rabbitmq = Self { node: Mutex::default(), ports, password, home, log, _port_mapper: port_mapper };
        rabbitmq.write_configuration()?;
        rabbitmq.start().await?;
        Ok(rabbitmq)
    }

    fn write_configuration(&self) -> Result<()> {
        let (amqp, management, password) = (self.ports.amqp.address(), self.ports.management.number(), &self.password);
        let configuration = format!(
            "listeners.tcp.1 = {amqp}\n\
             distribution.listener.interface = 127.0.0.1\n\
             management.tcp.ip = 127.0.0.1\n\
             management.tcp.port = {management}\n\
             management_agent.disable_metrics_collector = true\n\
             default_user = {USER}\n\
             default_pass = {password}\n"
        );
        secrets::write_private(&self.home.join("rabbitmq.conf"), &configuration)?;
        // Its HTTP API makes a vhost in milliseconds, where rabbitmqctl takes seconds.
        Ok(fs::write(self.home.join("enabled_plugins"), "[rabbitmq_management].\n")?)
    }

    /// Starts the node unless it runs, and waits until it takes connections.
    pub async fn start(&self) -> Result<()> {
        let mut node = self.node.lock().await;
        if node.process.is_none() {
            let mut process = Process::spawn(&mut self.node_command()?, &self.log, Signal::KILL)?;
            // The AMQP listener is the last thing that a node starts.
            process.wait_until_ready(|| self.ports.amqp.is_listening()).await.context("cannot start RabbitMQ")?;
            node.process = Some(process);
            for name in &node.vhosts {
                self.put_vhost(name).await?;
            }
        }
        Ok(())
    }

    fn node_command(&self) -> Result<Command> {
        let mut command = erlang_command("rabbitmq-server", &self.home, &self.ports)?;
        for (variable, file) in [
            ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
            ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
            ("RABBITMQ_CONFIG_FILES", "conf.d"),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins"),
            ("RABBITMQ_MNESIA_BASE", "data"),
            ("RABBITMQ_LOG_BASE", "log"),
        ] {
            command.env(variable, self.home.join(file));
        }
        command.env("RABBITMQ_DIST_PORT", self.ports.distribution.number().to_string()).envs([
            ("RABBITMQ_NODENAME", NODE),
            ("RABBITMQ_LOGS", "-"),
            ("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", ERLANG_FLAGS),
            // Unbound, or every node on the machine would pin itself to the same two cores.
            ("RABBITMQ_SCHEDULER_BIND_TYPE", "u"),
            ("ERL_CRASH_DUMP_SECONDS", "0"),
            // Its start script then becomes the VM, so the process that we signal and wait for is the node itself.
            ("RUNNING_UNDER_SYSTEMD", "true"),
        ]);
        Ok(command)
    }

    /// Shuts the node down cleanly, closing its connections.
    pub async fn stop(&self) -> Result<()> {
        if let Some(process) = self.node.lock().await.process.take() {
            process.stop(Signal::TERM).await.context("cannot stop RabbitMQ")?;
        }
        Ok(())
    }

    /// Ends the node at once. What it had written to disk is there at the next start.
    pub async fn crash(&self) {
        self.node.lock().await.process.take();
    }

    /// Crashes the node and deletes its data. It starts again with its vhosts, but no queue or message.
    pub async fn wipe(&self) -> Result<()> {
        let mut node = self.node.lock().await;
        node.process.take();
        remove_folder(&self.home.join("data"))
    }

    /// Creates the vhost unless it exists.
    pub async fn create_vhost(&self, name: &str) -> Result<()> {
        self.put_vhost(name).await?;
        self.node.lock().await.vhosts.insert(name.to_owned());
        Ok(())
    }

    pub async fn delete_vhost(&self, name: &str) -> Result<()> {
        self.node.lock().await.vhosts.remove(name);
        self.manage(Method::DELETE, &format!("vhosts/{name}"))?.send().await?.error_for_status()?;
        Ok(())
    }

    async fn put_vhost(&self, name: &str) -> Result<()> {
        let everything = json!({"configure": ".*", "write": ".*", "read": ".*"});
        for (path, body) in [(format!("vhosts/{name}"), json!({})), (format!("permissions/{name}/{USER}"), everything)]
        {
            let answer = self.manage(Method::PUT, &path)?.json(&body).send().await;
            answer
                .and_then(|answer| answer.error_for_status())
                .with_context(|| format!("cannot create vhost {name}"))?;
        }
        Ok(())
    }

    /// A request to the management API, such as `DELETE queues/{vhost}/{queue}`.
    pub fn manage(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let url = format!("http://{}/api/{path}", self.ports.management.address());
        Ok(crate::loopback::client()?.request(method, url).basic_auth(USER, Some(&self.password)))
    }

    /// Runs `rabbitmqctl` on this node, which takes a second or two.
    pub async fn control(&self, arguments: &[&str]) -> Result<String> {
        let mut command = erlang_command("rabbitmqctl", &self.home, &self.ports)?;
        command.env("RABBITMQ_CONF_ENV_FILE", self.home.join("rabbitmq-env.conf"));
        command.args(["--node", NODE]).args(arguments);
        programs::output_of(command).await
    }

    pub fn url(&self, vhost: &str) -> String {
        format!("amqp://{USER}:{}@{}/{vhost}", self.password, self.ports.amqp.address())
    }
}

fn erlang_command(name: &str, home: &Path, ports: &Ports) -> Result<Command> {
    let mut command = programs::command(&programs::find(name)?)?;
    command.current_dir(home).env("HOME", home).env("ERL_EPMD_PORT", ports.port_mapper.number().to_string());
    command.envs([("ERL_EPMD_ADDRESS", "127.0.0.1"), ("ERL_AFLAGS", ERLANG_NETWORK_FLAGS), ("LANG", "C.UTF-8")]);
    Ok(command)
}

fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
