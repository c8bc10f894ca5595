//! Follows what a client sends, just far enough to see where each message ends and which ones are milestones.

use std::collections::HashMap;
use std::mem;

use super::Moment;

/// What a proxy carries, without TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Amqp,
    Postgres,
}

/// The class and method ids that open the payload of a `basic.ack` frame.
const BASIC_ACK: [u8; 4] = [0, 60, 0, 80];

/// A message at which a trap may strike.
#[derive(Debug)]
pub enum Milestone {
    Ack,
    /// With the SQL and parameters of the transaction that it commits.
    Commit(Vec<u8>),
}

impl Milestone {
    pub fn is(&self, moment: &Moment) -> bool {
        match (self, moment) {
            (Self::Ack, Moment::Ack) => true,
            (Self::Commit(said), Moment::BeforeCommit(text) | Moment::AfterCommit(text)) => {
                text.is_empty() || said.windows(text.len()).any(|window| window == text.as_bytes())
            }
            (Self::Ack, Moment::BeforeCommit(_) | Moment::AfterCommit(_)) | (Self::Commit(_), Moment::Ack) => false,
        }
    }
}

#[derive(Debug)]
pub struct Conversation {
    protocol: Protocol,
    /// The SQL of each prepared statement, by its name.
    prepared: HashMap<Vec<u8>, Vec<u8>>,
    transaction: Transaction,
}

#[derive(Debug, Default)]
struct Transaction {
    has_begin: bool,
    writes: bool,
    said: Vec<u8>,
}

impl Conversation {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, prepared: HashMap::new(), transaction: Transaction::default() }
    }

    /// The length of the message that `bytes` start with and what it marks, or `None` until all of it is there.
    pub fn next_message(&mut self, bytes: &[u8]) -> Option<(usize, Option<Milestone>)> {
        let length = match (self.protocol, bytes.first()?) {
            // The greeting, "AMQP" and a version.
            (Protocol::Amqp, b'A') => 8,
            // A type, a channel, a size, the payload and an end mark.
            (Protocol::Amqp, _) => 8 + number_at(bytes, 3)?,
            // Start-up messages have no type, so they open with the high byte of their length.
            (Protocol::Postgres, 0) => number_at(bytes, 0)?.max(4),
            (Protocol::Postgres, _) => 1 + number_at(bytes, 1)?,
        };
        let message = bytes.get(..length)?;
        let milestone = match self.protocol {
            Protocol::Amqp => (message[0] == 1 && message[7..].starts_with(&BASIC_ACK)).then_some(Milestone::Ack),
            Protocol::Postgres => self.follow_postgres(message[0], message.get(5..).unwrap_or_default()),
        };
        Some((length, milestone))
    }

    fn follow_postgres(&mut self, kind: u8, body: &[u8]) -> Option<Milestone> {
        let mut strings = body.split(|byte| *byte == 0);
        let (first, second) = (strings.next()?, strings.next().unwrap_or_default());
        match kind {
            // Parse: a statement's name and its SQL.
            b'P' => {
                self.prepared.insert(first.to_vec(), second.to_vec());
                None
            }
            // Bind: a portal's name, a statement's name and its parameters.
            b'B' => {
                self.transaction.run(self.prepared.get(second)?);
                self.transaction.said.extend_from_slice(body);
                None
            }
            // A simple query runs at once; a bound statement is finished by Sync.
            b'Q' => {
                self.transaction.run(first);
                self.transaction.end_of_request()
            }
            b'S' => self.transaction.end_of_request(),
            _ => None,
        }
    }
}

impl Transaction {
    fn run(&mut self, sql: &[u8]) {
        let text = String::from_utf8_lossy(sql).to_uppercase();
        let code = text.lines().filter_map(|line| line.split("--").next());
        let words = code.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
        match words.filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            ["BEGIN", ..] => self.has_begin = true,
            ["COMMIT", ..] => self.has_begin = false,
            ["ROLLBACK"] => *self = Self::default(),
            ref words => self.writes |= words.iter().any(|word| matches!(*word, "INSERT" | "UPDATE" | "DELETE")),
        }
        self.said.extend_from_slice(sql);
    }

    /// Outside `BEGIN` and `COMMIT`, the server commits whatever a request did.
    fn end_of_request(&mut self) -> Option<Milestone> {
        if self.has_begin {
            return None;
        }
        let ended = mem::take(self);
        ended.writes.then_some(Milestone::Commit(ended.said))
    }
}

fn number_at(bytes: &[u8], offset: usize) -> Option<usize> {
    usize::try_from(u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(kind: u8, body: &str) -> Vec<u8> {
        [&[kind][..], &u32::try_from(body.len() + 4).unwrap().to_be_bytes(), body.as_bytes()].concat()
    }

    fn query(sql: &str) -> Vec<u8> {
        message(b'Q', &format!("{sql}\0"))
    }

    fn statement(sql: &str, parameter: &str) -> Vec<u8> {
        let (parse, bind) = (message(b'P', &format!("s1\0{sql}\0")), message(b'B', &format!("\0s1\0{parameter}")));
        [parse, bind, message(b'E', "\0"), message(b'S', "")].concat()
    }

    /// How many bytes pass before the first message that is `moment`.
    fn offset_of(moment: &Moment, protocol: Protocol, bytes: &[u8]) -> Option<usize> {
        let (mut conversation, mut offset) = (Conversation::new(protocol), 0);
        loop {
            let (length, milestone) = conversation.next_message(&bytes[offset..])?;
            if milestone.is_some_and(|milestone| milestone.is(moment)) {
                return Some(offset);
            }
            offset += length;
        }
    }

    #[test]
    fn a_commit_is_the_last_message_of_a_transaction_that_wrote_the_text() {
        let write = |parameter| statement("WITH new AS (insert INTO t VALUES ($1)) SELECT 1", parameter);
        let (commit, sync) = (query("COMMIT"), message(b'S', ""));
        let cases = [
            ("explicit", vec![query("BEGIN"), write("o-1"), commit.clone()], Some(&commit)),
            (
                "commented",
                vec![query("-- Why.\nBEGIN;\nSET LOCAL jit = off"), write("o-1"), commit.clone()],
                Some(&commit),
            ),
            ("on its own", vec![write("o-1")], Some(&sync)),
            ("another row", vec![query("BEGIN"), write("o-2"), commit.clone()], None),
            ("a read", vec![statement("SELECT updated_at FROM t WHERE id = $1", "o-1")], None),
            ("rolled back", vec![query("BEGIN"), write("o-1"), query("ROLLBACK"), write("o-2")], None),
        ];
        for (name, messages, last) in cases {
            let bytes = [vec![0, 0, 0, 8, 0, 3, 0, 0], messages.concat()].concat();
            let found = offset_of(&Moment::BeforeCommit("o-1".into()), Protocol::Postgres, &bytes);
            assert_eq!(found.map(|offset| &bytes[offset..]), last.map(Vec::as_slice), "{name}");
        }
    }

    #[test]
    fn an_ack_is_a_whole_method_frame_and_not_a_body_that_looks_like_one() {
        let frame = |kind| [&[kind, 0, 1, 0, 0, 0, 4][..], &BASIC_ACK, &[0xCE]].concat();
        let bytes = [b"AMQP\0\0\x09\x01".to_vec(), frame(3), frame(1)].concat();
        assert_eq!(offset_of(&Moment::Ack, Protocol::Amqp, &bytes), Some(20));
        assert_eq!(offset_of(&Moment::Ack, Protocol::Amqp, &bytes[..bytes.len() - 1]), None);
    }
}
