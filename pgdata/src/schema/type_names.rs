//! From a type's OID to something that can be decoded: through domains, arrays and enums.

use std::sync::Arc;

use hashbrown::HashMap;
use types::{EnumType, Type};

use super::named_rows::NamedRows;
use crate::system::CatalogId;
use crate::{ColumnType, Error, Oid, Version};

const PG_TYPE: CatalogId = CatalogId(Oid(1247), "pg_type");
const PG_ENUM: CatalogId = CatalogId(Oid(3501), "pg_enum");

/// The output function of true arrays. Types such as `point` and `oidvector` have elements too.
const ARRAY_OUT: Oid = Oid(751);

/// How deeply domains and arrays may wrap each other.
const NESTING_MAX: usize = 32;

#[derive(Debug)]
enum Shape {
    Domain(Oid),
    Array(Oid),
    Enum,
    Composite,
    Other,
}

/// An enum's member: its OID, its place in the order, and its label.
type Member = (u32, f32, Vec<u8>);

#[derive(Debug)]
pub(super) struct Types {
    version: Version,
    shapes: HashMap<Oid, (String, Shape)>,
    members: HashMap<Oid, Vec<Member>>,
}

impl Types {
    pub fn read(rows: &NamedRows<'_>) -> Result<Self, Error> {
        let mut shapes: HashMap<Oid, (String, Shape)> = HashMap::new();
        let names: [&str; 6] = [
            "oid",
            "typname",
            "typtype",
            "typbasetype",
            "typelem",
            "typoutput",
        ];
        rows.read(
            PG_TYPE,
            names,
            &[],
            |[oid, name, kind, base, element, output]| {
                let shape: Shape = match kind.byte()? {
                    b'd' => Shape::Domain(base.oid()?),
                    b'e' => Shape::Enum,
                    b'c' => Shape::Composite,
                    _ if output.oid()? == ARRAY_OUT => Shape::Array(element.oid()?),
                    _ => Shape::Other,
                };
                shapes.insert(oid.oid()?, (rows.decode_name(name), shape));
                Ok(())
            },
        )?;

        let mut members: HashMap<Oid, Vec<Member>> = HashMap::new();
        rows.read(
            PG_ENUM,
            ["enumtypid", "oid", "enumsortorder", "enumlabel"],
            &[],
            |[owner, oid, order, label]| {
                let member: Member = (
                    oid.oid()?.0,
                    f32::from_bits(order.fixed().u32(0)?),
                    label.text().to_vec(),
                );
                members.entry(owner.oid()?).or_default().push(member);
                Ok(())
            },
        )?;
        Ok(Self {
            version: rows.version(),
            shapes,
            members,
        })
    }

    pub fn resolve(&self, oid: Oid) -> Result<ColumnType, Error> {
        self.resolve_within(oid, NESTING_MAX)
    }

    fn resolve_within(&self, oid: Oid, depth_left: usize) -> Result<ColumnType, Error> {
        let (name, shape) = self
            .shapes
            .get(&oid)
            .ok_or_else(|| Error::missing("type", oid))?;
        let named = |decoded_as: Option<Type>| ColumnType {
            name: name.clone(),
            decoded_as,
            is_composite: matches!(shape, Shape::Composite),
        };
        Ok(match *shape {
            _ if depth_left == 0 => named(None),
            Shape::Domain(base) => ColumnType {
                name: name.clone(),
                ..self.resolve_within(base, depth_left - 1)?
            },
            Shape::Array(element) => {
                let element: ColumnType = self.resolve_within(element, depth_left - 1)?;
                ColumnType {
                    name: format!("{}[]", element.name),
                    ..named(
                        element
                            .decoded_as
                            .map(|element: Type| Type::Array(Box::new(element))),
                    )
                }
            }
            Shape::Enum => {
                let members = self.members.get(&oid).into_iter().flatten().cloned();
                named(Some(Type::Enum(Arc::new(EnumType::new(
                    name.clone(),
                    members,
                )))))
            }
            Shape::Composite | Shape::Other => {
                named(Type::builtin(oid.0).map(|builtin| builtin.as_of(self.version.major())))
            }
        })
    }
}
