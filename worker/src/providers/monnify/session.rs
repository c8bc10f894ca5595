//! Monnify's short-lived access token: one login at a time, shared by every call of the account.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use paidonce_shared::config::Account;
use secrecy::{ExposeSecret, SecretString};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use super::response_body;
use crate::providers::{
    CallError,
    client::{Call, Client, before_sending, not_sent},
};

/// A token is dropped this long before it expires, so that it does not expire on the way.
const EXPIRY_MARGIN: Duration = Duration::from_mins(1);
/// Monnify's usual lifetime, and the most that we believe.
const LONGEST_LIFE: Duration = Duration::from_hours(1);

pub struct Session {
    pub client: Client,
    credentials: SecretString,
    token: Mutex<Option<Arc<Token>>>,
}

struct Token {
    text: SecretString,
    good_until: Instant,
}

impl Session {
    pub fn new(client: Client, account: &Account) -> anyhow::Result<Self> {
        let pair = [account.api_user()?.expose_secret(), account.api_key()?.expose_secret()].join(":");
        Ok(Self {
            client,
            credentials: format!("Basic {}", BASE64_STANDARD.encode(pair)).into(),
            token: Mutex::default(),
        })
    }

    /// For calls that move no money: if a kept token is refused, logs in and calls once more.
    pub async fn ask<T, F>(&self, call: Call, deadline: Instant, send: impl Fn(Call) -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        let (token, is_new) = self.token(None, deadline).await?;
        match send(call.clone().bearer(&token.text)).await {
            Err(CallError::BadKey(_)) if !is_new => {
                let (token, _) = self.token(Some(&token), deadline).await?;
                send(call.bearer(&token.text)).await
            }
            result => result,
        }
    }

    /// Sends once. If a kept token is refused, the next try logs in first.
    pub async fn send_money(&self, call: Call, deadline: Instant) -> Result<Vec<u8>, CallError> {
        let (token, is_new) = self.token(None, deadline).await?;
        let result = self.client.send(call.bearer(&token.text).moves_money(), deadline).await;
        let Err(CallError::BadKey(cause)) = &result else { return result };
        if let Ok(mut kept) = timeout_at(deadline, self.token.lock()).await {
            kept.take_if(|kept| Arc::ptr_eq(kept, &token));
        }
        if is_new { result } else { Err(not_sent(format!("Monnify refused our token: {cause}"), None)) }
    }

    /// A token other than `refused`, and whether this call logged in for it.
    async fn token(&self, refused: Option<&Arc<Token>>, deadline: Instant) -> Result<(Arc<Token>, bool), CallError> {
        let lock = timeout_at(deadline, self.token.lock()).await;
        let mut kept = lock.map_err(|_| not_sent("a login to Monnify is still under way", None))?;
        kept.take_if(|kept| kept.good_until <= Instant::now() || refused.is_some_and(|it| Arc::ptr_eq(it, kept)));
        if let Some(token) = &*kept {
            return Ok((token.clone(), false));
        }
        let token = self.log_in(deadline).await.map_err(|error| match error {
            // This is no verdict on the call that was to follow.
            CallError::Refused(cause) => CallError::BadKey(cause),
            other => before_sending("the login", other),
        })?;
        Ok((kept.insert(Arc::new(token)).clone(), true))
    }

    async fn log_in(&self, deadline: Instant) -> Result<Token, CallError> {
        let began = Instant::now();
        let call = Call::post("/api/v1/auth/login").header("authorization", self.credentials.clone());
        let answer = self.client.send(call, deadline).await?;
        let body = response_body(&answer)?;
        let token = body.field("accessToken");
        let text = token.text().filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()));
        let life = body.field("expiresIn").count().map_or(LONGEST_LIFE, Duration::from_secs).min(LONGEST_LIFE);
        Ok(Token {
            text: text.ok_or_else(|| token.expected("a token"))?.into_owned().into(),
            good_until: began + life - EXPIRY_MARGIN.min(life / 2),
        })
    }
}
