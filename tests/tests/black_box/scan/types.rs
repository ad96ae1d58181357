//! The types that `scan` supports, each with its extreme values and a source of random ones.

use fastrand::Rng;

use crate::support::pick;

/// What the types below need. The enum's order is neither that of its labels nor of their OIDs.
pub const DEFINITIONS: &str = r#"
    CREATE TYPE mood AS ENUM ('sad', 'ok', 'NULL', 'so, "so"', '');
    ALTER TYPE mood ADD VALUE 'wretched' BEFORE 'sad';
    ALTER TYPE mood ADD VALUE 'better' AFTER 'ok';
    CREATE DOMAIN amount AS numeric(12, 3);
    CREATE DOMAIN price AS amount;
"#;

/// How much we must be able to do with a type. Each level includes those before it. Beyond its
/// level, a type may be refused but must never be answered wrongly.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Support {
    /// The server cannot compare it either.
    Incomparable,
    /// The server has equality for it, but no order.
    Unordered,
    /// The server orders it, but we need only equality, through every index.
    Equated,
    /// Conditions work, in sequential and B-tree scans.
    Ordered,
    /// Hash lookups work.
    Hashed,
}

/// A type under test.
pub struct Type {
    /// Its name in SQL.
    pub name: &'static str,
    pub support: Support,
    /// Values at the edges of its range, its encoding and its text form, separated by `|`.
    pub extremes: &'static str,
    /// Makes the text of a random value.
    pub random: fn(&mut Rng) -> String,
}

const TEXTS: &str =
    "| |a|a |  a|NULL|null|\\.|\\N|\"|\"\"|,|a,b|'|''|'a'|\\|{}|{a}|\n|\r\n|\t|é|表|😀";
const DOCUMENTS: &str = r#"null|true|0|-0.0|1.10|1e3|-1E-20|12345678901234567890123|""|[]|{}|[[[]]]
    |{"b": 1,  "a": {"a": [null]}, "aa": 2, "": 3, "b": 4}|"\u00e9\n\t\"\\\/\b\f\u001f\u007f"
    |"\ud83d\ude00"|[1, "odd", 2.5, "x", {"k": 3}]"#;

pub const TYPES: &[Type] = &[
    Type {
        name: "bool",
        support: Support::Hashed,
        extremes: "t|f",
        random: |random| random.bool().to_string(),
    },
    Type {
        name: "int2",
        support: Support::Hashed,
        extremes: "-32768|-1|0|32767",
        random: |random| random.i16(..).to_string(),
    },
    Type {
        name: "int4",
        support: Support::Hashed,
        extremes: "-2147483648|-1|0|2147483647",
        random: |random| (random.i32(..) >> random.u32(..32)).to_string(),
    },
    Type {
        name: "int8",
        support: Support::Hashed,
        extremes: "-9223372036854775808|-4294967296|-1|0|4294967296|9223372036854775807",
        random: |random| (random.i64(..) >> random.u32(..64)).to_string(),
    },
    Type {
        name: "oid",
        support: Support::Ordered,
        extremes: "0|2147483647|2147483648|4294967295",
        random: |random| random.u32(..).to_string(),
    },
    Type {
        name: "xid",
        support: Support::Unordered,
        extremes: "0|2|2147483648|4294967295",
        random: |random| random.u32(..).to_string(),
    },
    Type {
        name: "float4",
        support: Support::Hashed,
        extremes: "0|-0|NaN|Infinity|-Infinity|1e-45|1.1754944e-38|3.4028235e38|0.1|0.0001|0.00001\
                   |100000|999999|1000000|16777216",
        random: |random| format!("{:e}", f32::from_bits(random.u32(..))),
    },
    Type {
        name: "float8",
        support: Support::Hashed,
        extremes: "0|-0|NaN|Infinity|-Infinity|5e-324|2.2250738585072014e-308|0.1|0.0001|0.00001\
                   |1.7976931348623157e308|1e14|999999999999999|1e15|1e22|1e23|9007199254740993",
        random: |random| match random.bool() {
            true => format!("{:e}", f64::from_bits(random.u64(..))),
            false => decimal(random),
        },
    },
    Type {
        name: "numeric",
        support: Support::Ordered,
        extremes: "0|0.000|NaN|Infinity|-Infinity|1|1.0|-1|9999|10000|0.0001|0.00001|1e63|1e-63\
                   |1e-64|1e255|1e256|-1e-300|1e131071|1e-16383",
        random: decimal,
    },
    Type {
        name: "text",
        support: Support::Hashed,
        extremes: TEXTS,
        random: text,
    },
    Type {
        name: "varchar(200)",
        support: Support::Hashed,
        extremes: TEXTS,
        random: text,
    },
    Type {
        name: "char(12)",
        support: Support::Hashed,
        extremes: TEXTS,
        random: text,
    },
    Type {
        name: "name",
        support: Support::Ordered,
        extremes: TEXTS,
        random: text,
    },
    Type {
        name: "bytea",
        support: Support::Ordered,
        extremes: "\\x|\\x00|\\x0000|\\xff|\\x7f|\\x80|\\x5c22",
        random: |random| {
            // On both sides of 127 bytes, where the header grows from one byte to four.
            let bytes = pick(random, &[1, 5, 126, 127]);
            format!("\\x{}", digits(random, 16, 2 * bytes))
        },
    },
    Type {
        name: "date",
        support: Support::Hashed,
        extremes: "infinity|-infinity|4714-11-24 BC|0001-12-31 BC|0001-01-01|1582-10-10|1900-03-01\
                   |1999-12-31|2000-01-01|2000-02-29|9999-12-31|10000-01-01|5874897-12-31",
        random: |random| format!("{} {}", date(random), era(random)),
    },
    Type {
        name: "time",
        support: Support::Ordered,
        extremes: "00:00|00:00:00.000001|12:00:00.5|23:59:59.999999|24:00",
        random: time,
    },
    Type {
        name: "timestamp",
        support: Support::Hashed,
        extremes: "infinity|-infinity|4714-11-24 00:00 BC|0001-12-31 23:59:59.999999 BC|epoch\
                   |1999-12-31 23:59:59.999999|2000-01-01|294276-12-31 23:59:59.999999",
        random: |random| format!("{} {} {}", date(random), time(random), era(random)),
    },
    Type {
        name: "timestamptz",
        support: Support::Hashed,
        extremes: "infinity|-infinity|4714-11-24 00:00+00 BC|0001-01-01 00:00+01|epoch\
                   |2000-01-01 05:45+05:45|294276-12-31 23:59:59.999999+00",
        random: |random| {
            format!(
                "{} {}{:+03} {}",
                date(random),
                time(random),
                random.i8(-12..13),
                era(random)
            )
        },
    },
    Type {
        name: "interval",
        support: Support::Ordered,
        extremes: "0|1 year|-1 year|1 mon|30 days|720 hours|1 day|-1 day|24 hours|-1 us|1 day -1 us\
                   |-1 mon +1 day -1 sec|178000000 years|-178000000 years|2147483647 days\
                   |-2147483648 days|2000000000 hours|-2000000000 hours",
        random: |random| {
            let mut part = |limit: i32| {
                if random.bool() {
                    random.i32(-limit..limit)
                } else {
                    0
                }
            };
            format!(
                "{} mons {} days {} sec {} us",
                part(40),
                part(40),
                part(200_000),
                part(999_999)
            )
        },
    },
    Type {
        name: "uuid",
        support: Support::Hashed,
        extremes: "00000000-0000-0000-0000-000000000000|ffffffff-ffff-ffff-ffff-ffffffffffff",
        random: |random| digits(random, 16, 32),
    },
    Type {
        name: "json",
        support: Support::Incomparable,
        extremes: DOCUMENTS,
        random: |random| document(random, 3),
    },
    Type {
        name: "jsonb",
        support: Support::Equated,
        extremes: DOCUMENTS,
        random: |random| document(random, 3),
    },
    Type {
        name: "inet",
        support: Support::Ordered,
        extremes: "0.0.0.0/0|0.0.0.0|10.0.0.1/8|10.0.0.0/9|255.255.255.255|::|::/0|::1|::2|1::\
                   |::1.2.3.4|::ffff:1.2.3.4|::ffff:0:0|1:0:0:2:0:0:3:4|1:0:2:3:4:5:6:7",
        random: address,
    },
    Type {
        name: "mood",
        support: Support::Ordered,
        extremes: "wretched|sad|ok|better|NULL|so, \"so\"|",
        random: |random| pick(random, &["wretched", "sad", "ok", "better"]).to_owned(),
    },
    Type {
        name: "price",
        support: Support::Ordered,
        extremes: "0|999999999.999|-999999999.999|0.0005|NaN",
        random: |random| format!("{}e-3", random.i32(..)),
    },
];

fn digits(random: &mut Rng, base: u32, length: usize) -> String {
    (0..length).map(|_| random.digit(base)).collect()
}

fn decimal(random: &mut Rng) -> String {
    let sign = pick(random, &["", "-"]);
    let length = random.usize(1..25);
    format!(
        "{sign}{}e{}",
        digits(random, 10, length),
        random.i8(-30..10)
    )
}

/// Up to 12 characters, many of which CSV, arrays or JSON must escape.
fn text(random: &mut Rng) -> String {
    let alphabet: Vec<char> = "abcABC019 ,\"'\\{}\n\r\t\u{1}\u{b}\u{c}éß表😀"
        .chars()
        .collect();
    (0..random.u8(..=12))
        .map(|_| pick(random, &alphabet))
        .collect()
}

fn date(random: &mut Rng) -> String {
    format!(
        "{:04}-{:02}-{:02}",
        random.u16(1..4000),
        random.u8(1..=12),
        random.u8(1..=28)
    )
}

fn era(random: &mut Rng) -> &'static str {
    pick(random, &["AD", "AD", "AD", "BC"])
}

fn time(random: &mut Rng) -> String {
    let precision = random.usize(..6);
    let fraction = digits(random, 10, precision);
    format!(
        "{:02}:{:02}:{:02}.0{fraction}",
        random.u8(..24),
        random.u8(..60),
        random.u8(..60)
    )
}

fn address(random: &mut Rng) -> String {
    if random.bool() {
        let prefix = pick(random, &[32, 32, 24, 7]);
        return format!("{}/{prefix}", std::net::Ipv4Addr::from(random.u32(..)));
    }
    // Runs of zero groups decide how an IPv6 address is printed.
    let groups = [(); 8].map(|()| pick(random, &["0", "0", "0", "1", "ffff", "a0b"]));
    format!("{}/{}", groups.join(":"), pick(random, &[128, 128, 64, 3]))
}

fn document(random: &mut Rng, depth: u8) -> String {
    let string = |random: &mut Rng| serde_json::Value::from(text(random)).to_string();
    // A jsonb container stores an offset in place of every 32nd length.
    let length = if depth == 1 {
        pick(random, &[0, 2, 2, 2, 35])
    } else {
        random.u8(..3)
    };
    match random.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => pick(random, &["null", "true", "false"]).to_owned(),
        1 => format!("{}e{}", random.i32(..), random.i8(-12..4)),
        2 => string(random),
        3 => {
            let items: Vec<_> = (0..length).map(|_| document(random, depth - 1)).collect();
            format!("[{}]", items.join(","))
        }
        _ => {
            let member = |_| format!("{}:{}", string(random), document(random, depth - 1));
            format!(
                "{{{}}}",
                (0..length).map(member).collect::<Vec<_>>().join(",")
            )
        }
    }
}
