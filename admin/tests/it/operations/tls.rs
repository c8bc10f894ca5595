//! PostgreSQL, RabbitMQ and a destination, each behind a certificate from a private authority.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::sync::Arc;

use paidonce_sandbox::port::Port;
use paidonce_sandbox::servers::Servers;
use paidonce_sandbox::stage::{Output, Role};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use super::*;

/// The files of an authority, and of a certificate that it gave to 127.0.0.1.
struct Authority {
    root: String,
    certificate: String,
    key: String,
}

impl Authority {
    async fn new(folder: &Path, name: &str) -> Self {
        let [root, root_key, certificate, key] =
            ["ca.crt", "ca.key", "crt", "key"].map(|ending| format!("{}/{name}.{ending}", folder.display()));
        let issue = async |name: &str, files: &[&str], options: &str| {
            let request =
                format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} {options}");
            tool("openssl", &[&request.split_whitespace().collect::<Vec<_>>(), files].concat(), b"").await;
        };
        issue(name, &["-out", &root, "-keyout", &root_key], "").await;
        let files = ["-out", &certificate, "-keyout", &key, "-CA", &root, "-CAkey", &root_key];
        issue("server", &files, "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE").await;
        Self { root, certificate, key }
    }

    /// From now on PostgreSQL takes new connections by TLS too.
    async fn secure_postgres(&self, scene: &Scene) {
        let data: String = sqlx::query_scalar("SHOW data_directory").fetch_one(&scene.database).await.unwrap();
        let owner = fs::metadata(&data).unwrap();
        for (file, name) in [(&self.certificate, "server.crt"), (&self.key, "server.key")] {
            fs::copy(file, Path::new(&data).join(name)).unwrap();
            chown(Path::new(&data).join(name), Some(owner.uid()), Some(owner.gid())).unwrap();
        }
        for statement in ["ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()"] {
            sqlx::raw_sql(statement).execute(&scene.database).await.unwrap();
        }
    }

    async fn secure_rabbitmq(&self, servers: &Servers, port: &Port) {
        let (folder, Self { certificate, key, .. }) = (servers.folder().join("rabbitmq/conf.d"), self);
        let settings = format!(
            "listeners.ssl.1 = {}\nssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n",
            port.address()
        );
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("tls.conf"), settings).unwrap();
        servers.rabbitmq.stop().await.unwrap();
        servers.rabbitmq.start().await.unwrap();
    }

    /// Gives an HTTPS address that leads to a plain one.
    async fn front(&self, plain: &str) -> String {
        let (chain, key) = (CertificateDer::from_pem_file(&self.certificate), PrivateKeyDer::from_pem_file(&self.key));
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth().with_single_cert(vec![chain.unwrap()], key.unwrap());
        let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
        let behind = Url::parse(plain).unwrap().socket_addrs(|| None).unwrap()[0];
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let handshake = acceptor.accept(stream);
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut handshake.await?, &mut TcpStream::connect(behind).await?).await
                });
            }
        });
        url
    }
}

fn trusting<'a>(database: &'a str, broker: &'a str, root: &'a str) -> [(&'static str, &'a str); 4] {
    [("DATABASE_URL", database), ("PGSSLROOTCERT", root), ("AMQP_URL", broker), ("PAIDONCE_AMQP_CA_FILE", root)]
}

#[tokio::test]
async fn a_private_authority_is_trusted_where_it_is_named_and_nowhere_else() {
    let servers = Arc::new(Servers::temporary().await.unwrap());
    let scene = start_on(&servers, plan()).await;
    let (ours, another) =
        (Authority::new(scene.folder(), "ours").await, Authority::new(scene.folder(), "another").await);
    let amqps = Port::any().unwrap();
    ours.secure_postgres(&scene).await;
    ours.secure_rabbitmq(&servers, &amqps).await;
    let (mut database, mut broker) = (server_url(&scene, "DATABASE_URL"), server_url(&scene, "AMQP_URL"));
    database.set_query(Some("sslmode=verify-full"));
    broker.set_scheme("amqps").unwrap();
    broker.set_port(Some(amqps.number())).unwrap();

    let mut check = scene.command(&["check", "--json"]);
    check.envs(trusting(database.as_str(), broker.as_str(), &another.root));
    let report: Value = serde_json::from_str(&Output::of(check).await.unwrap().stdout).unwrap();
    let refused =
        report["checks"].as_array().unwrap().iter().filter(|it| text(&it["detail"]).contains("UnknownIssuer"));
    assert_eq!(refused.map(|it| text(&it["what"])).collect::<Vec<_>>(), ["PostgreSQL", "RabbitMQ"], "{report}");

    let (warehouse, courier) =
        (ours.front(scene.warehouse().url()).await, ours.front(scene.acme().courier.url()).await);
    let move_destinations = |config: &mut Value| {
        let destinations = &mut config["merchants"]["acme"]["destinations"];
        destinations["warehouse"]["url"] = warehouse.into();
        destinations["warehouse"]["ca_file"] = ours.root.clone().into();
        destinations["courier"]["url"] = courier.into();
    };
    scene.edit_config(move_destinations).unwrap();
    // The first node of this cluster is gone.
    let (gone, mut lost) = (Port::any().unwrap(), broker.clone());
    lost.set_port(Some(gone.number())).unwrap();
    let cluster = format!("{lost} {broker}");
    for node in scene.nodes() {
        replace(node, &trusting(database.as_str(), &cluster, &ours.root)).await;
    }

    for destination in ["warehouse", "courier"] {
        scene.open_with(destination, "paystack", destination).await;
        scene.pay(destination).await;
    }
    scene.expect(Books { parcels: 1, dead_letters: 1, ..Books::sold(2) }).await;
    assert!(scene.acme().courier.calls().is_empty());
    assert!(scene.count("SELECT count(*) FROM pg_stat_ssl WHERE ssl").await >= Role::ALL.len() as i64);
    scene.finish().await;
}
