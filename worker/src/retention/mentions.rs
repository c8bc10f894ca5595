//! Finds the raw payloads that concern a customer, by reading them: one that is only a hint,
//! moves no money or cannot be understood is linked to no record.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::observation::{Observation, Report};

/// What to look for, in lower case, each with the records that it leads back to.
pub(super) struct Search<Record> {
    /// Emails and account numbers, which concern the customer wherever they appear.
    contacts: HashMap<String, Vec<Record>>,
    /// References and providers' ids.
    names: HashMap<String, Vec<Record>>,
}

impl<Record: Copy> Search<Record> {
    pub fn new() -> Self {
        Self { contacts: HashMap::new(), names: HashMap::new() }
    }

    pub fn add_contact(&mut self, contact: &str, record: Option<Record>) {
        self.contacts.entry(contact.to_lowercase()).or_default().extend(record);
    }

    pub fn add_name(&mut self, name: &str, record: Record) {
        self.names.entry(name.to_lowercase()).or_default().push(record);
    }

    /// `None` if the payload does not concern the customer, or else the records that lead to it.
    pub fn find(&self, body: &[u8], read: impl FnOnce() -> Option<Report>) -> Option<Vec<Record>> {
        let texts = texts(body);
        let words: HashSet<&str> = texts.iter().flat_map(|text| words(text).chain([text.as_str()])).collect();
        let mut found: Vec<_> = words.iter().filter_map(|word| self.contacts.get(*word)).collect();
        let named: Vec<_> = words.iter().filter_map(|word| self.names.get(*word)).collect();
        if !named.is_empty() {
            // The reference `5000` must not find every payment of that amount, so an adapter's reading decides.
            match read().map_or_default(|report| report.observations) {
                observations if observations.is_empty() => found.extend(named),
                observations => {
                    let about = observations.into_iter().flat_map(names_in);
                    found.extend(about.filter_map(|name| self.names.get(&name.to_lowercase())));
                }
            }
        }
        (!found.is_empty()).then(|| found.into_iter().flatten().copied().collect())
    }
}

fn names_in(observation: Observation) -> Vec<String> {
    match observation {
        Observation::Payment(paid) => paid.reference.into_iter().chain([paid.provider_id]).collect(),
        Observation::Unpaid { reference, .. } => vec![reference],
        Observation::Return(back) => vec![back.payment.as_str().into()],
        Observation::Transfer(transfer) => vec![transfer.reference],
        Observation::Question(question) => vec![question.about().into()],
    }
}

/// Each string and number of a JSON payload with its escapes undone, or else whatever stands between quotes.
fn texts(body: &[u8]) -> Vec<String> {
    let Ok(document) = serde_json::from_slice(body) else {
        return String::from_utf8_lossy(body).split('"').map(str::to_lowercase).collect();
    };
    let (mut texts, mut unread) = (Vec::new(), vec![document]);
    while let Some(value) = unread.pop() {
        match value {
            Value::String(text) => texts.push(text.to_lowercase()),
            Value::Number(number) => texts.push(number.to_string()),
            Value::Array(values) => unread.extend(values),
            Value::Object(fields) => unread.extend(fields.into_values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    texts
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && !"@.+-_".contains(letter)).map(|word| word.trim_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::observation::UnpaidStatus;

    #[test]
    fn a_payload_is_found_by_whole_words_however_it_is_written() {
        let mut search = Search::new();
        search.add_contact("Ada@example.com", None);
        search.add_name("INV/7", 7);
        search.add_name("5000", 8);
        for (body, understood_as, want) in [
            (r#"{"a": [{"email": "ADA\u0040example.com"}]}"#, None, Some(vec![])),
            (r#"{"note": "Sent by Ada <ada@example.com>."}"#, Some("other"), Some(vec![])),
            (r#"{"cut short": "ada@example.com"#, None, Some(vec![])),
            (r#"{"ref": "INV\/7"}"#, None, Some(vec![7])),
            (r#"{"ref": "INV/7", "amount": 5000}"#, Some("INV/7"), Some(vec![7])),
            (r#"{"ref": "other", "amount": 5000}"#, Some("other"), None),
            (r#"{"email": "nada@example.com", "ref": "INV/77"}"#, None, None),
            (r#"{"email": "ada@example.com.ng"}"#, None, None),
        ] {
            let report = understood_as.map(|reference: &str| Report {
                observations: vec![Observation::Unpaid { reference: reference.into(), status: UnpaidStatus::Failed }],
                ..Report::default()
            });
            assert_eq!(search.find(body.as_bytes(), || report), want, "{body}");
        }
    }
}
