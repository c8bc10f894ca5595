//! Names that callers choose, and the keys that we derive from them.

use sha2::{Digest, Sha256};

/// Above the longest reference that a supported provider takes, and far below an index entry's limit.
pub const MAX_NAME_LENGTH: usize = 200;
/// Too many for two keys ever to meet, and few enough for every provider to take one in hexadecimal.
const FINGERPRINT_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be 1 to {MAX_NAME_LENGTH} bytes of text, with no control characters and no space at either end")]
pub struct BadName;

/// Checks an order id, a reference, an item key, a payout key or a refund key.
pub fn check_name(name: &str) -> Result<(), BadName> {
    let fits = (1..=MAX_NAME_LENGTH).contains(&name.len());
    (fits && name.trim() == name && !name.contains(char::is_control)).ok_or(BadName)
}

/// 128 bits that depend only on the parts, and on where one ends and the next begins.
pub fn fingerprint(parts: &[&[u8]]) -> [u8; FINGERPRINT_BYTES] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    let digest = hash.finalize();
    std::array::from_fn(|index| digest[index])
}

/// A key that comes out the same after a restore, spelled so that every provider accepts it.
/// Changing this function would send every pending payout and parcel a second time.
pub fn derived_key(purpose: &str, parts: &[&str]) -> String {
    let parts: Vec<&[u8]> = [purpose].iter().chain(parts).map(|part| part.as_bytes()).collect();
    format!("{purpose}-{}", hex::encode(fingerprint(&parts)))
}

/// Whether the text has the shape that [`derived_key`] gives for this purpose.
pub fn is_derived_key(purpose: &str, text: &str) -> bool {
    let digits = text.strip_prefix(purpose).and_then(|rest| rest.strip_prefix('-')).unwrap_or_default();
    digits.len() == 2 * FINGERPRINT_BYTES && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// The key of one item of one order, for ever.
pub fn fulfilment_key(merchant: &str, order: &str, item: &str) -> String {
    derived_key("item", &[merchant, order, item])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_keys_never_change() {
        assert_eq!(derived_key("payout", &["acme", "p-1"]), "payout-9702da94b795c64b681b042c231d367e");
        assert_ne!(fulfilment_key("acme", "ab", "c"), fulfilment_key("acme", "a", "bc"));
    }

    #[test]
    fn a_derived_key_is_told_from_what_people_write() {
        let key = derived_key("refund", &["acme", "r-1"]);
        assert!(is_derived_key("refund", &key));
        let (longer, other) = (format!("{key}0"), derived_key("payout", &["acme", "r-1"]));
        for text in ["", "refund-", "refund-for-the-damaged-parcel-of-5-june", &key[..key.len() - 1], &longer, &other] {
            assert!(!is_derived_key("refund", text), "{text}");
        }
    }

    #[test]
    fn names_are_short_visible_text() {
        for good in ["a", "INV/2027/0001", "àṣẹ 1"] {
            assert_eq!(check_name(good), Ok(()), "{good}");
        }
        for bad in ["", " a", "a\0", "a\nb", &"a".repeat(201)] {
            assert_eq!(check_name(bad), Err(BadName), "{bad:?}");
        }
    }
}
