//! One record, as `access/xlogrecord.h` defines it.
//!
//! ```text
//! 0        4     8          16     17        20    24
//! | length | xid | previous | info | manager | CRC | a header for each block | each block's image and data | main data
//! ```

use smallvec::SmallVec;
use storage_page::{BlockNumber, LogPosition, PageError};
use storage_smgr::Fork;
use types::{Oid, TransactionId};

use crate::data::TOO_SHORT;
use crate::image::Image;
use crate::{Data, Error, Field, Folder};

pub(crate) const HEADER_BYTES: usize = 24;
const CRC_OFFSET: usize = 20;

const BLOCK_ID_MAX: u8 = 32;
const TOP_TRANSACTION_ID: u8 = 252;
const ORIGIN_ID: u8 = 253;
const LONG_DATA_ID: u8 = 254;
const SHORT_DATA_ID: u8 = 255;

const HAS_IMAGE: u8 = 0x10;
const WILL_INIT: u8 = 0x40;
const SAME_RELATION: u8 = 0x80;

/// A resource manager: the part of the server that wrote a record. The numbers are those of `access/rmgrlist.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Manager(pub u8);

#[expect(missing_docs, reason = "the names are PostgreSQL's")]
impl Manager {
    pub const XLOG: Self = Self(0);
    pub const TRANSACTION: Self = Self(1);
    pub const STORAGE: Self = Self(2);
    pub const CLOG: Self = Self(3);
    pub const DATABASE: Self = Self(4);
    pub const TABLESPACE: Self = Self(5);
    pub const MULTIXACT: Self = Self(6);
    pub const RELMAP: Self = Self(7);
    pub const STANDBY: Self = Self(8);
    pub const HEAP2: Self = Self(9);
    pub const HEAP: Self = Self(10);
    pub const BTREE: Self = Self(11);
    pub const HASH: Self = Self(12);
    pub const GIN: Self = Self(13);
    pub const GIST: Self = Self(14);
    pub const SEQUENCE: Self = Self(15);
    pub const SPGIST: Self = Self(16);
    pub const BRIN: Self = Self(17);
    pub const GENERIC: Self = Self(20);
}

/// Names a relation's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Locator {
    /// The folder that they are in.
    pub folder: Folder,
    /// The number that their names start with.
    pub number: u32,
}

impl Locator {
    #[inline]
    fn from_words([tablespace, database, number]: [u32; 3]) -> Self {
        let (tablespace, database) = (Oid(tablespace), Oid(database));
        let folder = Folder {
            tablespace,
            database,
        };
        Self { folder, number }
    }
}

impl Field for Locator {
    fn read(data: &mut Data<'_>) -> Result<Self, PageError> {
        data.align(4)?;
        data.packed().map(Self::from_words)
    }
}

/// A page that a record changes.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The part that the page plays in the record. Each kind of record numbers those in its own way.
    pub id: u8,
    /// Its relation.
    pub locator: Locator,
    /// Its fork.
    pub fork: Fork,
    /// Its place there.
    pub number: BlockNumber,
    /// Whether the record formats it afresh.
    pub is_initialized: bool,
    pub(crate) image: Option<Image<'a>>,
    data: &'a [u8],
}

impl<'a> Block<'a> {
    /// What the record has for this page alone.
    #[inline]
    pub fn data(&self) -> Data<'a> {
        Data::new(self.data)
    }

    /// Whether the record has an image of it that takes the place of redo.
    #[inline]
    pub fn is_restored(&self) -> bool {
        self.image.is_some_and(|image| image.is_applied)
    }

    /// Whether nothing that the page held before matters.
    #[inline]
    pub fn is_replaced(&self) -> bool {
        self.is_initialized || self.is_restored()
    }
}

/// One record.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// Where it starts.
    pub start: LogPosition,
    /// Where the next may start. A page that it changes gets this as its LSN.
    pub end: LogPosition,
    /// The major version of the server that wrote it.
    pub major: u32,
    /// The transaction or subtransaction that wrote it, or 0.
    pub transaction: TransactionId,
    /// Who knows what it means.
    pub manager: Manager,
    /// Which of that manager's records it is, in the high four bits.
    pub kind: u8,
    /// The pages that it changes.
    pub blocks: SmallVec<[Block<'a>; 2]>,
    /// All of it, without the headers of the pages that it lay on.
    pub bytes: &'a [u8],
    main: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes apart the bytes of a whole record. Its checksum is not looked at.
    #[inline]
    pub fn parse(
        bytes: &'a [u8],
        start: LogPosition,
        end: LogPosition,
        major: u32,
    ) -> Result<Self, Error> {
        let mut data = Data::new(bytes);
        let malformed = |_| Error::Malformed { position: start };
        let (_, transaction, _, info, manager, _): (u32, _, u64, u8, u8, u32) =
            data.read().map_err(malformed)?;
        let mut record = Self {
            start,
            end,
            major,
            transaction,
            manager: Manager(manager),
            kind: info & 0xF0,
            blocks: SmallVec::new(),
            bytes,
            main: &[],
        };
        record.parse_body(data).map_err(malformed)?;
        Ok(record)
    }

    /// The headers end where only the bytes that they have announced remain. So until then, a slice of the
    /// right length stands for each image and each block's data.
    #[inline]
    fn parse_body(&mut self, mut data: Data<'a>) -> Result<(), PageError> {
        let body = data.rest();
        let (mut announced, mut main_bytes) = (0, 0);
        while data.rest().len() > announced + main_bytes {
            match data.packed::<u8>()? {
                SHORT_DATA_ID => main_bytes = data.packed::<u8>()?.into(),
                LONG_DATA_ID => main_bytes = data.packed::<u32>()? as usize,
                ORIGIN_ID => _ = data.take(2)?,
                TOP_TRANSACTION_ID => _ = data.take(4)?,
                id if id <= BLOCK_ID_MAX && self.blocks.last().is_none_or(|it| it.id < id) => {
                    let block = self.parse_block(id, &mut data, body)?;
                    announced += block.data.len() + block.image.map_or(0, |it| it.bytes.len());
                    self.blocks.push(block);
                }
                _ => return Err(TOO_SHORT),
            }
        }
        for block in &mut self.blocks {
            if let Some(image) = &mut block.image {
                image.bytes = data.take(image.bytes.len())?;
            }
            block.data = data.take(block.data.len())?;
        }
        self.main = data.take(main_bytes)?;
        Ok(())
    }

    #[inline]
    fn parse_block(
        &self,
        id: u8,
        data: &mut Data<'a>,
        body: &'a [u8],
    ) -> Result<Block<'a>, PageError> {
        let (flags, length) = (data.packed::<u8>()?, data.packed::<u16>()?);
        let image = (flags & HAS_IMAGE != 0).then(|| Image::parse(data, self.major, body));
        Ok(Block {
            id,
            image: image.transpose()?,
            locator: match flags & SAME_RELATION {
                0 => Locator::from_words(data.packed()?),
                _ => self.blocks.last().ok_or(TOO_SHORT)?.locator,
            },
            fork: *Fork::ALL.get(usize::from(flags & 0xF)).ok_or(TOO_SHORT)?,
            number: match BlockNumber(data.packed()?) {
                BlockNumber::INVALID => return Err(TOO_SHORT),
                number => number,
            },
            is_initialized: flags & WILL_INIT != 0,
            data: body.get(..length.into()).ok_or(TOO_SHORT)?,
        })
    }

    /// What it has for no page in particular.
    #[inline]
    pub fn data(&self) -> Data<'a> {
        Data::new(self.main)
    }

    /// The page that plays the part `id`, if one does.
    #[inline]
    pub fn block(&self, id: u8) -> Option<&Block<'a>> {
        self.blocks.iter().find(|block| block.id == id)
    }

    /// The place of a page that this kind of record must have.
    pub fn block_number(&self, id: u8) -> Result<BlockNumber, PageError> {
        let absent = PageError::Content("a WAL record lacks one of its pages");
        self.block(id).map(|block| block.number).ok_or(absent)
    }
}

/// Where the record before this one starts, by its header.
#[inline]
pub(crate) fn previous_of(header: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*header.get(8..)?.first_chunk()?))
}

/// The CRC covers the body, and then the header up to itself.
#[inline]
pub(crate) fn has_its_crc(record: &[u8]) -> bool {
    let (header, body) = record.split_at(HEADER_BYTES);
    let crc = storage_page::crc32c_append(storage_page::crc32c(body), &header[..CRC_OFFSET]);
    header[CRC_OFFSET..] == crc.to_le_bytes()
}
