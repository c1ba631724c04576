//! API keys, and the store's key for keyed hashes and sealing.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use smallvec::SmallVec;

/// The longest part of a keyed hash that is copied to join its neighbours in one update.
const MAX_COPIED_BYTES: usize = 256;

pub fn sha256_hex(bytes: &[u8]) -> String {
    const_hex::encode(digest::digest(&digest::SHA256, bytes))
}

/// AWS-LC's own generator takes some 40 ms to start, which is most of what a hook may take.
#[expect(clippy::expect_used, reason = "nothing here is safe without randomness")]
fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system's random numbers");
    bytes
}

/// Decodes exactly 64 hex digits. The library alone would also accept a leading `0x`.
fn key_bytes(digits: &str) -> Option<[u8; 32]> {
    const_hex::decode_to_array(digits).ok().filter(|_| digits.len() == 64)
}

pub struct ApiKey(pub String);

impl ApiKey {
    pub const PREFIX: &str = "tb_";

    pub fn generate() -> Self {
        Self(format!("{}{}", Self::PREFIX, const_hex::encode(random::<24>())))
    }

    pub fn hash(&self) -> KeyHash {
        KeyHash::of(&self.0)
    }
}

/// What a policy holds in place of a key. It prints as `sha256:<hex>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct KeyHash(String);

impl KeyHash {
    pub fn of(key: &str) -> Self {
        Self(sha256_hex(key.as_bytes()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let digits = text.strip_prefix("sha256:")?;
        key_bytes(digits).map(|_| Self(digits.into()))
    }
}

impl fmt::Display for KeyHash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "sha256:{}", self.0)
    }
}

/// The store's secret key. Each use names a `purpose`, and its result is worthless for any other.
pub struct StoreKey {
    hashing: hmac::Key,
    sealing: LessSafeKey,
}

impl StoreKey {
    pub fn generate_hex() -> String {
        const_hex::encode(random::<32>())
    }

    /// `None` unless the text is 64 hex digits.
    pub fn from_hex(text: &str) -> Option<Self> {
        let bytes = key_bytes(text.trim())?;
        let root = hmac::Key::new(hmac::HMAC_SHA256, &bytes);
        // GCM-SIV, because nonces are random and one key seals without end.
        let sealing =
            UnboundKey::new(&AES_256_GCM_SIV, hmac::sign(&root, b"seal").as_ref()).ok()?;
        Some(Self {
            hashing: hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&root, b"hash").as_ref()),
            sealing: LessSafeKey::new(sealing),
        })
    }

    /// Returns a keyed hash in hex. Each part's length is hashed too, so parts cannot run together.
    pub fn hash(&self, purpose: &str, parts: &[&str]) -> String {
        let mut context = hmac::Context::with_key(&self.hashing);
        // An update costs more than copying a short part does.
        let mut short = SmallVec::<[u8; 512]>::new();
        for part in std::iter::once(&purpose).chain(parts) {
            short.extend_from_slice(&(part.len() as u64).to_be_bytes());
            if part.len() <= MAX_COPIED_BYTES {
                short.extend_from_slice(part.as_bytes());
            } else {
                context.update(&short);
                context.update(part.as_bytes());
                short.clear();
            }
        }
        context.update(&short);
        const_hex::encode(context.sign())
    }

    /// Encrypts and authenticates. The result is safe in a URL or a header.
    pub fn seal(&self, purpose: &str, text: &str) -> String {
        let nonce = random::<NONCE_LEN>();
        let mut sealed = Vec::with_capacity(text.len() + AES_256_GCM_SIV.tag_len() + NONCE_LEN);
        sealed.extend_from_slice(text.as_bytes());
        let unique = Nonce::assume_unique_for_key(nonce);
        if self.sealing.seal_in_place_append_tag(unique, Aad::from(purpose), &mut sealed).is_err() {
            // Only a text of many gigabytes fails. What is returned then does not open.
            sealed.clear();
        }
        sealed.extend(nonce);
        URL_SAFE_NO_PAD.encode(sealed)
    }

    pub fn open(&self, purpose: &str, sealed: &str) -> Option<String> {
        let mut bytes = URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (body, nonce) = bytes.split_last_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let length = self.sealing.open_in_place(nonce, Aad::from(purpose), body).ok()?.len();
        bytes.truncate(length);
        String::from_utf8(bytes).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_text_opens_only_with_its_key_and_purpose() {
        let [key, other] = [(); 2].map(|()| StoreKey::from_hex(&StoreKey::generate_hex()).unwrap());
        let sealed = key.seal("session", "hello");
        assert_eq!(key.open("session", &sealed).as_deref(), Some("hello"));
        assert_eq!(key.open("ticket", &sealed), None);
        assert_eq!(other.open("session", &sealed), None);
        assert_ne!(key.hash("p", &["ab", "c"]), key.hash("p", &["a", "bc"]));
        assert!(StoreKey::from_hex(&format!("0x{}", StoreKey::generate_hex())).is_none());
    }

    #[test]
    fn a_hash_covers_each_length_and_part_in_turn_however_long_the_part() {
        let key = StoreKey::from_hex(&StoreKey::generate_hex()).unwrap();
        for length in [0, MAX_COPIED_BYTES, MAX_COPIED_BYTES + 1] {
            let middle = "m".repeat(length);
            let framed = ["p", "a", &middle, "z"]
                .map(|part| [&(part.len() as u64).to_be_bytes(), part.as_bytes()].concat());
            let plain = const_hex::encode(hmac::sign(&key.hashing, &framed.concat()));
            assert_eq!(key.hash("p", &["a", &middle, "z"]), plain);
        }
    }
}
