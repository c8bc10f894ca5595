//! A TCP proxy on loopback that breaks the way to PostgreSQL or RabbitMQ on request.
//!
//! It can fail the whole link, or lie in wait for one moment of the protocol. That is how a crash is placed exactly
//! between a commit and its acknowledgement with no switch in the product.

mod conversation;

use std::io;
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use self::conversation::Protocol;
use self::conversation::{Conversation, Milestone};
use crate::wait::PATIENCE;

/// Large enough that a slow link delays a whole batch once.
const READ_BYTES: usize = 64 * 1024;

/// The state of every connection through a proxy, present and future.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Healthy,
    /// Each read is passed on this much later, in both directions.
    Slow(Duration),
    /// Connections stay open and new ones are accepted, but nothing passes until the link changes.
    BlackHole,
    /// Connections are reset, and so is each new one.
    Refusing,
}

/// A point in a conversation with the server.
///
/// A commit is that of a transaction that writes, whether by `COMMIT` or as a statement on its own. The text
/// picks the transaction: it must occur in the SQL or the parameters of one of its statements. Empty text picks any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The client sends an AMQP `basic.ack`, which never reaches the broker.
    Ack,
    /// The client asks to commit, and the server never hears of it.
    BeforeCommit(String),
    /// The server has committed, and the client never hears of it.
    AfterCommit(String),
}

/// What becomes of the connection on which a moment comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strike {
    /// It is reset.
    Cut,
    /// It stays open and passes nothing more, until either end closes it.
    Withhold,
    /// Nothing: the trap only tells that the moment has come.
    Watch,
}

/// Lies in wait for one moment, and strikes once. Dropping it disarms it.
#[derive(Debug)]
pub struct Trap(oneshot::Receiver<()>);

impl Trap {
    pub fn has_sprung(&self) -> bool {
        !self.0.is_empty()
    }

    /// Waits until the trap has struck.
    pub async fn sprung(self) -> Result<()> {
        let sprung = tokio::time::timeout(PATIENCE, self.0).await.context("the trap's moment never came")?;
        sprung.context("the connection ended before the trap could strike")
    }
}

#[derive(Debug)]
struct Armed {
    moment: Moment,
    strike: Strike,
    sprung: oneshot::Sender<()>,
}

/// Dropping it closes its port and its connections.
#[derive(Debug)]
pub struct Proxy {
    url: Url,
    controls: Arc<Controls>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Debug)]
struct Controls {
    link: watch::Sender<Link>,
    cuts: watch::Sender<()>,
    traps: Mutex<Vec<Armed>>,
}

impl Proxy {
    /// Listens on a free port, and passes connections to the private server at `url`.
    pub async fn start(protocol: Protocol, url: &str) -> Result<Self> {
        let mut url = Url::parse(url)?;
        let server = url.port().filter(|_| url.host_str() == Some("127.0.0.1"));
        let server = server.context("a proxy leads only to a port of 127.0.0.1")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        url.set_port(Some(listener.local_addr()?.port())).expect("a URL that has a port can take another");
        let controls = Arc::new(Controls {
            link: watch::Sender::new(Link::Healthy),
            cuts: watch::Sender::new(()),
            traps: Mutex::default(),
        });
        let accepting = tokio::spawn(accept(listener, protocol, server, controls.clone()));
        Ok(Self { url, controls, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// The server's URL, by way of this proxy.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub fn set(&self, link: Link) {
        self.controls.link.send_replace(link);
        if link == Link::Refusing {
            self.cut();
        }
    }

    /// Resets every connection that is open now.
    pub fn cut(&self) {
        self.controls.cuts.send_replace(());
    }

    pub fn open_connections(&self) -> usize {
        self.controls.cuts.receiver_count()
    }

    pub fn arm(&self, moment: Moment, strike: Strike) -> Trap {
        let (sprung, trap) = oneshot::channel();
        self.controls.traps.lock().unwrap().push(Armed { moment, strike, sprung });
        Trap(trap)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

async fn accept(listener: TcpListener, protocol: Protocol, server: u16, controls: Arc<Controls>) {
    while let Ok((client, _)) = listener.accept().await {
        let (controls, cuts) = (controls.clone(), controls.cuts.subscribe());
        tokio::spawn(async move { carry(client, protocol, server, &controls, cuts).await });
    }
}

/// Carries one connection until either end closes it or a fault does.
async fn carry(
    mut client: TcpStream,
    protocol: Protocol,
    server: u16,
    controls: &Controls,
    mut cuts: watch::Receiver<()>,
) -> io::Result<()> {
    if *controls.link.borrow() == Link::Refusing {
        return client.set_zero_linger();
    }
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, server)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;

    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let connection = Connection { controls, awaits_answer: Mutex::default(), silenced: AtomicBool::new(false) };
    let ending = tokio::select! {
        biased;
        _ = cuts.changed() => Ending::Cut,
        ending = connection.pass_requests(from_client, to_server, Conversation::new(protocol)) => ending?,
        ending = connection.pass_answers(from_server, to_client) => ending?,
    };
    match ending {
        Ending::Closed => Ok(()),
        Ending::Cut => client.set_zero_linger(),
    }
}

enum Ending {
    Closed,
    Cut,
}

struct Connection<'a> {
    controls: &'a Controls,
    /// A trap that strikes at the server's next bytes.
    awaits_answer: Mutex<Option<Armed>>,
    silenced: AtomicBool,
}

impl Connection<'_> {
    async fn pass_requests(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        mut conversation: Conversation,
    ) -> io::Result<Ending> {
        let mut unsent = Vec::new();
        while self.read(&mut from, &mut unsent).await? {
            let (mut passed, mut fatal) = (0, None);
            while let Some((length, milestone)) = conversation.next_message(&unsent[passed..]) {
                match milestone.and_then(|milestone| self.controls.take_trap(&milestone)) {
                    Some(trap) if matches!(trap.moment, Moment::AfterCommit(_)) => {
                        *self.awaits_answer.lock().unwrap() = Some(trap);
                    }
                    Some(trap) if trap.strike == Strike::Watch => _ = self.strike(trap),
                    Some(trap) => {
                        fatal = Some(trap);
                        break;
                    }
                    None => {}
                }
                passed += length;
            }
            to.write_all(&unsent[..passed]).await?;
            unsent.drain(..passed);
            if fatal.is_some_and(|trap| self.strike(trap) == Strike::Cut) {
                return Ok(Ending::Cut);
            }
        }
        Ok(Ending::Closed)
    }

    async fn pass_answers(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<Ending> {
        let mut unsent = Vec::new();
        while self.read(&mut from, &mut unsent).await? {
            let trap = self.awaits_answer.lock().unwrap().take();
            match trap.map(|trap| self.strike(trap)) {
                Some(Strike::Cut) => return Ok(Ending::Cut),
                Some(Strike::Withhold) => {}
                Some(Strike::Watch) | None => to.write_all(&unsent).await?,
            }
            unsent.clear();
        }
        Ok(Ending::Closed)
    }

    /// Appends the next bytes that the link lets through. False when their sender has closed the connection.
    async fn read(&self, from: &mut ReadHalf<'_>, buffer: &mut Vec<u8>) -> io::Result<bool> {
        loop {
            buffer.reserve(READ_BYTES);
            let count = from.read_buf(buffer).await?;
            let link = self.controls.link.subscribe().wait_for(|link| *link != Link::BlackHole).await.map(|link| *link);
            if let Ok(Link::Slow(delay)) = link {
                tokio::time::sleep(delay).await;
            }
            if count == 0 || !self.silenced.load(Ordering::Relaxed) {
                return Ok(count > 0);
            }
            buffer.clear();
        }
    }

    fn strike(&self, trap: Armed) -> Strike {
        self.silenced.fetch_or(trap.strike != Strike::Watch, Ordering::Relaxed);
        // Nobody may be waiting any more.
        let _ = trap.sprung.send(());
        trap.strike
    }
}

impl Controls {
    fn take_trap(&self, milestone: &Milestone) -> Option<Armed> {
        let mut traps = self.traps.lock().unwrap();
        traps.retain(|trap| !trap.sprung.is_closed());
        let position = traps.iter().position(|trap| milestone.is(&trap.moment))?;
        Some(traps.remove(position))
    }
}
