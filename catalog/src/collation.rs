//! Collations: how text compares.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use ::collation::{Case, Locale};
use types::{Collate, Type};

use crate::Encoding;

/// One row of `pg_collation`. The one called `default` is described as what it stands for.
#[derive(Clone, Debug)]
pub struct Collation {
    /// Its name, unquoted.
    pub name: String,
    /// The library that implements it.
    pub provider: Provider,
    /// That library's name for it.
    pub locale: String,
    /// What the library gave as its version when the collation was made or last refreshed.
    pub version: Option<String>,
    /// What can be said of its order without the library.
    pub order: TextOrder,
    /// The C library's name for the locale that says what a letter's case is.
    pub characters: String,
    /// What ICU is to add to the locale's rules.
    pub rules: Option<String>,
    encoding: Encoding,
    installed: OnceLock<Option<Arc<Installed>>>,
}

/// A collation in this machine's library.
#[derive(Debug)]
struct Installed {
    locale: Locale,
    /// The database's, if the library needs text converted from it.
    encoding: Option<Encoding>,
    is_deterministic: bool,
}

impl Collate for Installed {
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        if left == right {
            return Ordering::Equal;
        }
        let [first, second] = [left, right].map(|text| match &self.encoding {
            Some(encoding) => Cow::Owned(encoding.decode_name(text).into_bytes()),
            None => Cow::Borrowed(text),
        });
        match self.locale.compare(&first, &second) {
            Ordering::Equal if self.is_deterministic => left.cmp(right),
            ordering => ordering,
        }
    }
}

impl Collation {
    /// A deterministic one that has no name yet, for text in `encoding`.
    pub fn new(provider: Provider, locale: String, encoding: Encoding) -> Self {
        Self {
            name: String::new(),
            provider,
            version: None,
            order: match (provider, locale.to_ascii_lowercase().as_str()) {
                // The built-in provider sorts by code point, which for UTF-8 is the order of the bytes.
                (Provider::Builtin, _) | (Provider::Libc, "c" | "posix") => TextOrder::Bytewise,
                (Provider::Libc, "c.utf-8" | "c.utf8") => TextOrder::PresumedBytewise {
                    has_recent_library: false,
                },
                _ => TextOrder::Linguistic,
            },
            characters: locale.clone(),
            locale,
            rules: None,
            encoding,
            installed: OnceLock::new(),
        }
    }

    /// Its name, or for the default collation its locale.
    pub fn label(&self) -> &str {
        if self.name == "default" {
            &self.locale
        } else {
            &self.name
        }
    }

    /// Whether only its library knows its order.
    pub fn needs_library(&self) -> bool {
        matches!(
            self.order,
            TextOrder::Linguistic | TextOrder::Nondeterministic
        )
    }

    fn installed(&self) -> Option<&Arc<Installed>> {
        let open = || {
            let is_icu = self.provider == Provider::Icu;
            let locale = match self.provider {
                Provider::Libc => Locale::of_libc(&self.locale, &self.characters),
                Provider::Icu if self.encoding.is_convertible() => {
                    Locale::of_icu(&self.locale, self.rules.as_deref())
                }
                _ => None,
            };
            Some(Arc::new(Installed {
                locale: locale?,
                encoding: (is_icu && !self.encoding.is_utf8()).then(|| self.encoding.clone()),
                is_deterministic: self.order != TextOrder::Nondeterministic,
            }))
        };
        self.installed.get_or_init(open).as_ref()
    }

    /// `value_type`, in the order that a server on this machine would give it. `None` if the locale is not installed.
    pub fn order_of(&self, value_type: &Type) -> Option<Type> {
        match self.needs_library() {
            true => Some(value_type.collated(self.installed()?.clone())),
            false => Some(value_type.clone()),
        }
    }

    /// The [version](Self::version) that a server on this machine would record, if its order needs a library that is here.
    pub fn installed_version(&self) -> Option<String> {
        Some(
            self.needs_library()
                .then(|| self.installed())??
                .locale
                .version(),
        )
    }

    /// What `lower` or `upper` gives, if that can be told.
    pub fn change_case(&self, text: &[u8], case: Case) -> Option<Vec<u8>> {
        let name = if self.provider == Provider::Libc {
            &self.characters
        } else {
            &self.locale
        };
        let changes_only_ascii =
            matches!(name.as_str(), "C" | "POSIX") && self.provider != Provider::Icu;
        let has_dotless_i = name.starts_with("tr") || name.starts_with("az");
        if changes_only_ascii || (text.is_ascii() && !has_dotless_i) {
            return Some(if case == Case::Lower {
                text.to_ascii_lowercase()
            } else {
                text.to_ascii_uppercase()
            });
        }
        let text = str::from_utf8(text)
            .ok()
            .filter(|_| self.encoding.is_utf8())?;
        Some(
            self.installed()?
                .locale
                .change_case(text, case)?
                .into_bytes(),
        )
    }
}

/// A library that compares text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// The C library.
    Libc,
    /// International Components for Unicode.
    Icu,
    /// PostgreSQL itself.
    Builtin,
}

/// How text compares under a collation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextOrder {
    /// Byte by byte; also for everything that is not text.
    Bytewise,
    /// The C library's `C.UTF-8`: byte by byte since glibc 2.35, and before that only within ASCII. A
    /// directory records no version for it.
    PresumedBytewise {
        /// Whether other collations show that the cluster was made under glibc 2.35 or later.
        has_recent_library: bool,
    },
    /// In a language's order, which only its library knows. Equal text is still equal bytes.
    Linguistic,
    /// So that even equality needs the library, as when case is ignored.
    Nondeterministic,
}

impl TextOrder {
    /// That of a column or a key with this collation, or with none.
    pub fn of(collation: Option<&Collation>) -> Self {
        collation.map_or(Self::Bytewise, |collation| collation.order)
    }
}
