//! Info files and manifests: INI, with JSON for each value.
//!
//! `backrest-checksum` is the SHA-1 of all other entries, written as one compact JSON object. Each file has a twin, for
//! when it is lost.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use serde::de::{DeserializeOwned, IgnoredAny};
use sha1::{Digest, Sha1};

use super::cipher::{self, Passphrase};
use crate::Error;
use crate::error::invalid;
use crate::files::{Chunks, Folder};
use crate::manifest::{MANIFEST_BYTES_MAX, require_small};

const FORMAT: u32 = 5;
const FIRST_LINE: &[u8] = b"[backrest]";

pub(super) struct Ini {
    pub path: PathBuf,
    sections: BTreeMap<String, BTreeMap<String, String>>,
    /// What is wrong with the file, if its twin was read.
    pub bad_copy: Option<(PathBuf, String)>,
}

pub(super) fn twin(name: &str) -> String {
    format!("{name}.copy")
}

impl Ini {
    /// A file that one of the user's `passphrases` opens, if it is encrypted.
    pub fn read_info(
        folder: &Folder,
        name: &str,
        passphrases: &[Passphrase],
    ) -> Result<Self, Error> {
        Self::read_either(folder, name, |bytes| {
            if !bytes.starts_with(cipher::MAGIC) {
                return Ok(bytes);
            }
            let fits = |it: &&Passphrase| {
                it.first_block(&bytes)
                    .is_some_and(|it| it.starts_with(FIRST_LINE))
            };
            match passphrases.iter().find(fits) {
                Some(passphrase) => decrypt(bytes, passphrase),
                None if bytes.len() < cipher::BYTES_MIN => Err(invalid("it is cut short")),
                None => Err(io::Error::other(match passphrases {
                    [] => "it is encrypted; set PGBACKREST_REPO1_CIPHER_PASS to its passphrase",
                    _ => "the passphrase in PGBACKREST_REPO1_CIPHER_PASS is wrong",
                })),
            }
        })
    }

    pub fn read(
        folder: &Folder,
        name: &str,
        passphrase: Option<&Passphrase>,
    ) -> Result<Self, Error> {
        Self::read_either(folder, name, |bytes| match passphrase {
            Some(passphrase) => decrypt(bytes, passphrase),
            None => Ok(bytes),
        })
    }

    fn read_either(
        folder: &Folder,
        name: &str,
        decode: impl Fn(Vec<u8>) -> io::Result<Vec<u8>>,
    ) -> Result<Self, Error> {
        let read = |name: &str| {
            let path = folder.join(name);
            require_small(folder, name)?;
            let bytes = (folder.read(name, MANIFEST_BYTES_MAX)?)
                .ok_or_else(|| Error::damaged(&path, "it is missing"))?;
            let sections = decode(bytes)
                .and_then(|text| parse(&text))
                .map_err(Error::io(&path))?;
            Ok(Self {
                path,
                sections,
                bad_copy: None,
            })
        };
        let ini = read(name).or_else(|error: Error| match (read(&twin(name)), error) {
            (Ok(twin), Error::Damaged { path, problem }) => Ok(Self {
                bad_copy: Some((path, problem)),
                ..twin
            }),
            (_, error) => Err(error),
        })?;
        match ini.require::<u32>("backrest", "backrest-format")? {
            FORMAT => Ok(ini),
            format => Err(Error::refused(
                &ini.path,
                format_args!("it has pgBackRest's format {format}; only {FORMAT} is supported"),
            )),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, section: &str, key: &str) -> Result<Option<T>, Error> {
        let text = self
            .sections
            .get(section)
            .and_then(|entries| entries.get(key));
        text.map(|text| self.value(key, text)).transpose()
    }

    pub fn require<T: DeserializeOwned>(&self, section: &str, key: &str) -> Result<T, Error> {
        (self.get(section, key)?)
            .ok_or_else(|| Error::damaged(&self.path, format_args!("it has no {key}")))
    }

    pub fn section<T: DeserializeOwned>(
        &self,
        section: &str,
    ) -> impl Iterator<Item = Result<(&str, T), Error>> {
        let entries = self.sections.get(section).into_iter().flatten();
        entries.map(|(key, text)| Ok((key.as_str(), self.value(key, text)?)))
    }

    /// That of the files which it describes, if they are encrypted.
    pub fn passphrase(&self) -> Result<Option<Passphrase>, Error> {
        Ok(self
            .get::<String>("cipher", "cipher-pass")?
            .map(|it| Passphrase::new(it.into())))
    }

    /// The error does not quote the value, which may be a passphrase.
    fn value<T: DeserializeOwned>(&self, key: &str, text: &str) -> Result<T, Error> {
        serde_json::from_str(text)
            .map_err(|_| Error::damaged(&self.path, format_args!("its entry {key:?} is malformed")))
    }
}

fn decrypt(bytes: Vec<u8>, passphrase: &Passphrase) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    passphrase
        .decrypt(Chunks::of(Cursor::new(bytes)))?
        .read_to_end(&mut text)?;
    Ok(text)
}

fn parse(bytes: &[u8]) -> io::Result<BTreeMap<String, BTreeMap<String, String>>> {
    let text = str::from_utf8(bytes).map_err(|_| invalid("it is not text"))?;
    let mut sections = BTreeMap::<String, BTreeMap<_, _>>::new();
    let (mut hasher, mut stored) = (Sha1::new_with_prefix("{"), None);
    let (mut section, mut last_section) = ("", None);
    for (number, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.is_empty())
    {
        if let Some(name) = line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            section = name;
            continue;
        }
        // A key is a file's name, and may have an `=` of its own.
        let mut splits = line
            .match_indices('=')
            .map(|(at, _)| (&line[..at], &line[at + 1..]));
        let (key, value) = (splits
            .find(|(_, value)| serde_json::from_str::<IgnoredAny>(value).is_ok()))
        .ok_or_else(|| invalid(format_args!("its line {} is malformed", number + 1)))?;
        if (section, key) == ("backrest", "backrest-checksum") {
            stored = Some(value.trim_matches('"'));
            continue;
        }
        match last_section.replace(section) {
            Some(last) if last == section => hasher.update(","),
            Some(_) => hasher.update(format!("}},\"{section}\":{{")),
            None => hasher.update(format!("\"{section}\":{{")),
        }
        hasher.update(format!("{}:{value}", serde_json::Value::from(key)));
        (sections.entry(section.to_owned()).or_default()).insert(key.to_owned(), value.to_owned());
    }
    match stored == Some(&hex::encode(hasher.chain_update("}}").finalize())) {
        true => Ok(sections),
        false => Err(invalid("its checksum is wrong")),
    }
}
