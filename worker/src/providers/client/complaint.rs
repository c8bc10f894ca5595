//! A provider's error answer: what it means for us, and the part of it that is safe to show.

use std::time::Duration;

use crate::providers::json::Field;

/// Enough for one sentence of explanation.
const MAX_MESSAGE_BYTES: usize = 160;
/// Longer than any word of a sentence, and shorter than a key.
const MAX_WORD_BYTES: usize = 20;
/// Longer than any provider's error code.
const MAX_CODE_BYTES: usize = 48;
/// Banks write names in capitals. Abbreviations such as NGN and OTP are no longer than this.
const MAX_CAPITALS: usize = 3;
/// A message with one of these reports a fault on the provider's side, whatever its HTTP status.
const SIGNS_OF_A_FAULT: [&str; 6] =
    ["timeout", "timed out", "error occurred", "went wrong", "contact support", "try again"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Refusal,
    NotFound,
    Duplicate,
    BadKey,
    /// Refused for now, and welcome after this long.
    Later(Duration),
    /// An error that does not rule out that the provider acted.
    Vague,
}

pub struct Complaint {
    pub code: String,
    message: String,
}

impl Complaint {
    pub fn new(code: Field, message: Field) -> Self {
        Self { code: code.text().unwrap_or_default().into(), message: message.text().unwrap_or_default().into() }
    }

    /// Whether the message holds any of these lower-case phrases.
    pub fn says(&self, phrases: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }

    pub fn meaning(self, meaning: Meaning) -> Option<(Self, Meaning)> {
        let is_a_fault = meaning == Meaning::Refusal && self.says(&SIGNS_OF_A_FAULT);
        Some((self, if is_a_fault { Meaning::Vague } else { meaning }))
    }

    /// The code and the plain words of the message. Numbers, addresses, keys and names become `…`.
    pub(super) fn summary(&self, personal: &str) -> String {
        let personal = personal.to_lowercase();
        let is_plain = |token: &&str| {
            let word = token.trim_matches(|c| ".,:;!?()'\"".contains(c));
            let lower = word.to_ascii_lowercase();
            (1..=MAX_WORD_BYTES).contains(&word.len())
                && word.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-'".contains(&byte))
                && word.bytes().filter(u8::is_ascii_uppercase).count() <= MAX_CAPITALS
                && !personal.split(|c: char| !c.is_alphabetic()).any(|part| lower.split(['-', '\'']).any(|w| w == part))
        };
        let mut words: Vec<_> =
            self.message.split_whitespace().map(|t| Some(t).filter(is_plain).unwrap_or("…")).collect();
        words.dedup();
        let mut message = words.join(" ");
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let is_code = (1..=MAX_CODE_BYTES).contains(&self.code.len())
            && self.code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_code { format!("{message} [{}]", self.code) } else { message }
    }
}
