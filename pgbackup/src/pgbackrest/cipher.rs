//! Encrypted files, which are as `openssl enc -aes-256-cbc -md sha1` writes them.

use std::io::{self, BufRead, Read};
use std::{env, fmt};

use aes::cipher::{Array, BlockModeDecrypt, KeyIvInit};
use sha1::{Digest, Sha1};

use crate::error::invalid;
use crate::files::Chunks;

/// A file starts with this, and then as many bytes of salt.
pub(super) const MAGIC: &[u8] = b"Salted__";
pub(super) const BYTES_MIN: usize = 2 * BLOCK_BYTES;

const BLOCK_BYTES: usize = 16;
const KEY_BYTES: usize = 32;
const CHUNK_BYTES: u64 = 256 << 10;

type Decryptor = cbc::Decryptor<aes::Aes256>;

#[derive(Clone)]
pub(super) struct Passphrase(Vec<u8>);

impl fmt::Debug for Passphrase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Passphrase")
    }
}

impl Passphrase {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// Those in pgBackRest's variables. A repository does not know its own number, so any may be meant.
    pub fn of_user() -> Vec<Self> {
        let is_one =
            |name: &str| name.starts_with("PGBACKREST_REPO") && name.ends_with("_CIPHER_PASS");
        (env::vars_os()
            .filter(|(name, value)| name.to_str().is_some_and(is_one) && !value.is_empty()))
        .map(|(_, value)| Self(value.into_encoded_bytes()))
        .collect()
    }

    /// The key and then the initial vector are a chain of hashes, each of the last, the passphrase and the salt.
    fn decryptor(&self, salt: &[u8]) -> Decryptor {
        let (mut derived, mut last) = (Vec::new(), Vec::new());
        while derived.len() < KEY_BYTES + BLOCK_BYTES {
            last = Sha1::digest([&last, &self.0, salt].concat()).to_vec();
            derived.extend(&last);
        }
        Decryptor::new_from_slices(&derived[..KEY_BYTES], &derived[KEY_BYTES..][..BLOCK_BYTES])
            .expect("the lengths are right")
    }

    /// How a file's contents start, if this is its passphrase.
    pub fn first_block(&self, file: &[u8]) -> Option<Vec<u8>> {
        let mut block = file.get(BLOCK_BYTES..BYTES_MIN)?.to_vec();
        (self.decryptor(&file[MAGIC.len()..BLOCK_BYTES]))
            .decrypt_blocks(Array::slice_as_chunks_mut(&mut block).0);
        Some(block)
    }

    pub fn decrypt(&self, mut source: Chunks) -> io::Result<Chunks> {
        let mut header = Vec::new();
        (&mut source)
            .take(BLOCK_BYTES as u64)
            .read_to_end(&mut header)?;
        let salt = (header.strip_prefix(MAGIC))
            .ok_or_else(|| invalid("it does not start as an encrypted file does"))?;
        let mut decryptor = self.decryptor(salt);
        Ok(Chunks::new(move |_| {
            let mut chunk = Vec::new();
            (&mut source).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            let (blocks, rest) = Array::slice_as_chunks_mut(&mut chunk);
            if !rest.is_empty() {
                return Err(invalid("it is cut short"));
            }
            decryptor.decrypt_blocks(blocks);
            if let Some(&count) = chunk.last()
                && source.fill_buf()?.is_empty()
            {
                // Each byte of the padding says how many there are.
                let padding = vec![count; count.into()];
                if !(1..=BLOCK_BYTES).contains(&padding.len()) || !chunk.ends_with(&padding) {
                    return Err(invalid("it is cut short, or does not decrypt"));
                }
                chunk.truncate(chunk.len() - padding.len());
            }
            Ok(chunk)
        }))
    }
}
