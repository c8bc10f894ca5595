//! Nothing relies on a connection's own state, so a pooler may give each transaction another.

use std::fs;
use std::os::unix::fs::MetadataExt;

use futures_util::future::join_all;
use paidonce_sandbox::port::Port;
use paidonce_sandbox::process::{Process, Signal};

use super::*;

#[tokio::test]
#[ignore = "needs PgBouncer 1.21 or later on PATH"]
async fn every_role_works_through_pgbouncer_in_transaction_mode() {
    let scene = start(plan()).await;
    let (port, mut url) = (Port::any().unwrap(), server_url(&scene, "DATABASE_URL"));
    let (settings, users) = (scene.folder().join("pgbouncer.ini"), scene.folder().join("users"));
    fs::write(&users, format!("{:?} {:?}\n", url.username(), url.password().unwrap())).unwrap();
    // Far fewer connections than clients, handed out in turn.
    let ini = format!(
        "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
         unix_socket_dir =\nauth_type = plain\nauth_file = {}\npool_mode = transaction\n\
         max_prepared_statements = 200\ndefault_pool_size = 4\nserver_round_robin = 1\n",
        url.port().unwrap(),
        port.number(),
        users.display(),
    );
    fs::write(&settings, ini).unwrap();
    let mut command = std::process::Command::new("pgbouncer");
    if fs::metadata(&settings).unwrap().uid() == 0 {
        command.args(["--user", "nobody"]);
    }
    let log = scene.folder().join("pgbouncer.log");
    let mut pooler = Process::spawn(command.arg(settings), &log, Signal::KILL).unwrap();
    pooler.wait_until_ready(|| port.is_listening()).await.unwrap();
    url.set_port(Some(port.number())).unwrap();
    for node in scene.nodes() {
        replace(node, &[("DATABASE_URL", url.as_str())]).await;
    }

    let buy = async |order: &String| {
        scene.open_with(order, "paystack", "courier").await;
        let paid = scene.pay(order).await;
        scene.paystack().deliver(&paid).await.unwrap();
    };
    for round in names(100).chunks(10) {
        join_all(round.iter().map(buy)).await;
    }
    becomes("the payout", async || pay_out(&scene, "p-1").await, json!("accepted")).await;
    succeeds(&scene, &["reconcile"]).await;

    scene.expect(Books::sold(100)).await;
    for node in scene.nodes() {
        assert!(!node.log().contains("prepared statement"), "{}", node.name);
    }
    scene.finish().await;
}
