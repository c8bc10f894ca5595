//! What the commands that list have in common: a page at a time.

use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};

use super::client::{Api, send};
use crate::paging::List;

#[derive(clap::Args, Serialize)]
pub struct Page {
    /// Rows to show, up to 1000 [default: 50]
    #[arg(long)]
    limit: Option<u16>,
    /// Go on from where the last page ended
    #[arg(long, value_name = "CURSOR")]
    after: Option<i64>,
}

impl Page {
    pub async fn read<T: DeserializeOwned>(
        &self,
        api: &Api,
        path: &str,
        filter: &impl Serialize,
    ) -> anyhow::Result<List<T>> {
        Ok(send(api.request(Method::GET, &[path]).query(filter).query(self)).await?.json().await?)
    }
}

/// The rows, or else what to say when there are none, and how to get the next page.
pub fn listed<T>(list: &List<T>, none: &str, table: impl FnOnce(&[T]) -> String) -> String {
    let more = list.next.as_ref().map_or_default(|next| format!("\nThere are more: add --after {next}\n"));
    if list.data.is_empty() { none.into() } else { table(&list.data) + &more }
}

/// Parses one of an enum's words, and lets `--help` list them.
pub fn one_of<Word>() -> impl clap::builder::TypedValueParser<Value = Word>
where
    Word: strum::VariantArray + Copy + Into<&'static str> + std::str::FromStr<Err = strum::ParseError> + Send + Sync,
{
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(Word::VARIANTS.iter().map(|word| (*word).into())).try_map(|word| word.parse::<Word>())
}
