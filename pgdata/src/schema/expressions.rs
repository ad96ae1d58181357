//! From a stored expression to one that can be evaluated, where all its parts are ones that PostgreSQL ships and we know.

use access_common::Comparison;
use catalog::{Case, Error, Expression, Function, Node, Oid, TextOrder};
use hashbrown::HashMap;
use types::{Type, Value};

use super::collations::Collations;
use super::named_rows::NamedRows;
use crate::system::CatalogId;

const PG_OPERATOR: CatalogId = CatalogId(Oid(2617), "pg_operator");
const PG_PROC: CatalogId = CatalogId(Oid(1255), "pg_proc");

/// An expression, and its type if we know that.
pub(super) type Typed = (Expression, Option<Type>);

pub(super) struct Compiler<'a> {
    types: &'a dyn Fn(Oid) -> Option<Type>,
    collations: &'a Collations,
    /// The names of the built-in ones.
    operators: HashMap<Oid, String>,
    functions: HashMap<Oid, String>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        rows: &NamedRows<'_>,
        types: &'a dyn Fn(Oid) -> Option<Type>,
        collations: &'a Collations,
    ) -> Result<Self, Error> {
        let names = |id, column| {
            let mut names = HashMap::new();
            rows.read(id, ["oid", column], &[], |[oid, name]| {
                names.extend(
                    Some(oid.oid()?)
                        .filter(|it| it.is_builtin())
                        .map(|it| (it, rows.decode_name(name))),
                );
                Ok(())
            })?;
            Ok::<_, Error>(names)
        };
        Ok(Self {
            types,
            collations,
            operators: names(PG_OPERATOR, "oprname")?,
            functions: names(PG_PROC, "proname")?,
        })
    }

    pub fn compile(&self, node: &Node) -> Option<Typed> {
        let type_in = |field| (self.types)(node.oid(field)?);
        let inner = || Some(self.compile(node.get("arg"))?.0);
        let arguments = || {
            (node.get("args").items().iter())
                .map(|it| Some(self.compile(it)?.0))
                .collect::<Option<Vec<_>>>()
        };
        let boolean = |expression| (expression, Some(Type::Bool));
        Some(match node.kind() {
            "VAR" => (
                Expression::Column((node.number("varattno")? - 1).try_into().ok()?),
                type_in("vartype"),
            ),
            "CONST" => (Expression::Constant(node.datum()?), type_in("consttype")),
            "RELABELTYPE" | "COERCETODOMAIN" => (inner()?, type_in("resulttype")),
            "COLLATEEXPR" => self.compile(node.get("arg"))?,
            "COERCEVIAIO" => {
                cast_through_text(self.compile(node.get("arg"))?, type_in("resulttype")?)?
            }
            "COALESCEEXPR" => (Expression::Coalesce(arguments()?), type_in("coalescetype")),
            "BOOLEXPR" => boolean(match node.word("boolop") {
                "and" => Expression::All(arguments()?),
                "or" => Expression::Any(arguments()?),
                _ => Expression::Call(Function::Not, arguments()?),
            }),
            "NULLTEST" if node.word("argisrow") == "false" => boolean(negated_if(
                node.number("nulltesttype")? == 1,
                Expression::IsNull(Box::new(inner()?)),
            )),
            // The kinds are TRUE, FALSE and UNKNOWN, each followed by its opposite.
            "BOOLEANTEST" => {
                let (kind, no) = (
                    node.number("booltesttype")?,
                    Expression::Constant(Some(vec![0])),
                );
                let test = match kind {
                    0..4 => Expression::Coalesce(vec![negated_if(kind >= 2, inner()?), no]),
                    _ => Expression::IsNull(Box::new(inner()?)),
                };
                boolean(negated_if(kind % 2 == 1, test))
            }
            "SCALARARRAYOPEXPR" => boolean(self.compare_with_each(node)?),
            "OPEXPR" => (
                self.operate(node, type_in("opresulttype")?)?,
                type_in("opresulttype"),
            ),
            "FUNCEXPR" => (
                self.call(node, type_in("funcresulttype")?)?,
                type_in("funcresulttype"),
            ),
            _ => return None,
        })
    }

    fn operator_of(&self, node: &Node) -> Option<&str> {
        self.operators.get(&node.oid("opno")?).map(String::as_str)
    }

    fn operate(&self, node: &Node, result: Type) -> Option<Expression> {
        let (name, operands) = (self.operator_of(node)?, node.get("args").items());
        if name == "->>" {
            let (document, keys) = self.path_into_jsonb(node)?;
            return Some(Expression::Call(Function::JsonText(keys), vec![document]));
        }
        let operands: Vec<_> = operands
            .iter()
            .map(|it| self.compile(it))
            .collect::<Option<_>>()?;
        let all =
            |test: fn(&Type) -> bool| operands.iter().all(|it| it.1.as_ref().is_some_and(test));
        let operation: fn(i64, i64) -> Option<i64> = match (name, operands.len()) {
            ("||", 2) if all(|it| *it == Type::Text) => {
                return Some(Expression::Call(
                    Function::Concatenate,
                    operands.into_iter().map(|it| it.0).collect(),
                ));
            }
            ("-", 1) => |value, _| value.checked_neg(),
            ("+", 2) => i64::checked_add,
            ("-", 2) => i64::checked_sub,
            ("*", 2) => i64::checked_mul,
            ("/", 2) => i64::checked_div,
            ("%", 2) => i64::checked_rem,
            _ => return self.compare(node, operands.try_into().ok()?),
        };
        let function = Function::Integer(
            operation,
            width_of(&result).filter(|_| all(|it| width_of(it).is_some()))?,
        );
        Some(Expression::Call(
            function,
            operands.into_iter().map(|it| it.0).collect(),
        ))
    }

    /// The document and the keys of `->>`, through any `->` on its left.
    fn path_into_jsonb(&self, node: &Node) -> Option<(Expression, Vec<Vec<u8>>)> {
        let [left, right] = node.get("args").items() else {
            return None;
        };
        let (document, mut keys) =
            match left.kind() == "OPEXPR" && self.operator_of(left) == Some("->") {
                true => self.path_into_jsonb(left)?,
                false => (
                    self.compile(left).filter(|it| it.1 == Some(Type::Jsonb))?.0,
                    Vec::new(),
                ),
            };
        let (Expression::Constant(Some(key)), Some(Type::Text)) = self.compile(right)? else {
            return None;
        };
        keys.push(key);
        Some((document, keys))
    }

    fn compare(
        &self,
        node: &Node,
        [(left, left_type), (right, right_type)]: [Typed; 2],
    ) -> Option<Expression> {
        let (name, left_type, right_type) = (self.operator_of(node)?, left_type?, right_type?);
        let comparison = match name {
            "<" => Comparison::Less,
            "<=" => Comparison::LessOrEqual,
            "=" | "<>" => Comparison::Equal,
            ">=" => Comparison::GreaterOrEqual,
            ">" => Comparison::Greater,
            _ => return None,
        };
        let (mut order, mut operands) = (left_type, vec![left, right]);
        if order != right_type {
            width_of(&order).and(width_of(&right_type))?;
            (order, operands) = (
                Type::Int8,
                operands.into_iter().map(|it| resized(it, 8)).collect(),
            );
        }
        let is_equality = comparison == Comparison::Equal;
        if let Some(collation) = self.collations.get(node.oid("inputcollid")?).ok()? {
            order = match collation.order {
                TextOrder::Linguistic if is_equality => order,
                TextOrder::PresumedBytewise { .. } if !is_equality => return None,
                _ => collation.order_of(&order)?,
            };
        }
        let is_possible = if is_equality {
            order.has_equality()
        } else {
            order.has_order()
        };
        is_possible.then(|| {
            negated_if(
                name == "<>",
                Expression::Call(Function::Compare(comparison, order), operands),
            )
        })
    }

    /// `IN`, `ANY` and `ALL`, with a list or a constant array.
    fn compare_with_each(&self, node: &Node) -> Option<Expression> {
        let [left, list] = node.get("args").items() else {
            return None;
        };
        let left = self.compile(left)?;
        let compare = |right| self.compare(node, [left.clone(), right]);
        let each = self
            .elements_of(list)?
            .into_iter()
            .map(compare)
            .collect::<Option<_>>()?;
        Some(if node.word("useOr") == "true" {
            Expression::Any(each)
        } else {
            Expression::All(each)
        })
    }

    fn elements_of(&self, list: &Node) -> Option<Vec<Typed>> {
        match list.kind() {
            "ARRAYEXPR" if list.word("multidims") == "false" => list
                .get("elements")
                .items()
                .iter()
                .map(|it| self.compile(it))
                .collect(),
            // As from `varchar[]` to `text[]`, which changes no byte.
            "ARRAYCOERCEEXPR"
                if list.get("elemexpr").get("arg").kind() == "CASETESTEXPR"
                    && list.get("elemexpr").kind() == "RELABELTYPE" =>
            {
                let element_type = (self.types)(list.get("elemexpr").oid("resulttype")?);
                Some(
                    self.elements_of(list.get("arg"))?
                        .into_iter()
                        .map(|it| (it.0, element_type.clone()))
                        .collect(),
                )
            }
            _ => {
                let (Expression::Constant(Some(datum)), Some(array_type)) = self.compile(list)?
                else {
                    return None;
                };
                let Value::Array(array) = array_type.decode(&datum).ok()? else {
                    return None;
                };
                let typed = |datum: Option<&[u8]>| {
                    (
                        Expression::Constant(datum.map(Vec::from)),
                        Some(array.element_type().clone()),
                    )
                };
                array
                    .elements()
                    .map(|element| element.ok().map(typed))
                    .collect()
            }
        }
    }

    fn call(&self, node: &Node, result: Type) -> Option<Expression> {
        let [argument] = node.get("args").items() else {
            return None;
        };
        let (argument, from) = self.compile(argument)?;
        let case = |case| {
            Some(Function::ChangeCase(
                case,
                self.collations.get(node.oid("inputcollid")?).ok()??,
            ))
        };
        let function = match (self.functions.get(&node.oid("funcid")?)?.as_str(), from?) {
            ("lower", Type::Text) => case(Case::Lower)?,
            ("upper", Type::Text) => case(Case::Upper)?,
            ("text", Type::Bpchar) => Function::TrimPadding,
            ("date", Type::Timestamp) => Function::Date,
            ("abs", from) => Function::Integer(|value, _| value.checked_abs(), width_of(&from)?),
            ("int2" | "int4" | "int8", from) => {
                return Some(resized(argument, width_of(&from).and(width_of(&result))?));
            }
            ("numeric" | "float8", from) if width_of(&from).is_some() => {
                Function::Cast(from, result)
            }
            _ => return None,
        };
        Some(Expression::Call(function, vec![argument]))
    }
}

/// Only between the types whose text no setting changes.
fn cast_through_text((value, from): Typed, to: Type) -> Option<Typed> {
    let is_plain = |it: &Type| {
        width_of(it).is_some()
            || matches!(it, Type::Text | Type::Varchar | Type::Numeric | Type::Uuid)
    };
    let from = from.filter(|from| {
        is_plain(from) && (is_plain(&to) || matches!(to, Type::Bool | Type::Float8))
    })?;
    Some((
        Expression::Call(Function::Cast(from, to.clone()), vec![value]),
        Some(to),
    ))
}

fn width_of(integer: &Type) -> Option<usize> {
    match integer {
        Type::Int2 => Some(2),
        Type::Int4 => Some(4),
        Type::Int8 => Some(8),
        _ => None,
    }
}

fn resized(integer: Expression, width: usize) -> Expression {
    Expression::Call(
        Function::Integer(|value, _| Some(value), width),
        vec![integer],
    )
}

fn negated_if(is_negated: bool, test: Expression) -> Expression {
    if is_negated {
        Expression::Call(Function::Not, vec![test])
    } else {
        test
    }
}
