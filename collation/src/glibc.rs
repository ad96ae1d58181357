//! The GNU C library's locales.

use std::cmp::Ordering;
use std::ffi::{CStr, CString, c_char, c_int};

use libc::{LC_COLLATE_MASK, LC_CTYPE_MASK, locale_t};
use smallvec::SmallVec;

use crate::{Case, Library};

unsafe extern "C" {
    fn strcoll_l(left: *const c_char, right: *const c_char, locale: locale_t) -> c_int;
    fn towlower_l(character: u32, locale: locale_t) -> u32;
    fn towupper_l(character: u32, locale: locale_t) -> u32;
}

#[derive(Debug)]
struct Handle(locale_t);

// SAFETY: a locale object is never changed after it is made, and any thread may use or free it.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    fn open(category: c_int, name: &str) -> Option<Self> {
        // An empty name would mean the environment's, and one with a slash a file.
        let name = CString::new(name)
            .ok()
            .filter(|_| !name.is_empty() && !name.contains('/'))?;
        // SAFETY: the name ends in NUL, and a null base is allowed.
        let locale = unsafe { libc::newlocale(category, name.as_ptr(), std::ptr::null_mut()) };
        (!locale.is_null()).then(|| Self(locale))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it came from `newlocale`, and nothing else has it.
        unsafe { libc::freelocale(self.0) }
    }
}

#[derive(Debug)]
pub(crate) struct Glibc {
    order: Handle,
    characters: Handle,
}

impl Glibc {
    pub fn open(order: &str, characters: &str) -> Option<Self> {
        Some(Self {
            order: Handle::open(LC_COLLATE_MASK, order)?,
            characters: Handle::open(LC_CTYPE_MASK, characters)?,
        })
    }
}

impl Library for Glibc {
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let mut both = SmallVec::<[u8; 512]>::new();
        for text in [left, right] {
            both.extend_from_slice(text);
            both.push(0);
        }
        let (left, right) = both.split_at(left.len() + 1);
        // SAFETY: both strings end in NUL, and the locale is open.
        unsafe { strcoll_l(left.as_ptr().cast(), right.as_ptr().cast(), self.order.0) }.cmp(&0)
    }

    fn change_case(&self, text: &str, case: Case) -> Option<String> {
        let change = match case {
            Case::Lower => towlower_l,
            Case::Upper => towupper_l,
        };
        // SAFETY: glibc's wide characters are code points, and the locale is open.
        text.chars()
            .map(|character| char::from_u32(unsafe { change(character.into(), self.characters.0) }))
            .collect()
    }

    fn version(&self) -> String {
        // SAFETY: it returns a constant string.
        unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }
            .to_string_lossy()
            .into()
    }
}
