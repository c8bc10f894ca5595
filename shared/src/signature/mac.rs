//! An HMAC key that is prepared once and compares in constant time.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Sha256, Sha512};
use subtle::ConstantTimeEq;

use crate::config::HmacAlgorithm;

#[derive(Clone)]
pub(super) enum MacKey {
    Sha256(Box<Hmac<Sha256>>),
    Sha512(Box<Hmac<Sha512>>),
}

impl MacKey {
    pub fn new(algorithm: HmacAlgorithm, key: &[u8]) -> Self {
        const ANY_LENGTH: &str = "HMAC takes a key of any length";
        match algorithm {
            HmacAlgorithm::Sha256 => Self::Sha256(Box::new(Hmac::new_from_slice(key).expect(ANY_LENGTH))),
            HmacAlgorithm::Sha512 => Self::Sha512(Box::new(Hmac::new_from_slice(key).expect(ANY_LENGTH))),
        }
    }

    pub fn sign(&self, parts: &[&[u8]]) -> Vec<u8> {
        fn over<M: Mac>(mac: M, parts: &[&[u8]]) -> Vec<u8> {
            parts.iter().fold(mac, M::chain_update).finalize().into_bytes().to_vec()
        }
        match self {
            Self::Sha256(mac) => over(Hmac::clone(mac), parts),
            Self::Sha512(mac) => over(Hmac::clone(mac), parts),
        }
    }

    /// Whether any of the offered signatures is ours. The body is hashed once, however many are offered.
    pub fn signed(&self, parts: &[&[u8]], offered: &[Vec<u8>]) -> bool {
        let expected = self.sign(parts);
        offered.iter().any(|signature| signature.ct_eq(&expected).into())
    }
}
