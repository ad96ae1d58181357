//! `aclitem`: the grantee, the grantor, and a word of rights whose high half has their grant options. That word has
//! 64 bits from version 16 on. PostgreSQL defines it in `utils/acl.h`.

use super::{OidNames, Reader, Written, write_name};

/// The letter of each bit.
const RIGHTS: &[u8] = b"arwdDxtXUCTcsAm";

const PUBLIC: u32 = 0;

pub(super) fn write(roles: &OidNames, datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let (grantee, grantor) = (reader.u32()?, reader.u32()?);
    let (rights, options) = match reader.rest().len() {
        4 => (reader.u16()?.into(), reader.u16()?.into()),
        _ => (reader.u32()?, reader.u32()?),
    };
    if grantee != PUBLIC {
        write_name(roles, grantee, out);
    }
    out.push(b'=');
    for (bit, &letter) in RIGHTS.iter().enumerate() {
        out.extend((rights >> bit & 1 == 1).then_some(letter));
        out.extend((options >> bit & 1 == 1).then_some(b'*'));
    }
    out.push(b'/');
    write_name(roles, grantor, out);
    Ok(())
}
