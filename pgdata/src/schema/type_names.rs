//! From a type's OID to something that can be decoded: through domains, arrays, enums, ranges and composites.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use catalog::{ARRAY_OUT, NameKind, ObjectNames};
use hashbrown::HashMap;
use types::{CompositeField, EnumType, Form, Layout, OidNames, Printed, Type};

use super::named_rows::{BAD_LAYOUT, NamedRows, PG_ATTRIBUTE};
use crate::system::CatalogId;
use crate::{ColumnType, Error, Oid};

const PG_TYPE: CatalogId = CatalogId(Oid(1247), "pg_type");
const PG_PROC: CatalogId = CatalogId(Oid(1255), "pg_proc");
const PG_ENUM: CatalogId = CatalogId(Oid(3501), "pg_enum");
const PG_RANGE: CatalogId = CatalogId(Oid(3541), "pg_range");

const ACLITEM: Oid = Oid(1033);

/// How deeply types may wrap each other.
const NESTING_MAX: usize = 32;

#[derive(Clone, Copy, Debug)]
enum Shape {
    /// Over this type, with this modifier.
    Domain(Oid, i32),
    Array(Oid),
    Enum,
    /// With the columns of this relation.
    Composite(Oid),
    Range,
    Multirange,
    /// With this output function.
    Other(Oid),
}

#[derive(Debug)]
struct TypeRow {
    name: String,
    shape: Shape,
    layout: Option<Layout>,
    delimiter: u8,
}

/// An enum's member: its OID, its place in the order, and its label.
type Member = (u32, f32, Vec<u8>);

/// A database's types. Catalogs other than `pg_type` and `pg_enum` are read when a type needs them; if one is
/// damaged, only such types cannot be decoded.
pub(crate) struct Types<'a> {
    rows: NamedRows<'a>,
    types: HashMap<Oid, TypeRow>,
    members: HashMap<Oid, Vec<Member>>,
    names: Option<ObjectNames<'a>>,
    /// The element of each range and multirange.
    elements: OnceCell<Option<HashMap<Oid, Oid>>>,
    /// The names of the functions that are not built in.
    functions: OnceCell<Option<HashMap<Oid, String>>>,
    decoded: RefCell<HashMap<Oid, Option<Type>>>,
}

impl<'a> Types<'a> {
    pub fn read(rows: NamedRows<'a>, search_path: &'static [&'static str]) -> Result<Self, Error> {
        #[rustfmt::skip]
        const NAMES: [&str; 11] = [
            "oid", "typname", "typlen", "typalign", "typdelim", "typtype", "typbasetype", "typtypmod", "typelem",
            "typoutput", "typrelid",
        ];
        let mut types = HashMap::new();
        rows.read(
            PG_TYPE,
            NAMES,
            &[],
            |[oid, name, length, alignment, delimiter, rest @ ..]| {
                let [kind, base, modifier, element, output, relation] = rest;
                let shape = match kind.byte()? {
                    b'd' => Shape::Domain(base.oid()?, modifier.fixed().u32(0)?.cast_signed()),
                    b'e' => Shape::Enum,
                    b'c' => Shape::Composite(relation.oid()?),
                    b'r' => Shape::Range,
                    b'm' => Shape::Multirange,
                    _ if output.oid()? == ARRAY_OUT => Shape::Array(element.oid()?),
                    _ => Shape::Other(output.oid()?),
                };
                let (name, layout) = (
                    rows.decode_name(name),
                    Layout::from_catalog(length.i16()?, alignment.byte()?),
                );
                types.insert(
                    oid.oid()?,
                    TypeRow {
                        name,
                        shape,
                        layout,
                        delimiter: delimiter.byte()?,
                    },
                );
                Ok(())
            },
        )?;

        let mut members: HashMap<Oid, Vec<Member>> = HashMap::new();
        let names = ["enumtypid", "oid", "enumsortorder", "enumlabel"];
        rows.read(PG_ENUM, names, &[], |[owner, oid, order, label]| {
            let member = (
                oid.oid()?.0,
                f32::from_bits(order.fixed().u32(0)?),
                label.text().to_vec(),
            );
            members.entry(owner.oid()?).or_default().push(member);
            Ok(())
        })?;
        Ok(Self {
            rows,
            types,
            members,
            names: (rows.catalog.server())
                .map(|server| ObjectNames::new(server, rows.version(), search_path)),
            elements: OnceCell::new(),
            functions: OnceCell::new(),
            decoded: RefCell::default(),
        })
    }

    pub fn resolve(&self, oid: Oid) -> Result<ColumnType, Error> {
        let row_of = |oid| {
            self.types
                .get(&oid)
                .ok_or_else(|| Error::missing("type", oid))
        };
        let (row, base) = (
            row_of(oid)?,
            row_of(self.through_domains(oid).last().unwrap_or(oid))?,
        );
        Ok(ColumnType {
            name: match row.shape {
                Shape::Array(element) => format!("{}[]", row_of(element)?.name),
                _ => row.name.clone(),
            },
            decoded_as: self.decode(oid, NESTING_MAX),
            is_composite: matches!(base.shape, Shape::Composite(_)),
        })
    }

    /// The modifier that a domain gives its base type.
    pub fn modifier_of(&self, oid: Oid) -> Option<i32> {
        self.through_domains(oid)
            .find_map(|it| match self.types.get(&it)?.shape {
                Shape::Domain(_, modifier @ 0..) => Some(modifier),
                _ => None,
            })
    }

    /// The type, and each that it is a domain over.
    fn through_domains(&self, oid: Oid) -> impl Iterator<Item = Oid> {
        let base_of = |oid: &Oid| match self.types.get(oid)?.shape {
            Shape::Domain(base, _) => Some(base),
            _ => None,
        };
        std::iter::successors(Some(oid), base_of).take(NESTING_MAX)
    }

    fn decode(&self, oid: Oid, depth_left: usize) -> Option<Type> {
        if let Some(known) = self.decoded.borrow().get(&oid) {
            return known.clone();
        }
        let decoded = self.work_out(oid, depth_left.checked_sub(1)?);
        self.decoded.borrow_mut().insert(oid, decoded.clone());
        decoded
    }

    fn work_out(&self, oid: Oid, depth_left: usize) -> Option<Type> {
        let (row, major) = (self.types.get(&oid)?, self.rows.version().major());
        let element = || self.decode(self.element_of(oid)?, depth_left);
        let form = match row.shape {
            Shape::Domain(base, _) => return self.decode(base, depth_left),
            Shape::Array(element) => {
                return Some(Type::Array(Box::new(self.decode(element, depth_left)?)));
            }
            Shape::Enum => {
                let members = self.members.get(&oid).into_iter().flatten().cloned();
                return Some(Type::Enum(Arc::new(EnumType::new(
                    row.name.clone(),
                    members,
                ))));
            }
            Shape::Composite(relation) => Form::Composite(self.fields_of(relation, depth_left)?),
            Shape::Range => Form::Range(element()?),
            Shape::Multirange => Form::Multirange(element()?),
            Shape::Other(output) if !oid.is_builtin() => {
                Form::of_extension(self.function_named(output)?)?
            }
            Shape::Other(_) => match (Type::builtin(oid.0), NameKind::of_type(oid)) {
                (Some(builtin), _) => return Some(builtin.as_of(major)),
                (_, Some(kind)) => Form::Named(self.names_of(kind)?),
                _ if oid == ACLITEM => Form::Privileges(self.names_of(NameKind::Grantee)?),
                _ => Form::builtin(oid.0, major)?,
            },
        };
        Some(
            Printed {
                name: row.name.clone(),
                layout: row.layout?,
                delimiter: row.delimiter,
                form,
            }
            .into(),
        )
    }

    fn names_of(&self, kind: NameKind) -> Option<OidNames> {
        let encoding = &self.rows.catalog.database().encoding;
        let names = self.names.as_ref()?.all(kind).ok()?.iter();
        Some(Arc::new(
            names
                .filter_map(|(oid, name)| Some((oid.0, encoding.encode(name)?)))
                .collect(),
        ))
    }

    fn element_of(&self, range: Oid) -> Option<Oid> {
        let read = || {
            let (mut found, names) = (HashMap::new(), ["rngtypid", "rngmultitypid", "rngsubtype"]);
            let read = self
                .rows
                .read(PG_RANGE, names, &[], |[range, multirange, element]| {
                    found.extend([
                        (range.oid()?, element.oid()?),
                        (multirange.oid()?, element.oid()?),
                    ]);
                    Ok(())
                });
            read.ok().map(|()| found)
        };
        self.elements
            .get_or_init(read)
            .as_ref()?
            .get(&range)
            .copied()
    }

    fn function_named(&self, function: Oid) -> Option<&str> {
        let read = || {
            let mut found = HashMap::new();
            let read = self
                .rows
                .read(PG_PROC, ["oid", "proname"], &[], |[oid, name]| {
                    found.extend(
                        Some(oid.oid()?)
                            .filter(|it| !it.is_builtin())
                            .map(|it| (it, self.rows.decode_name(name))),
                    );
                    Ok(())
                });
            read.ok().map(|()| found)
        };
        Some(self.functions.get_or_init(read).as_ref()?.get(&function)?)
    }

    fn fields_of(&self, relation: Oid, depth_left: usize) -> Option<Vec<CompositeField>> {
        let names = [
            "attrelid",
            "attnum",
            "attname",
            "attlen",
            "attalign",
            "atttypid",
            "atttypmod",
        ];
        let mut found = BTreeMap::new();
        let read = self
            .rows
            .read(PG_ATTRIBUTE, names, &[], |[owner, number, rest @ ..]| {
                let [name, length, alignment, type_oid, modifier] = rest;
                if owner.oid()? == relation && number.i16()? > 0 {
                    let own_modifier =
                        Some(modifier.fixed().u32(0)?.cast_signed()).filter(|&it| it >= 0);
                    let field = CompositeField {
                        name: self.rows.decode_name(name),
                        layout: Layout::from_catalog(length.i16()?, alignment.byte()?)
                            .ok_or(BAD_LAYOUT)?,
                        value_type: None,
                        type_modifier: own_modifier.or(self.modifier_of(type_oid.oid()?)),
                    };
                    found.insert(number.i16()? as u16, (field, type_oid.oid()?));
                }
                Ok(())
            });
        let count = self.rows.catalog.relation(relation)?.column_count;
        (read.is_ok() && found.keys().copied().eq(1..=count)).then_some(())?;
        let complete = |(field, type_oid)| match type_oid {
            // It has been dropped.
            Oid(0) => Some(field),
            _ => Some(CompositeField {
                value_type: Some(self.decode(type_oid, depth_left)?),
                ..field
            }),
        };
        found.into_values().map(complete).collect()
    }
}
