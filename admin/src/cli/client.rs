//! How the command line reaches the API.

use std::time::Duration;

use anyhow::Context;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;

use super::output::inert;

pub struct Api {
    http: reqwest::Client,
    url: Url,
    key: String,
}

/// The API's problem.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refused {
    pub status: StatusCode,
    detail: String,
}

impl Api {
    /// The key is taken from the environment only, which keeps it out of shell history and process lists.
    pub fn from_env() -> anyhow::Result<Self> {
        let url = std::env::var("PAIDONCE_URL").unwrap_or_else(|_| "http://127.0.0.1:8081".into());
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let key = std::env::var("PAIDONCE_KEY")
            .ok()
            .context("PAIDONCE_KEY is not set: it holds one of the configured API keys")?;
        Ok(Self {
            http: reqwest::Client::builder().no_proxy().connect_timeout(Duration::from_secs(10)).build()?,
            url: url.context("PAIDONCE_URL is not an http:// or https:// URL")?,
            key: key.trim().into(),
        })
    }

    /// Each part of the path is encoded, so a name stays one part.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop_if_empty().push("v1").extend(path);
        self.http.request(method, url).bearer_auth(&self.key)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> anyhow::Result<T> {
        Ok(send(self.request(Method::GET, path)).await?.json().await?)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &[&str], body: &impl Serialize) -> anyhow::Result<T> {
        Ok(send(self.request(Method::POST, path).json(body)).await?.json().await?)
    }
}

pub async fn send(request: RequestBuilder) -> anyhow::Result<Response> {
    #[derive(Deserialize)]
    struct Problem {
        detail: String,
    }
    let response =
        request.send().await.map_err(reqwest::Error::without_url).context("cannot reach the API at PAIDONCE_URL")?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let detail = response
        .json::<Problem>()
        .await
        .map_or_else(|_| format!("PAIDONCE_URL answered {status}"), |problem| inert(&problem.detail));
    Err(Refused { status, detail }.into())
}
