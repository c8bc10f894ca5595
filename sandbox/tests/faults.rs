//! The faults that other tests rely on really strike, on real servers.

use std::time::{Duration, Instant};

use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Channel, ConnectionProperties};
use paidonce_sandbox::proxy::{Link, Moment, Protocol, Proxy, Strike};
use paidonce_sandbox::servers::Servers;
use paidonce_sandbox::wait;
use sqlx::{Connection, PgConnection};
use tokio::sync::OnceCell;
use tokio::time::timeout;

async fn servers() -> &'static Servers {
    static SERVERS: OnceCell<Servers> = OnceCell::const_new();
    SERVERS.get_or_try_init(Servers::temporary).await.unwrap()
}

/// A proxy to a new database, and a connection that goes around it.
async fn database(name: &str) -> (Proxy, PgConnection) {
    let postgres = &servers().await.postgres;
    postgres.create_database(name).await.unwrap();
    let proxy = Proxy::start(Protocol::Postgres, &postgres.url(name)).await.unwrap();
    (proxy, PgConnection::connect(&postgres.url(name)).await.unwrap())
}

async fn insert(url: &str, word: &str, explicit: bool) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(url).await?;
    let insert = sqlx::query("INSERT INTO words VALUES ($1)").bind(word);
    if !explicit {
        return insert.execute(&mut connection).await.map(drop);
    }
    let mut transaction = connection.begin().await?;
    insert.execute(&mut *transaction).await?;
    transaction.commit().await
}

#[tokio::test]
async fn a_cut_commit_fails_for_the_client_and_is_stored_only_if_the_server_heard_it() {
    let (proxy, mut direct) = database("commits").await;
    sqlx::query("CREATE TABLE words (word text)").execute(&mut direct).await.unwrap();

    for (word, explicit, heard) in
        [("w-1", true, true), ("w-2", true, false), ("w-3", false, true), ("w-4", false, false)]
    {
        let moment = if heard { Moment::AfterCommit(word.into()) } else { Moment::BeforeCommit(word.into()) };
        let trap = proxy.arm(moment, Strike::Cut);
        insert(proxy.url(), "another", explicit).await.unwrap();
        insert(proxy.url(), word, explicit).await.unwrap_err();
        trap.sprung().await.unwrap();

        let stored = sqlx::query_scalar("SELECT count(*) FROM words WHERE word = $1").bind(word);
        assert_eq!(stored.fetch_one(&mut direct).await.ok(), Some(i64::from(heard)), "{word}");
    }
}

#[tokio::test]
async fn a_link_slows_stalls_refuses_and_heals() {
    let (proxy, _) = database("links").await;
    let mut connection = PgConnection::connect(proxy.url()).await.unwrap();
    let delay = Duration::from_millis(50);

    proxy.set(Link::Slow(delay));
    let started = Instant::now();
    connection.ping().await.unwrap();
    assert!(started.elapsed() >= delay * 2);

    proxy.set(Link::BlackHole);
    let mut ping = Box::pin(connection.ping());
    timeout(delay * 4, &mut ping).await.unwrap_err();
    proxy.set(Link::Healthy);
    ping.await.unwrap();

    proxy.set(Link::Refusing);
    connection.ping().await.unwrap_err();
    PgConnection::connect(proxy.url()).await.unwrap_err();
    proxy.set(Link::Healthy);
    PgConnection::connect(proxy.url()).await.unwrap();
}

async fn channel_with_queue(url: &str) -> (lapin::Connection, Channel) {
    let connection = lapin::Connection::connect(url, ConnectionProperties::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    channel.queue_declare("jobs".into(), QueueDeclareOptions::durable(), Default::default()).await.unwrap();
    (connection, channel)
}

async fn next_job(channel: &Channel) -> lapin::message::Delivery {
    let get = async || channel.basic_get("jobs".into(), BasicGetOptions::default()).await.unwrap();
    wait::find("a message", get).await.unwrap().delivery
}

#[tokio::test]
async fn a_withheld_ack_brings_the_message_back() {
    let rabbitmq = &servers().await.rabbitmq;
    rabbitmq.create_vhost("acks").await.unwrap();
    let proxy = Proxy::start(Protocol::Amqp, &rabbitmq.url("acks")).await.unwrap();
    let trap = proxy.arm(Moment::Ack, Strike::Withhold);

    let (_first, channel) = channel_with_queue(proxy.url()).await;
    channel
        .basic_publish("".into(), "jobs".into(), Default::default(), b"1", BasicProperties::default())
        .await
        .unwrap();
    next_job(&channel).await.ack(Default::default()).await.unwrap();
    trap.sprung().await.unwrap();
    proxy.cut();

    let (_second, channel) = channel_with_queue(proxy.url()).await;
    assert!(next_job(&channel).await.redelivered);
}

#[tokio::test]
async fn a_folder_serves_one_run_at_a_time() {
    let error = Servers::start(servers().await.folder()).await.unwrap_err();
    assert!(error.to_string().contains("is in use by another run"), "{error}");
}
