//! Types as SQL writes them, with their modifiers.

use catalog::{ARRAY_OUT, NameKind, Oid};

use super::catalogs::{Missing, TYPE};
use super::planner::{Planner, Sql};
use super::script::when;

/// The modifiers of `varchar` and `numeric` count a varlena's header.
const HEADER: i64 = 4;

impl Planner<'_, '_> {
    /// A negative `modifier` is none.
    pub fn type_name(&mut self, oid: Oid, modifier: i64) -> Sql {
        self.need(TYPE, oid)?;
        let row = self.catalogs.one("pg_type", oid)?;
        let is_array = row.oid("typoutput") == ARRAY_OUT && row.letter("typtype") != 'd';
        let scalar = if is_array { row.oid("typelem") } else { oid };
        let name = self.spelled(NameKind::Type, scalar)?;
        let modified = match (
            &*self.catalogs.one("pg_type", scalar)?.text("typname"),
            modifier,
        ) {
            // SQL's own words would imply a length of 1.
            (own @ ("bpchar" | "bit"), ..0) if scalar.is_builtin() => format!("\"{own}\""),
            (_, ..0) => name,
            ("bpchar" | "varchar", _) => format!("{name}({})", modifier - HEADER),
            ("numeric", _) => format!(
                "{name}({},{})",
                (modifier - HEADER) >> 16,
                (modifier - HEADER) << 53 >> 53
            ),
            ("time" | "timetz" | "timestamp" | "timestamptz", _) => {
                name.replacen(' ', &format!("({modifier}) "), 1)
            }
            ("bit" | "varbit" | "vector" | "halfvec" | "sparsevec", _) => {
                format!("{name}({modifier})")
            }
            ("interval", _) => interval(modifier),
            ("geometry" | "geography", _) => format!("{name}({})", geometry(modifier)),
            _ => {
                return Err(Missing(format!(
                    "the modifier of its type {name} cannot be printed"
                )));
            }
        };
        Ok(modified + when(is_array, "[]"))
    }
}

/// The high half has a bit for each field, and the low half the precision. All ones is no limit.
fn interval(modifier: i64) -> String {
    const FIELDS: [(u32, &str); 6] = [
        (2, "year"),
        (1, "month"),
        (3, "day"),
        (10, "hour"),
        (11, "minute"),
        (12, "second"),
    ];
    let (bits, precision) = (modifier >> 16, modifier & 0xFFFF);
    let mut fields = FIELDS
        .iter()
        .filter(|(bit, _)| bits != 0x7FFF && bits >> bit & 1 == 1);
    let mut text = "interval".to_owned();
    text.extend(fields.next().map(|(_, first)| format!(" {first}")));
    text.extend(fields.next_back().map(|(_, last)| format!(" to {last}")));
    text + when(precision != 0xFFFF, &format!("({precision})"))
}

/// From the lowest bit up: M, Z, six bits for the kind, and the SRID.
fn geometry(modifier: i64) -> String {
    const KINDS: &str = "Geometry Point LineString Polygon MultiPoint MultiLineString MultiPolygon GeometryCollection \
        CircularString CompoundCurve CurvePolygon MultiCurve MultiSurface PolyhedralSurface Triangle Tin";
    let kind = KINDS
        .split_whitespace()
        .nth((modifier >> 2 & 0x3F) as usize)
        .unwrap_or("Geometry");
    format!(
        "{kind}{}{},{}",
        when(modifier & 2 != 0, "Z"),
        when(modifier & 1 != 0, "M"),
        modifier >> 8 & 0xF_FFFF
    )
}
