//! The EUC encodings, whose characters beyond ASCII take two or three bytes.

use std::sync::LazyLock;

use encoding_rs as web;
use hashbrown::HashMap;

/// Starts a character of three bytes, in `EUC_JP` alone.
const THREE_BYTES: u8 = 0x8F;

/// Those of IBM's characters that JIS X 0212 lacks, in the order of their codes.
const IBM_ADDITIONS: &str = "ⅰⅱⅲⅳⅴⅵⅶⅷⅸⅹⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩ＇＂㈱№℡炻仼\
    僴凬匇匤\u{FA0E}咊坙\u{FA0F}\u{FA10}增寬峵嵓\u{FA11}德悅愠敎昻晥\u{FA12}\u{F929}栁\u{FA13}\u{FA14}橫櫢\
    淸淲瀨\u{FA15}\u{FA16}甁皂皞\u{FA17}礰\u{FA18}\u{FA19}\u{FA1A}\u{FA1B}竧\u{FA1C}\u{FA1D}綠緖\u{FA1E}荢\u{FA1F}薰\u{FA20}\u{FA21}蠇\u{FA22}\
    譿賴赶\u{FA23}\u{FA24}\u{FA25}郞\u{FA26}鄕\u{FA27}\u{FA28}閒\u{F9DC}\u{FA29}霻靍靑\u{FA2A}\u{FA2B}\u{FA2C}馞髙魲\u{FA2D}黑";

/// The library has the web's tables. A server's differ at these codes.
pub(crate) static JAPANESE: LazyLock<Euc> = LazyLock::new(|| {
    let codes = (0x8F_F3F3..=0x8F_F3FE).chain(0x8F_F4A1..);
    Euc::new(
        web::EUC_JP,
        &Vec::from_iter(
            codes
                .zip(IBM_ADDITIONS.chars())
                .chain([(0x8F_A2C3, '\u{FFE4}')]),
        ),
    )
});
pub(crate) static CHINESE: LazyLock<Euc> =
    LazyLock::new(|| Euc::new(web::GBK, &[(0xA1A4, '\u{30FB}'), (0xA1AA, '\u{2015}')]));
pub(crate) static KOREAN: LazyLock<Euc> =
    LazyLock::new(|| Euc::new(web::EUC_KR, &[(0xA2E8, '\u{327E}')]));

/// The characters of one encoding, by their bytes as a number.
#[derive(Debug)]
pub(crate) struct Euc {
    characters: HashMap<u32, char>,
    /// `None` where several codes stand for one character.
    codes: HashMap<char, Option<u32>>,
}

impl Euc {
    fn new(table: &'static web::Encoding, exceptions: &[(u32, char)]) -> Self {
        let decode = |code: u32| {
            let bytes: Vec<_> = bytes_of(code).collect();
            let text = table.decode_without_bom_handling_and_without_replacement(&bytes)?;
            Some((code, text.parse().ok()?))
        };
        let is_code = |code: &u32| code & 0xFF > 0xA0;
        let all = (0x8EA1..=0x8EDF)
            .filter(|_| table == web::EUC_JP)
            .chain(0xA1A1..=0xFEFE)
            .chain(0x8F_A1A1..=0x8F_FEFE);
        let characters: HashMap<u32, char> = all
            .filter(is_code)
            .filter_map(decode)
            .chain(exceptions.iter().copied())
            .collect();
        let mut codes = HashMap::new();
        for (&code, &character) in &characters {
            codes
                .entry(character)
                .and_modify(|known| *known = None)
                .or_insert(Some(code));
        }
        Self { characters, codes }
    }

    /// The characters of `text`, with `None` for bytes that are none.
    pub fn decode(&self, mut text: &[u8]) -> impl Iterator<Item = Option<char>> {
        std::iter::from_fn(move || {
            let length = match *text.first()? {
                ..0x80 => return text.split_off_first().map(|&byte| Some(byte.into())),
                THREE_BYTES => 3,
                _ => 2,
            };
            let bytes = text.split_off(..length.min(text.len()))?;
            let code = bytes
                .iter()
                .fold(0, |code, &byte| code << 8 | u32::from(byte));
            Some(self.characters.get(&code).copied())
        })
    }

    /// `None` if a character has no code, or several.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for character in text.chars() {
            match character.is_ascii() {
                true => bytes.push(character as u8),
                false => bytes.extend(bytes_of((*self.codes.get(&character)?)?)),
            }
        }
        Some(bytes)
    }
}

fn bytes_of(code: u32) -> impl Iterator<Item = u8> {
    code.to_be_bytes().into_iter().skip_while(|&byte| byte == 0)
}
