//! What describes a backup: a manifest, a tar's headers, an incremental file's header, and a repository's INI files.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use pgbackup::{Backup, BackupOptions, Coverage};
use sha2::Digest;
use storage_smgr::{Caching, MemoryFiles};

use crate::edits::Edit;
use crate::{Errors, split_variant, with_variant};

const LABEL: &str = "START WAL LOCATION: 0/2000028\nSTART TIMELINE: 1\n";
const FILES: [(&str, &str); 4] = [
    ("PG_VERSION", "18\n"),
    ("backup_label", LABEL),
    ("base/1/16384", "rows"),
    ("global/pg_control", "12345678"),
];

/// Opens the backup in `/backup`, reads the start of each file, and verifies it.
fn read(files: MemoryFiles, options: &BackupOptions, errors: &mut Errors) {
    let Some(Some(backup)) =
        errors.note(Backup::open(Arc::new(files), "/backup".as_ref(), options))
    else {
        return;
    };
    let (mut waiting, mut buffer) = (vec![backup.root().to_owned()], vec![0; 40_000]);
    while let Some(path) = waiting.pop() {
        match backup.files().list(&path) {
            Ok(names) => waiting.extend(names.iter().map(|name| path.join(name))),
            Err(_) => {
                let open = backup
                    .files()
                    .length(&path)
                    .and_then(|_| backup.files().open(&path, Caching::Buffered));
                errors.note(open.and_then(|file| file.read_fully(&mut buffer, 0)));
            }
        }
    }
    errors.note_all(backup.verify(Coverage::All).problems);
}

fn plain(folder: &str, files: &mut MemoryFiles) {
    for (name, text) in FILES {
        files.add_file(&Path::new(folder).join(name), text.into());
    }
}

pub fn manifest_examples() -> Vec<Vec<u8>> {
    let entries = FILES.map(|(name, text)| {
        let (size, crc) = (
            text.len(),
            hex::encode(crc32c::crc32c(text.as_bytes()).to_le_bytes()),
        );
        let path = match name {
            "PG_VERSION" => format!(r#""Encoded-Path": "{}""#, hex::encode(name)),
            _ => format!(r#""Path": "{name}""#),
        };
        format!(
            r#"{{ {path}, "Size": {size}, "Checksum-Algorithm": "CRC32C", "Checksum": "{crc}" }}"#
        )
    });
    let ranges = r#""WAL-Ranges": [{ "Timeline": 1, "Start-LSN": "0/2000028" }]"#;
    let text = format!(
        r#"{{ "PostgreSQL-Backup-Manifest-Version": 2, "Files": [{}], {ranges},"#,
        entries.join(",")
    );
    vec![with_variant(0, text)]
}

pub fn manifest(input: &[u8], errors: &mut Errors) {
    let (mut files, mut text) = (
        MemoryFiles::default(),
        [split_variant(input).1, b"\n"].concat(),
    );
    text.extend(
        format!(
            "\"Manifest-Checksum\": \"{}\"}}\n",
            hex::encode(sha2::Sha256::digest(&text))
        )
        .bytes(),
    );
    plain("/backup", &mut files);
    files.add_file("/backup/backup_manifest".as_ref(), text);
    read(files, &BackupOptions::default(), errors);
}

pub fn tar_examples() -> Vec<Vec<u8>> {
    (0..3).map(|variant| with_variant(variant, [])).collect()
}

/// The variants are a plain tar, one that is compressed after its edits, and one that is edited after that.
pub fn tar(input: &[u8], errors: &mut Errors) {
    let ((variant, edits), mut builder) = (split_variant(input), tar::Builder::new(Vec::new()));
    let (long_name, large) = ("long/".repeat(25) + "name", "x".repeat(1100 << 10));
    for (name, text) in FILES
        .into_iter()
        .chain([(&*long_name, "text"), ("base/1/16385", &*large)])
    {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder
            .append_data(&mut header, name, text.as_bytes())
            .unwrap();
    }
    let mut bytes = builder.into_inner().unwrap();
    let is_header = |block: &[u8]| block[257..].starts_with(b"ustar");
    let starts: Vec<_> = (0..bytes.len())
        .step_by(512)
        .filter(|&start| is_header(&bytes[start..]))
        .collect();
    for edit in Edit::all(edits).filter(|_| variant % 3 < 2) {
        let block = &mut bytes[starts[edit.file(starts.len())]..][..512];
        let mut fields = block[..160].to_vec();
        edit.apply_to_bytes(&mut fields);
        block[..fields.len()].copy_from_slice(&fields);
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    let mut name = "/backup/base.tar";
    if variant % 3 > 0 {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&bytes).unwrap();
        (name, bytes) = ("/backup/base.tar.gz", encoder.finish().unwrap());
    }
    (Edit::all(edits).filter(|_| variant % 3 == 2))
        .for_each(|edit| edit.apply_to_bytes(&mut bytes));
    let mut files = MemoryFiles::default();
    files.add_file(name.as_ref(), bytes);
    read(files, &BackupOptions::default(), errors);
}

pub fn incremental_examples() -> Vec<Vec<u8>> {
    vec![with_variant(
        0,
        [0xD3AE_1F0D_u32, 2, 3, 1, 4]
            .map(u32::to_le_bytes)
            .as_flattened(),
    )]
}

pub fn incremental(input: &[u8], errors: &mut Errors) {
    let (mut files, mut changes) = (MemoryFiles::default(), split_variant(input).1.to_vec());
    changes.resize(3 * 8192, 0);
    plain("/backup", &mut files);
    plain("/prior", &mut files);
    files.add_file(
        "/backup/backup_label".as_ref(),
        b"INCREMENTAL FROM LSN: 0/2000028\n".into(),
    );
    files.add_file("/backup/base/1/INCREMENTAL.16385".as_ref(), changes);
    files.add_file("/prior/base/1/16385".as_ref(), vec![1; 3 * 8192]);
    let mut options = BackupOptions::default();
    options.priors.push("/prior".into());
    read(files, &options, errors);
}

/// The files that the variants stand for.
const REPOSITORY: [(&str, &str); 3] = [
    (
        "backup/main/backup.info",
        "[backup:current]\n1F={\"backup-timestamp-stop\":1}\n2I={\"backup-lsn-stop\":\"0/30\",\"backup-timestamp-stop\":2}",
    ),
    (
        "archive/main/archive.info",
        "[db:history]\n1={\"db-id\":7,\"db-version\":\"15\"}",
    ),
    (
        "backup/main/2I/backup.manifest",
        r#"[backup]
backup-archive-start="000000010000000000000002"
[backup:db]
db-system-id=7
[backup:option]
option-compress-type="none"
[target:file]
pg_data/PG_VERSION={"bni":1,"bno":2,"reference":"1F","repo-size":3,"size":3}
pg_data/a=b={"checksum":"da39a3ee5e6b4b0d3255bfef95601890afd80709","size":0}
pg_tblspc/1/2={"size":4}
[target:path]
pg_data/base={}"#,
    ),
];

pub fn repository_examples() -> Vec<Vec<u8>> {
    (REPOSITORY.iter().enumerate())
        .map(|(variant, (_, text))| with_variant(variant, text))
        .collect()
}

/// `text` as a whole INI file, with the right checksum if it is well formed.
fn sealed(text: &[u8]) -> Vec<u8> {
    let text = format!(
        "[backrest]\nbackrest-format=5\n{}\n",
        String::from_utf8_lossy(text)
    );
    let mut sections: Vec<(&str, Vec<String>)> = Vec::new();
    for line in text.lines() {
        match (
            line.strip_prefix('[').and_then(|it| it.strip_suffix(']')),
            line.rsplit_once('='),
        ) {
            (Some(name), _) => sections.push((name, Vec::new())),
            (_, Some((key, value))) => sections
                .last_mut()
                .unwrap()
                .1
                .push(format!("{}:{value}", serde_json::Value::from(key))),
            _ => {}
        }
    }
    let objects: Vec<_> = sections
        .iter()
        .map(|(name, entries)| format!("\"{name}\":{{{}}}", entries.join(",")))
        .collect();
    let checksum = hex::encode(sha1::Sha1::digest(format!("{{{}}}", objects.join(","))));
    format!("{text}[backrest]\nbackrest-checksum=\"{checksum}\"\n").into()
}

pub fn repository(input: &[u8], errors: &mut Errors) {
    let ((variant, edited), mut files) = (split_variant(input), MemoryFiles::default());
    let mut add = |name: &str, bytes| files.add_file(&Path::new("/backup").join(name), bytes);
    for (position, (name, text)) in REPOSITORY.into_iter().enumerate() {
        add(
            name,
            sealed(if position == variant % REPOSITORY.len() {
                edited
            } else {
                text.as_bytes()
            }),
        );
    }
    add("backup/main/1F/bundle/1", b"..15\n".into());
    add("backup/main/2I/pg_tblspc/1/2", b"rows".into());
    add(
        "archive/main/15-1/0000000100000000/000000010000000000000002-abc",
        b"WAL".into(),
    );
    read(files, &BackupOptions::default(), errors);
}
