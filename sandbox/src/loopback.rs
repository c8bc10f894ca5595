//! HTTP between the parts of the sandbox, all of which are on loopback.

use anyhow::Result;

use crate::wait::PATIENCE;

/// A client that ignores the environment's proxies, and does not spend time loading the system's certificates.
pub fn client() -> Result<reqwest::Client> {
    Ok(builder().build()?)
}

/// As [`client`], but a redirect is given as the answer, with any cookie that it sets.
pub fn client_without_redirects() -> Result<reqwest::Client> {
    Ok(builder().redirect(reqwest::redirect::Policy::none()).build()?)
}

fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE)
}
