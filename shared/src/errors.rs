//! Errors of any origin: their text, and a panic as one.

use futures_util::FutureExt;

/// An error with its causes, each said once. Several libraries repeat a cause in their own text.
pub fn describe(error: &anyhow::Error) -> String {
    error.chain().map(ToString::to_string).fold(String::new(), |said, cause| match said.as_str() {
        "" => cause,
        _ if said.contains(&cause) => said,
        _ => format!("{said}: {cause}"),
    })
}

/// Turns a panic into an error, so that one bad item fails alone instead of ending the loop that carries it.
pub(crate) async fn catch_panic<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let outcome = std::panic::AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("the program panicked; its log says where")))
}
