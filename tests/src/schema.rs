//! Tables and indexes, described once for both the binary and the server.

/// An index's access method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// `btree`
    Btree,
    /// `hash`
    Hash,
    /// `bloom`
    Bloom,
    /// `gin`
    Gin,
}

impl Method {
    /// The name that both sides know it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Btree => "btree",
            Self::Hash => "hash",
            Self::Bloom => "bloom",
            Self::Gin => "gin",
        }
    }
}

/// The definition of an index. It is named after its method and columns, as in `bloom_id_a`.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    /// Its access method.
    pub method: Method,
    /// Its columns, separated by commas alone.
    pub columns: &'static str,
    is_unique: bool,
    /// A bloom signature's length, and the bits that each column sets.
    signature: Option<(u32, &'static [u32])>,
}

impl Index {
    /// A B-tree on columns that are separated by commas alone.
    pub const fn btree(columns: &'static str) -> Self {
        Self::new(Method::Btree, columns)
    }

    /// A hash index.
    pub const fn hash(column: &'static str) -> Self {
        Self::new(Method::Hash, column)
    }

    /// A bloom index on columns that are separated by commas alone.
    pub const fn bloom(columns: &'static str) -> Self {
        Self::new(Method::Bloom, columns)
    }

    /// A GIN index.
    pub const fn gin(column: &'static str) -> Self {
        Self::new(Method::Gin, column)
    }

    const fn new(method: Method, columns: &'static str) -> Self {
        Self {
            method,
            columns,
            is_unique: false,
            signature: None,
        }
    }

    /// Makes a B-tree unique.
    pub const fn unique(mut self) -> Self {
        self.is_unique = true;
        self
    }

    /// Gives a bloom index signatures of `length_bits`, of which each column sets so many.
    pub const fn signature(mut self, length_bits: u32, column_bits: &'static [u32]) -> Self {
        self.signature = Some((length_bits, column_bits));
        self
    }

    /// Its unqualified name.
    pub fn name(&self) -> String {
        format!(
            "{}_{}",
            self.method.name(),
            self.columns.replace([',', ' '], "_")
        )
    }

    /// The space-separated arguments with which the binary creates it.
    pub fn command(&self, table: &str) -> String {
        let mut command: String = format!(
            "create-index {} --on {table} --using {} --columns {}",
            self.name(),
            self.method.name(),
            // Arguments are split at spaces.
            self.columns.replace(' ', "\t")
        );
        if self.is_unique {
            command += " --unique";
        }
        if let Some((length_bits, column_bits)) = self.signature {
            let bits: Vec<String> = column_bits.iter().map(u32::to_string).collect();
            command += &format!(" --length {length_bits} --bits {}", bits.join(","));
        }
        command
    }

    /// The statement with which the server creates it.
    pub fn statement(&self, table: &str) -> String {
        let mut statement: String = format!(
            "CREATE {}INDEX {} ON {table} USING {} ({})",
            if self.is_unique { "UNIQUE " } else { "" },
            self.name(),
            self.method.name(),
            self.columns
        );
        if let Some((length_bits, column_bits)) = self.signature {
            statement += &format!(" WITH (length = {length_bits}");
            for (bits, column) in column_bits.iter().zip(1..) {
                statement += &format!(", col{column} = {bits}");
            }
            statement += ")";
        }
        statement
    }
}

/// The definition of a table and its indexes.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its unqualified name.
    pub name: &'static str,
    /// Names and types, as `create-table` and SQL both take them.
    pub columns: &'static str,
    /// How full inserts make its pages, in percent.
    pub fillfactor: u8,
    /// Its indexes.
    pub indexes: Vec<Index>,
}

impl Table {
    /// A table with no indexes. Its first column should tell rows apart, as it stands for the row
    /// when index scans are compared.
    pub fn new(name: &'static str, columns: &'static str) -> Self {
        Self {
            name,
            columns,
            fillfactor: 100,
            indexes: Vec::new(),
        }
    }

    /// Sets the fillfactor.
    pub fn with_fillfactor(self, fillfactor: u8) -> Self {
        Self { fillfactor, ..self }
    }

    /// Adds indexes.
    pub fn with_indexes(mut self, indexes: &[Index]) -> Self {
        self.indexes.extend(indexes);
        self
    }

    /// What follows `CREATE TABLE` in SQL.
    pub fn definition(&self) -> String {
        format!(
            "{} ({}) WITH (fillfactor = {})",
            self.name, self.columns, self.fillfactor
        )
    }

    pub(crate) fn first_column(&self) -> &'static str {
        self.columns.split_whitespace().next().unwrap()
    }
}
