//! HTTP between the parts of the sandbox, all of which are on loopback.

use anyhow::Result;

use crate::wait::PATIENCE;

/// A client that ignores the environment's proxies, and does not spend time loading the system's certificates.
pub fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build()?)
}
