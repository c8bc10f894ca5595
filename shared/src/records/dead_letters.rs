//! Work that could not finish, kept with its cause until a person replays or discards it.

use sqlx::PgConnection;

use crate::{db::column, sql, words};

words! {
    /// The kinds of outbox work, and deliveries.
    pub enum DeadKind { Event, Attempt, Payment, Review, Fulfilment, Delivery }
}

words! {
    pub enum Cause {
        /// An authentic callback that its adapter does not understand.
        Unreadable,
        /// It failed on its own at every try.
        ProcessingFailed,
        /// RabbitMQ dead-lettered its message at every try, as when it crashes its consumer.
        BrokerGaveUp,
        /// The destination did not accept it at any try.
        DeliveryFailed,
    }
}

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub kind: DeadKind,
    pub item: i64,
    pub cause: Cause,
    pub error: String,
    pub tries: i32,
}

pub async fn add(tx: &mut PgConnection, letters: &[DeadLetter]) -> sqlx::Result<()> {
    if letters.is_empty() {
        return Ok(());
    }
    for letter in letters {
        tracing::warn!(kind = %letter.kind, item = letter.item, cause = %letter.cause, "dead letter");
    }
    sqlx::query(sql!("add_dead_letters"))
        .bind(column(letters, |letter| letter.kind))
        .bind(column(letters, |letter| letter.item))
        .bind(column(letters, |letter| letter.cause))
        .bind(column(letters, |letter| letter.error.replace('\0', "")))
        .bind(column(letters, |letter| letter.tries))
        .execute(tx)
        .await?;
    Ok(())
}
