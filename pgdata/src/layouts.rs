//! How the files' layouts differ between the major versions.

use catalog::Version;

impl Layouts for Version {
    fn number(self) -> u32 {
        self.major()
    }
}

pub(crate) trait Layouts: Copy {
    fn number(self) -> u32;

    fn control_version(self) -> u32 {
        self.since(17, self.number() * 100, 1300)
    }

    /// Changes with any catalog's layout, also between the betas of one major version.
    fn catalog_version(self) -> u32 {
        match self.number() {
            14 => 202_107_181,
            15 => 202_209_061,
            16 => 202_307_071,
            17 => 202_406_281,
            _ => 202_506_291,
        }
    }

    fn control_crc_offset(self) -> usize {
        self.since(18, 292, 288)
    }

    fn relation_map_crc_offset(self) -> usize {
        self.since(16, 520, 504)
    }

    /// The size of a prepared transaction's header, and where it has the length of its name.
    fn two_phase_layout(self) -> (usize, usize) {
        self.since(15, (72, 54), (64, 46))
    }

    fn datistemplate_offset(self) -> usize {
        self.since(15, 77, 204)
    }

    fn datconnlimit_offset(self) -> usize {
        self.since(15, 80, 208)
    }

    fn dattablespace_offset(self) -> usize {
        self.since(15, 92, 224)
    }

    fn relkind_offset(self) -> usize {
        self.since(18, 119, 115)
    }

    fn indisvalid_offset(self) -> usize {
        self.since(15, 18, 17)
    }

    /// Where `pg_attribute` has `attlen`, `attnum` and `attalign`.
    fn attribute_offsets(self) -> [usize; 3] {
        match self.number() {
            ..=15 => [76, 78, 93],
            16 | 17 => [72, 74, 87],
            _ => [72, 74, 83],
        }
    }

    fn since<T>(self, major: u32, from_then_on: T, before: T) -> T {
        if self.number() >= major {
            from_then_on
        } else {
            before
        }
    }
}
