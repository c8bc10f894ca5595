//! Velvpay's `api-key` header, which it expects on API calls and can send on callbacks.

use aes::cipher::{BlockModeEncrypt, KeyIvInit, block_padding::Pkcs7};
use base64::{Engine, prelude::BASE64_STANDARD};
use md5::{Digest, Md5};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::config::Account;

/// The start of OpenSSL's old salted format.
const MAGIC: &[u8] = b"Salted__";

#[derive(Clone)]
pub struct VelvpayKeys {
    pub secret: SecretString,
    pub public: SecretString,
    pub encryption: SecretString,
}

impl VelvpayKeys {
    pub fn read(account: &Account) -> anyhow::Result<Self> {
        Ok(Self { secret: account.api_key()?, public: account.api_user()?, encryption: account.encryption_key()? })
    }

    pub fn header(&self, reference_id: &str, salt: [u8; 8]) -> String {
        let passphrase = self.encryption.expose_secret();
        let round =
            |previous: &[u8]| Md5::new().chain_update(previous).chain_update(passphrase).chain_update(salt).finalize();
        let first = round(&[]);
        let second = round(&first);
        let cipher = cbc::Encryptor::<aes::Aes256>::new(&first.concat(second), &round(&second));
        let text = [self.secret.expose_secret(), self.public.expose_secret(), reference_id].concat();
        BASE64_STANDARD.encode([MAGIC, &salt, &cipher.encrypt_padded_vec::<Pkcs7>(text.as_bytes())].concat())
    }

    /// Encrypts the expected text under the header's salt. Decrypting instead would expose padding errors.
    pub(super) fn made(&self, header: &str, reference_id: &str) -> bool {
        let salt = BASE64_STANDARD.decode(header).ok().and_then(|raw| raw.strip_prefix(MAGIC)?.first_chunk().copied());
        salt.is_some_and(|salt| self.header(reference_id, salt).as_bytes().ct_eq(header.as_bytes()).into())
    }
}
