//! The system's ICU, through its C interface in `unicode/ucol.h` and `unicode/ustring.h`.

use std::cmp::Ordering;
use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use crate::{Case, Library};

/// The major versions that are tried. From the first on, threads can share a collator.
const MAJORS: std::ops::RangeInclusive<u32> = 55..=120;

/// Leaves an attribute as the rules have it.
const DEFAULT: i32 = -1;

/// Above 0 is a failure, and below it a remark.
type Status = *mut i32;
type Handle = *mut c_void;
type ChangeCase =
    unsafe extern "C" fn(*mut u16, i32, *const u16, i32, *const c_char, Status) -> i32;

#[derive(Debug)]
struct Functions {
    open: unsafe extern "C" fn(*const c_char, Status) -> Handle,
    open_rules: unsafe extern "C" fn(*const u16, i32, i32, i32, *mut c_void, Status) -> Handle,
    rules: unsafe extern "C" fn(Handle, *mut i32) -> *const u16,
    close: unsafe extern "C" fn(Handle),
    compare: unsafe extern "C" fn(Handle, *const u8, i32, *const u8, i32, Status) -> i32,
    version: unsafe extern "C" fn(Handle, *mut [u8; 4]),
    to_lower: ChangeCase,
    to_upper: ChangeCase,
    _library: libloading::Library,
}

static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| MAJORS.rev().find_map(load));

fn load(major: u32) -> Option<Functions> {
    /// Most builds add the major version to each name.
    unsafe fn find<T: Copy>(library: &libloading::Library, name: &str, major: u32) -> Option<T> {
        let get = |name: &str| {
            // SAFETY: the caller gives the function's type.
            unsafe { library.get::<T>(name.as_bytes()) }
                .ok()
                .map(|it| *it)
        };
        get(&format!("{name}_{major}")).or_else(|| get(name))
    }
    // SAFETY: ICU runs nothing when it is loaded, the types are those of its headers, and the library stays loaded.
    unsafe {
        let library = libloading::Library::new(format!("libicui18n.so.{major}")).ok()?;
        Some(Functions {
            open: find(&library, "ucol_open", major)?,
            open_rules: find(&library, "ucol_openRules", major)?,
            rules: find(&library, "ucol_getRules", major)?,
            close: find(&library, "ucol_close", major)?,
            compare: find(&library, "ucol_strcollUTF8", major)?,
            version: find(&library, "ucol_getVersion", major)?,
            to_lower: find(&library, "u_strToLower", major)?,
            to_upper: find(&library, "u_strToUpper", major)?,
            _library: library,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Collator {
    functions: &'static Functions,
    handle: Handle,
    name: CString,
}

// SAFETY: a collator whose attributes nobody changes may be used by any threads at once.
unsafe impl Send for Collator {}
// SAFETY: as above.
unsafe impl Sync for Collator {}

impl Collator {
    pub fn open(name: &str, more_rules: Option<&str>) -> Option<Self> {
        let (functions, name, mut status) = (FUNCTIONS.as_ref()?, CString::new(name).ok()?, 0);
        // SAFETY: the name ends in NUL.
        let handle = unsafe { (functions.open)(name.as_ptr(), &raw mut status) };
        let plain = (status <= 0 && !handle.is_null()).then(|| Self {
            functions,
            handle,
            name,
        })?;
        let Some(more_rules) = more_rules else {
            return Some(plain);
        };
        let mut length = 0;
        // SAFETY: the collator is open, and keeps the `length` units that it returns.
        let mut rules = unsafe {
            match (functions.rules)(plain.handle, &raw mut length) {
                start if start.is_null() => Vec::new(),
                start => std::slice::from_raw_parts(start, length.try_into().ok()?).to_vec(),
            }
        };
        rules.extend(more_rules.encode_utf16());
        let (length, mut status) = (rules.len().try_into().ok()?, 0);
        // SAFETY: the length is that of the rules, and no details of an error are asked for.
        let handle = unsafe {
            (functions.open_rules)(
                rules.as_ptr(),
                length,
                DEFAULT,
                DEFAULT,
                null_mut(),
                &raw mut status,
            )
        };
        (status <= 0 && !handle.is_null()).then(|| Self {
            functions,
            handle,
            name: plain.name.clone(),
        })
    }
}

impl Drop for Collator {
    fn drop(&mut self) {
        // SAFETY: it is open, and nothing else has it.
        unsafe { (self.functions.close)(self.handle) }
    }
}

impl Library for Collator {
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let length = |text: &[u8]| text.len().try_into().unwrap_or(i32::MAX);
        let compare = self.functions.compare;
        // SAFETY: the collator is open, and no length is more than that of its text. ICU takes any bytes.
        unsafe {
            compare(
                self.handle,
                left.as_ptr(),
                length(left),
                right.as_ptr(),
                length(right),
                &mut 0,
            )
        }
        .cmp(&0)
    }

    fn change_case(&self, text: &str, case: Case) -> Option<String> {
        let change = match case {
            Case::Lower => self.functions.to_lower,
            Case::Upper => self.functions.to_upper,
        };
        let units: Vec<_> = text.encode_utf16().collect();
        // No character becomes more than three.
        let (mut changed, mut status) = (vec![0; 3 * units.len() + 1], 0);
        let (room, length) = (changed.len().try_into().ok()?, units.len().try_into().ok()?);
        // SAFETY: the lengths are those of the buffers, and the name ends in NUL.
        let count = unsafe {
            change(
                changed.as_mut_ptr(),
                room,
                units.as_ptr(),
                length,
                self.name.as_ptr(),
                &raw mut status,
            )
        };
        String::from_utf16(
            changed
                .get(..count.try_into().ok()?)
                .filter(|_| status <= 0)?,
        )
        .ok()
    }

    fn version(&self) -> String {
        let mut parts = [0; 4];
        // SAFETY: the collator is open.
        unsafe { (self.functions.version)(self.handle, &raw mut parts) };
        // As ICU prints one: without zeros at the end, but with two parts at least.
        let count = parts
            .iter()
            .rposition(|&part| part != 0)
            .unwrap_or(0)
            .max(1)
            + 1;
        parts.map(|part| part.to_string())[..count].join(".")
    }
}
