//! `inet` and `cidr`: an address and the length of its network prefix.
//!
//! ```text
//! 0  family (2 for IPv4, 3 for IPv6)     1  prefix bits     2  address (4 or 16, big-endian)
//! ```
//!
//! The two types share the layout. A `cidr` has no bits set after its prefix, and prints the
//! prefix even when it covers the whole address.
//!
//! PostgreSQL defines the format in `utils/inet.h`.

use std::cmp::Ordering;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::MalformedValue;
use crate::bytes::{fixed, write_integer};
use crate::scanner::{from_ascii, plain_decimal};

const IPV4: u8 = 2;
const IPV6: u8 = 3;

/// An `inet` or `cidr`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inet {
    address: IpAddr,
    prefix_bits: u8,
}

impl Inet {
    /// The address, host bits included.
    pub fn address(&self) -> IpAddr {
        self.address
    }

    /// How many leading bits of the address name the network.
    pub fn prefix_bits(&self) -> u8 {
        self.prefix_bits
    }

    pub(crate) fn decode(datum: &[u8]) -> Result<Self, MalformedValue> {
        let (address, prefix_bits) = match *datum {
            [IPV4, bits @ ..=32, ref octets @ ..] => (fixed::<4>(octets)?.into(), bits),
            [IPV6, bits @ ..=128, ref octets @ ..] => (fixed::<16>(octets)?.into(), bits),
            _ => return Err(MalformedValue("inet has a bad family or prefix length")),
        };
        Ok(Self {
            address,
            prefix_bits,
        })
    }

    /// The first `bits` bits of the address, at the top of an integer.
    fn leading(&self, bits: u8) -> u128 {
        let address = match self.address {
            IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
            IpAddr::V6(address) => address.to_bits(),
        };
        address & !u128::MAX.unbounded_shr(bits.into())
    }

    /// IPv4 comes first, and a network comes before the narrower ones inside it.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        let shared_bits = self.prefix_bits.min(other.prefix_bits);
        let key = |inet: &Self| {
            let network = inet.leading(shared_bits);
            (
                inet.address.is_ipv6(),
                network,
                inet.prefix_bits,
                inet.address,
            )
        };
        key(self).cmp(&key(other))
    }

    pub(crate) fn write_inet(&self, out: &mut Vec<u8>) {
        if self.prefix_bits == width(self.address) {
            write_address(out, self.address);
        } else {
            self.write_cidr(out);
        }
    }

    pub(crate) fn write_cidr(&self, out: &mut Vec<u8>) {
        write_address(out, self.address);
        out.push(b'/');
        write_integer(out, self.prefix_bits);
    }
}

fn width(address: IpAddr) -> u8 {
    if address.is_ipv4() { 32 } else { 128 }
}

fn write_address(out: &mut Vec<u8>, address: IpAddr) {
    match address {
        IpAddr::V4(address) => write_ipv4(out, address),
        IpAddr::V6(address) => write_ipv6(out, address),
    }
}

fn write_ipv4(out: &mut Vec<u8>, address: Ipv4Addr) {
    for octet in address.octets() {
        write_integer(out, octet);
        out.push(b'.');
    }
    out.pop();
}

/// The server follows RFC 5952, as Rust does, but also keeps the obsolete form `::1.2.3.4`.
fn write_ipv6(out: &mut Vec<u8>, address: Ipv6Addr) {
    match u32::try_from(address.to_bits()) {
        Ok(low_bits @ 0x1_0000..) => {
            out.extend_from_slice(b"::");
            write_ipv4(out, low_bits.into());
        }
        _ => write!(out, "{address}").expect("writing to memory cannot fail"),
    }
}

pub(crate) fn parse_inet(text: &[u8]) -> Option<Vec<u8>> {
    let mut parts = text.splitn(2, |&byte| byte == b'/');
    let address: IpAddr = from_ascii(parts.next()?)?;
    let prefix_bits = parts.next().map_or(Some(width(address)), plain_decimal)?;
    (prefix_bits <= width(address)).then(|| match address {
        IpAddr::V4(address) => [&[IPV4, prefix_bits], &address.octets()[..]].concat(),
        IpAddr::V6(address) => [&[IPV6, prefix_bits], &address.octets()[..]].concat(),
    })
}

pub(crate) fn parse_cidr(text: &[u8]) -> Option<Vec<u8>> {
    let datum = parse_inet(text)?;
    let network = Inet::decode(&datum).ok()?;
    (network.leading(network.prefix_bits) == network.leading(128)).then_some(datum)
}
