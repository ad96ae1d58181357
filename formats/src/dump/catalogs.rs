//! The rows of the system catalogs that a dump reads.

use std::collections::BTreeMap;

use catalog::{CatalogRow, Error, Oid, Server};

/// Each catalog with its columns. Rows are found by the first.
#[rustfmt::skip]
const CATALOGS: [(&str, &str); 25] = [
    ("pg_am", "oid amname"),
    ("pg_attrdef", "adrelid adnum adbin"),
    ("pg_attribute", "attrelid attnum attname atttypid atttypmod attlen attcollation attnotnull attisdropped attislocal \
        attinhcount attidentity attgenerated attstorage attcompression attstattarget attoptions attacl"),
    ("pg_class", "oid relname relkind relam reloftype reloptions reltoastrelid relpersistence relispartition relpartbound \
        relreplident relrowsecurity relforcerowsecurity reltablespace relacl"),
    ("pg_collation", "oid collnamespace collprovider collisdeterministic collcollate collctype colliculocale colllocale collicurules"),
    ("pg_constraint", "conrelid oid conname contype contypid conindid conparentid conkey confrelid confkey confupdtype confdeltype \
        confmatchtype confdelsetcols condeferrable condeferred convalidated conenforced conislocal connoinherit conperiod conexclop conbin"),
    ("pg_depend", "objid classid refclassid refobjid refobjsubid deptype"),
    ("pg_description", "objoid classoid objsubid description"),
    ("pg_enum", "enumtypid enumsortorder enumlabel"),
    ("pg_extension", "oid extname extnamespace"),
    ("pg_index", "indrelid indexrelid indkey indclass indcollation indoption indexprs indpred indisunique indnullsnotdistinct \
        indisvalid indisclustered indisreplident"),
    ("pg_inherits", "inhrelid inhparent inhseqno inhdetachpending"),
    ("pg_largeobject_metadata", "oid"),
    ("pg_namespace", "oid"),
    ("pg_opclass", "oid opcname opcnamespace opcintype opcdefault"),
    ("pg_operator", "oid oprname oprnamespace"),
    ("pg_partitioned_table", "partrelid partstrat partattrs partclass partcollation partexprs"),
    ("pg_policy", "polrelid polname"),
    ("pg_proc", "oid proname pronamespace"),
    ("pg_range", "rngtypid rngmultitypid rngsubtype rngcollation rngsubopc rngcanonical rngsubdiff"),
    ("pg_rewrite", "ev_class rulename"),
    ("pg_sequence", "seqrelid seqtypid seqstart seqincrement seqmax seqmin seqcache seqcycle"),
    ("pg_statistic_ext", "stxrelid stxname"),
    ("pg_trigger", "tgrelid tgname tgisinternal"),
    ("pg_type", "oid typname typnamespace typtype typrelid typelem typoutput typbasetype typtypmod typcollation typstorage \
        typnotnull typdefaultbin"),
];

/// The OIDs of catalogs, by which `pg_depend` and `pg_description` say what an object is.
pub(super) const TYPE: Oid = Oid(1247);
pub(super) const FUNCTION: Oid = Oid(1255);
pub(super) const RELATION: Oid = Oid(1259);
pub(super) const ACCESS_METHOD: Oid = Oid(2601);
pub(super) const CONSTRAINT: Oid = Oid(2606);
pub(super) const SCHEMA: Oid = Oid(2615);
pub(super) const OPERATOR_CLASS: Oid = Oid(2616);
pub(super) const OPERATOR: Oid = Oid(2617);
pub(super) const EXTENSION: Oid = Oid(3079);
pub(super) const COLLATION: Oid = Oid(3456);
pub(super) const SEARCH_DICTIONARY: Oid = Oid(3600);
pub(super) const SEARCH_CONFIGURATION: Oid = Oid(3602);

/// Why some SQL cannot be written.
#[derive(Clone, Debug)]
pub(super) struct Missing(pub String);

pub(super) struct Catalogs(BTreeMap<&'static str, BTreeMap<Oid, Vec<CatalogRow>>>);

impl Catalogs {
    pub fn read(server: &dyn Server) -> Result<Self, Error> {
        let mut all = BTreeMap::new();
        for (name, columns) in CATALOGS {
            let (columns, mut rows) = (
                Vec::from_iter(columns.split_whitespace()),
                BTreeMap::<_, Vec<_>>::new(),
            );
            server.read_catalog(name, &columns, &mut |row| {
                rows.entry(row.oid(columns[0]))
                    .or_default()
                    .push(row.clone())
            })?;
            all.insert(name, rows);
        }
        Ok(Self(all))
    }

    pub fn every(&self, catalog: &str) -> impl Iterator<Item = &CatalogRow> + use<'_> {
        self.0[catalog].values().flatten()
    }

    pub fn all(&self, catalog: &str, key: Oid) -> &[CatalogRow] {
        self.0[catalog].get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn one(&self, catalog: &str, key: Oid) -> Result<&CatalogRow, Missing> {
        (self.all(catalog, key).first())
            .ok_or_else(|| Missing(format!("{catalog} has no row for {key}")))
    }

    /// A relation's columns in order, without the dropped and the system ones.
    pub fn columns(&self, relation: Oid) -> Vec<&CatalogRow> {
        let is_live = |it: &&CatalogRow| it.number("attnum") > 0 && !it.is("attisdropped");
        let mut columns: Vec<_> = self
            .all("pg_attribute", relation)
            .iter()
            .filter(is_live)
            .collect();
        columns.sort_by_key(|it| it.number("attnum"));
        columns
    }

    pub fn column(&self, relation: Oid, number: i64) -> Result<&CatalogRow, Missing> {
        let found = self
            .all("pg_attribute", relation)
            .iter()
            .find(|it| it.number("attnum") == number);
        found.ok_or_else(|| Missing("it uses a whole row".to_owned()))
    }

    /// The rows of `pg_depend` that say what an object depends on.
    pub fn dependencies(&self, class: Oid, object: Oid) -> impl Iterator<Item = &CatalogRow> {
        self.all("pg_depend", object)
            .iter()
            .filter(move |it| it.oid("classid") == class)
    }

    /// The extension that an object is a member of.
    pub fn extension_of(&self, class: Oid, object: Oid) -> Option<Oid> {
        Some(
            self.dependencies(class, object)
                .find(|it| it.letter("deptype") == 'e')?
                .oid("refobjid"),
        )
    }
}
